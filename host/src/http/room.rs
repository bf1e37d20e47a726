//! Bounds the memory that large bodies hold while slow clients send or read them.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use bytesize::ByteSize;
use http_body_util::BodyExt;
use hyper::body::Body;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::HyperResponse;
use crate::model::{Code, Error, Result};

/// A body this small needs no room: the cap on connections bounds those.
pub const SMALL: u64 = 32 << 10;
/// Long enough for a burst of quick transfers to pass one after another.
const PATIENCE: Duration = Duration::from_secs(1);

/// Counted in KiB.
pub struct Room {
    free: Arc<Semaphore>,
    size: u32,
    what: &'static str,
}

/// Frees its room when the last clone is dropped.
#[derive(Clone)]
pub struct Reservation(
    #[expect(dead_code, reason = "held for its drop")] Arc<OwnedSemaphorePermit>,
);

impl Room {
    pub fn new(size: ByteSize, what: &'static str) -> Self {
        let size = (size.0 >> 10).clamp(1, u32::MAX.into()) as u32;
        Self { free: Arc::new(Semaphore::new(size as usize)), size, what }
    }

    /// For bytes that are not in memory yet, and so can wait a moment.
    pub async fn reserve(&self, bytes: u64) -> Result<Option<Reservation>> {
        let Some(units) = self.units(bytes) else { return Ok(None) };
        match tokio::time::timeout(PATIENCE, self.free.clone().acquire_many_owned(units)).await {
            Ok(Ok(permit)) => Ok(Some(Reservation(permit.into()))),
            _ => Err(self.full()),
        }
    }

    /// For an answer that is built already.
    pub fn reserve_now(&self, response: &HyperResponse) -> Result<Option<Reservation>> {
        let Some(units) = self.units(response.body().size_hint().lower()) else { return Ok(None) };
        let permit = self.free.clone().try_acquire_many_owned(units).map_err(|_| self.full())?;
        Ok(Some(Reservation(permit.into())))
    }

    /// A body larger than the whole room has it to itself.
    fn units(&self, bytes: u64) -> Option<u32> {
        (bytes > SMALL).then(|| (bytes >> 10).min(self.size.into()) as u32)
    }

    fn full(&self) -> Error {
        Code::Unavailable
            .because(format!("The board is busy with too many {}. Try again shortly.", self.what))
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
