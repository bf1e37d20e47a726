//! The proof-of-work challenge. It is signed rather than stored, so issuing one costs no write.

use std::{net::IpAddr, time::Duration};

use hmac::{Hmac, Mac};
use sha2::{Digest, Sha256};

use crate::model::{Challenge, Code, Millis, Result, Timestamp};

const LIFETIME: Duration = Duration::from_secs(5 * 60);

pub(in crate::board) struct SignedChallenge {
    nonce: [u8; 16],
    pub expires_at: Millis,
    difficulty: u8,
}

impl SignedChallenge {
    pub fn new(difficulty: u8, now: Millis) -> Self {
        Self { nonce: rand::random(), expires_at: now + LIFETIME, difficulty }
    }

    /// Unique to this challenge.
    pub fn prefix(&self) -> String {
        format!("{}:", hex::encode(self.nonce))
    }

    pub fn issue(&self, secret: &str, address: IpAddr) -> Challenge {
        let signature = self.mac(secret, address).finalize().into_bytes();
        Challenge {
            id: hex::encode([&self.payload()[..], &signature].concat()),
            prefix: self.prefix(),
            difficulty: self.difficulty.into(),
            expires_at: Timestamp(self.expires_at),
            algorithm: "sha256".into(),
        }
    }

    /// Reads back a challenge that was issued to this address and has not expired.
    pub fn verify(id: &str, secret: &str, address: IpAddr, now: Millis) -> Result<Self> {
        let authentic = || {
            let bytes = hex::decode(id).ok()?;
            let (&nonce, rest) = bytes.split_first_chunk()?;
            let (&expires_at, rest) = rest.split_first_chunk()?;
            let (&difficulty, signature) = rest.split_first()?;
            let challenge =
                Self { nonce, expires_at: Millis(i64::from_be_bytes(expires_at)), difficulty };
            challenge.mac(secret, address).verify_slice(signature).is_ok().then_some(challenge)
        };
        let challenge = authentic().ok_or_else(|| {
            Code::InvalidChallenge.because(
                "This board did not issue that challenge to your address. GET /api/registration/challenge and send its id unchanged.",
            )
        })?;
        if now >= challenge.expires_at {
            let message =
                "A challenge lasts five minutes. GET /api/registration/challenge for a new one.";
            return Err(Code::ChallengeExpired.because(message));
        }
        Ok(challenge)
    }

    pub fn check(&self, proof: &str) -> Result<()> {
        let Self { difficulty, .. } = *self;
        if zero_bits(Sha256::new_with_prefix(self.prefix()), proof) < difficulty.into() {
            return Err(Code::InvalidProof.because(format!(
                "SHA-256(prefix + proof) must start with {difficulty} zero bits. The challenge is still usable."
            )));
        }
        Ok(())
    }

    fn payload(&self) -> Vec<u8> {
        [&self.nonce[..], &self.expires_at.0.to_be_bytes(), &[self.difficulty]].concat()
    }

    fn mac(&self, secret: &str, address: IpAddr) -> Hmac<Sha256> {
        let mac = Hmac::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        Mac::chain_update(mac, self.payload()).chain_update(address.to_canonical().to_string())
    }
}

fn zero_bits(prefix: Sha256, proof: &str) -> u32 {
    let digest: [u8; 32] = prefix.chain_update(proof).finalize().into();
    digest.first_chunk().map_or(0, |start| u64::from_be_bytes(*start).leading_zeros())
}

/// Finds a proof by counting. The work doubles with each bit of difficulty.
pub fn solve(challenge: &Challenge) -> String {
    let prefix = Sha256::new_with_prefix(&challenge.prefix);
    let mut digits = itoa::Buffer::new();
    let solves =
        |number: &u64| zero_bits(prefix.clone(), digits.format(*number)) >= challenge.difficulty;
    (0..u64::MAX).find(solves).unwrap_or_default().to_string()
}
