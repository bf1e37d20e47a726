//! The success envelope, and answers that are already JSON.

use std::marker::PhantomData;

use bytes::Bytes;
use poem_openapi::{
    Object,
    types::{ParseFromJSON, ToJSON},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Code, Result};

/// Serializes a type whose `Serialize` cannot fail: one with string keys and no custom errors.
pub fn to_json(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut json = Vec::with_capacity(128);
    write_json(&mut json, value);
    json
}

pub fn write_json(json: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(json, value).expect("the board's own types serialize");
}

/// One record.
#[derive(Debug, Object, Serialize, Deserialize)]
pub struct Data<T: ParseFromJSON + ToJSON> {
    pub data: T,
}

impl<T: ParseFromJSON + ToJSON> Data<T> {
    pub fn new(data: T) -> Self {
        Self { data }
    }
}

/// How a request succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Created,
    /// Kept from view until the operator has reviewed it.
    Held,
}

impl Outcome {
    /// The number that stands for it in a stored receipt and in a plugin's manifest.
    pub fn code(self) -> u16 {
        match self {
            Self::Done => 200,
            Self::Created => 201,
            Self::Held => 202,
        }
    }

    pub fn from_code(code: u16) -> Self {
        let known = [Self::Created, Self::Held].into_iter().find(|it| it.code() == code);
        known.unwrap_or(Self::Done)
    }
}

/// An answer that is already JSON in the shape of `T`: one spliced from the read view, one that is
/// kept for replay, or a plugin's.
#[derive(Debug)]
pub struct JsonResponse<T> {
    pub json: Bytes,
    pub outcome: Outcome,
    /// Whether this is the stored answer to an earlier request with the same idempotency key.
    pub replayed: bool,
    shape: PhantomData<fn() -> T>,
}

impl<T> JsonResponse<T> {
    pub fn new(json: impl Into<Bytes>) -> Self {
        Self { json: json.into(), outcome: Outcome::Done, replayed: false, shape: PhantomData }
    }

    pub fn with_outcome(self, outcome: Outcome) -> Self {
        Self { outcome, ..self }
    }

    /// Adds `meta` to an envelope that has none.
    pub fn with_meta(self, meta: &impl Serialize) -> Self {
        let Some(open) = self.json.strip_suffix(b"}") else { return self };
        Self { json: [open, br#","meta":"#, &to_json(meta), b"}"].concat().into(), ..self }
    }

    /// The same answer, under another type that its JSON also fits.
    pub fn cast<U>(self) -> JsonResponse<U> {
        let Self { json, outcome, replayed, .. } = self;
        JsonResponse { json, outcome, replayed, shape: PhantomData }
    }

    pub fn parse(&self) -> Result<T>
    where
        T: DeserializeOwned,
    {
        serde_json::from_slice(&self.json).map_err(|error| {
            Code::Unavailable.because(format!("The answer is unreadable: {error}"))
        })
    }
}

impl<T> Clone for JsonResponse<T> {
    fn clone(&self) -> Self {
        Self { json: self.json.clone(), ..*self }
    }
}

impl<T: ParseFromJSON + ToJSON + Serialize> JsonResponse<Data<T>> {
    pub fn data(data: T) -> Self {
        Self::new(to_json(&Data { data }))
    }
}
