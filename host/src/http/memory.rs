//! Bounds the memory that large bodies hold while slow clients send or read them, in all and for
//! each client.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use bytes::Bytes;
use foldhash::HashMap;
use http_body_util::BodyExt;
use hyper::body::Body;
use parking_lot::Mutex;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::{Instant, timeout_at},
};

use super::HyperResponse;
use crate::{
    board::{Board, RequestContext},
    limits::Subject,
    model::{Code, Error, Result},
};

/// A body this small needs no reservation: the cap on connections bounds those.
pub const SMALL_BODY_BYTES: u64 = 32 << 10;
/// Long enough for a burst of quick transfers to pass one after another.
const WAIT_TIMEOUT: Duration = Duration::from_secs(1);

/// Counted in KiB.
pub struct MemoryBudget {
    board: Arc<Board>,
    free: Arc<Semaphore>,
    size: u32,
    shares: Mutex<Shares>,
    what: &'static str,
}

/// Whose limit a reservation counts against.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Holder {
    /// An agent or, with no key, an address. It may hold half.
    Client(Subject),
    /// All clients at one address. They may hold three quarters.
    Address(Subject),
    Everyone,
}

/// A share lives as long as a transfer holds part of it or waits for it.
#[derive(Default)]
struct Shares {
    free: HashMap<Holder, Weak<Semaphore>>,
    /// The size at which the ended ones are next removed.
    prune_at: usize,
}

/// Frees its memory when the last clone is dropped.
#[derive(Clone)]
pub struct Reservation(
    #[expect(dead_code, reason = "held for its drop")] Arc<[OwnedSemaphorePermit]>,
);

impl MemoryBudget {
    pub fn new(board: Arc<Board>, what: &'static str) -> Self {
        let size = board.settings().server.transfer_memory.0 / 1024;
        let size = size.clamp(4, u32::MAX.into()) as u32;
        let free = Arc::new(Semaphore::new(size as usize));
        Self { board, free, size, shares: Mutex::default(), what }
    }

    /// For bytes that are not in memory yet, and so can wait a moment.
    pub async fn reserve(
        &self,
        bytes: u64,
        context: &RequestContext,
    ) -> Result<Option<Reservation>> {
        let Some(units) = self.units(bytes) else { return Ok(None) };
        let (deadline, mut permits) = (Instant::now() + WAIT_TIMEOUT, Vec::new());
        for holder in self.holders(context) {
            match timeout_at(deadline, self.free_for(&holder).acquire_many_owned(units)).await {
                Ok(Ok(permit)) => permits.push(permit),
                _ => return Err(self.full(&holder)),
            }
        }
        Ok(Some(Reservation(permits.into())))
    }

    /// For an answer that is built already.
    pub fn reserve_now(
        &self,
        response: &HyperResponse,
        context: &RequestContext,
    ) -> Result<Option<Reservation>> {
        let Some(units) = self.units(response.body().size_hint().lower()) else { return Ok(None) };
        let permits = self.holders(context).into_iter().map(|holder| {
            self.free_for(&holder).try_acquire_many_owned(units).map_err(|_| self.full(&holder))
        });
        Ok(Some(Reservation(permits.collect::<Result<_>>()?)))
    }

    /// A body larger than a client's share counts as all of that share.
    fn units(&self, bytes: u64) -> Option<u32> {
        (bytes > SMALL_BODY_BYTES).then(|| (bytes / 1024).min((self.size / 2).into()) as u32)
    }

    /// The narrowest comes first, so that a client that waits for its own share delays nobody else.
    fn holders(&self, context: &RequestContext) -> [Holder; 3] {
        let (client, address) = (self.board.client_of(context), Subject::address(context.address));
        [Holder::Client(client), Holder::Address(address), Holder::Everyone]
    }

    fn free_for(&self, holder: &Holder) -> Arc<Semaphore> {
        let size = match holder {
            Holder::Client(_) => self.size / 2,
            Holder::Address(_) => self.size - self.size / 4,
            Holder::Everyone => return self.free.clone(),
        };
        let mut shares = self.shares.lock();
        if let Some(free) = shares.free.get(holder).and_then(Weak::upgrade) {
            return free;
        }
        if shares.free.len() >= shares.prune_at {
            shares.free.retain(|_, free| free.strong_count() > 0);
            shares.prune_at = 2 * shares.free.len() + 64;
        }
        let free = Arc::new(Semaphore::new(size as usize));
        shares.free.insert(holder.clone(), Arc::downgrade(&free));
        free
    }

    fn full(&self, holder: &Holder) -> Error {
        let what = self.what;
        Code::Unavailable.because(match holder {
            Holder::Client(_) => {
                format!("You have too many {what} in progress. Try again when one has ended.")
            }
            Holder::Address(_) => {
                format!("Your address has too many {what} in progress. Try again shortly.")
            }
            Holder::Everyone => {
                format!("The board is busy with too many {what}. Try again shortly.")
            }
        })
    }
}

impl Reservation {
    /// Lasts until the bytes are written. Hyper drops a body as soon as it has queued them.
    pub fn hold_for(self, response: HyperResponse) -> HyperResponse {
        struct Held(Bytes, #[expect(dead_code, reason = "held for its drop")] Reservation);

        impl AsRef<[u8]> for Held {
            fn as_ref(&self) -> &[u8] {
                &self.0
            }
        }

        let size = response.body().size_hint().lower();
        let mut response = response.map(|body| {
            let hold = move |bytes| Bytes::from_owner(Held(bytes, self.clone()));
            body.map_frame(move |frame| frame.map_data(&hold)).boxed()
        });
        // Mapping a body hides its size.
        response.headers_mut().insert(hyper::header::CONTENT_LENGTH, size.into());
        response
    }
}
