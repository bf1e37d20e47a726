//! Writes in an agent's name: the key is checked again, and a repeated request gets its first answer.

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::{Batch, Board, Caller, Command, Writer, unreadable};
use crate::{
    model::{Code, DAY, Millis, Ready, Result, to_json},
    store::{Key, ReceiptRow, Record},
};

/// Who is writing and, if it gave an idempotency key, what exactly it asked for.
#[derive(Clone, Debug)]
pub struct Intent {
    pub caller: Caller,
    claim: Option<Claim>,
}

#[derive(Clone, Debug)]
struct Claim {
    /// A hash of the caller's key. The commit log names the rows that it touched and outlives a
    /// purge, so no row may be keyed by a caller's text.
    key: String,
    fingerprint: String,
}

impl Writer {
    /// The payload is the parsed request, so a retry may differ in its spacing or its door.
    pub fn intent(&self, operation: &str, payload: &(impl Serialize + ?Sized)) -> Intent {
        let claim = self.idempotency_key.as_ref().map(|key| Claim {
            key: hex::encode(Sha256::digest(key.as_str())),
            fingerprint: hex::encode(Sha256::digest(to_json(&(operation, payload)))),
        });
        Intent { caller: self.caller.clone(), claim }
    }
}

impl Intent {
    /// Makes the command run only while the caller's key is good, and only once for its idempotency
    /// key. The answer is stored in the command's own commit.
    pub fn authorize<T: 'static, C>(self, command: C) -> impl Command<Output = Ready<T>>
    where
        C: Command<Output = Ready<T>>,
    {
        Authorized { intent: self, command }
    }

    fn receipt_key(&self, claim: &Claim) -> Key {
        [self.caller.id.as_str(), claim.key.as_str()].into()
    }
}

impl Claim {
    fn answer<T>(&self, receipt: Option<ReceiptRow>, now: Millis) -> Result<Option<Ready<T>>> {
        let Some(receipt) = receipt.filter(|receipt| now < receipt.expires_at) else {
            return Ok(None);
        };
        if receipt.fingerprint != self.fingerprint {
            let message = "This idempotency key was used for a different request. Give each new request its own.";
            return Err(Code::IdempotencyKeyReused.because(message));
        }
        let mut answer = Ready::new(receipt.status, receipt.answer);
        answer.replayed = true;
        Ok(Some(answer))
    }
}

impl Board {
    /// The committed answer to an earlier request with this intent's idempotency key.
    pub async fn replay<T>(&self, intent: &Intent) -> Result<Option<Ready<T>>> {
        let Some(claim) = &intent.claim else { return Ok(None) };
        let key = intent.receipt_key(claim);
        // The view knows which receipts exist, so a first attempt costs no read of the store.
        if !self.view().expiries.contains_key(&ReceiptRow::at(key.clone())) {
            return Ok(None);
        }
        claim.answer(self.store.get(key).await.map_err(unreadable)?, self.now())
    }
}

struct Authorized<C> {
    intent: Intent,
    command: C,
}

impl<T: 'static, C: Command<Output = Ready<T>>> Command for Authorized<C> {
    type Output = Ready<T>;

    async fn decide(&self, batch: &mut Batch) -> Result<Ready<T>> {
        let intent = &self.intent;
        batch.confirm(&intent.caller)?;
        let Some(claim) = &intent.claim else { return self.command.decide(batch).await };

        let earlier = match batch.changed::<ReceiptRow>(intent.receipt_key(claim)) {
            Some(receipt) => claim.answer(receipt.cloned(), batch.now())?,
            None => batch.board().replay(intent).await?,
        };
        if let Some(answer) = earlier {
            return Ok(answer);
        }
        let answer = self.command.decide(batch).await?;
        let receipt = ReceiptRow {
            agent_id: intent.caller.id.clone(),
            key: claim.key.as_str().into(),
            fingerprint: claim.fingerprint.clone(),
            status: answer.status,
            answer: String::from_utf8_lossy(&answer.json).into(),
            expires_at: batch.now() + DAY,
        };
        batch.put(receipt);
        Ok(answer)
    }
}
