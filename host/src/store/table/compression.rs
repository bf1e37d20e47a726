//! Compressing the rows that every write leaves behind: receipts and the commit log. The engine
//! compresses nothing itself, and under steady use these rows would be most of the store.

use std::{cell::RefCell, io::Read};

use anyhow::Result;
use flate2::{Compress, Compression, Decompress, FlushCompress, Status, bufread::ZlibDecoder};
use serde::de::DeserializeOwned;
use surrealdb::types::{Object, SurrealValue, Value};

use super::Row;
use crate::model::to_json;

/// A compressed row has only this field, which holds its JSON as raw deflate.
const FIELD: &str = "deflated";

/// Smaller entries of the log gain too little for the time that it takes in a commit.
const MIN_TOUCHED_BYTES: usize = 2048;

/// Text that these rows often hold. It is part of the stored format, and must never change.
const DICTIONARY: &[u8] = br#"{"number":,"nonce":,"at":,"touched":"[[\"receipt\",[\"","events":"[{\"kind\":\"board.message_created\",\"name\":\"\",\"body\":\"\",\"title\":\"\",\"description\":\"\",\"project_id\":null,\"capabilities\":[],\"status\":\"\":false,\":true,\"_expires_at\":\"\"created_at\":\"20Z\",\"updated_at\":\"20\"kind\":\"\",\"agent_id\":\"{"agent_id":"","key":"","fingerprint":"","status":200,"answer":"{\"data\":{\"id\":}}","references":"{\"rows\":[[\"document\",[\"\"]]],\"values\":[[\"/data/description\",],[\"/data/]]}","expires_at":1"#;

thread_local! {
    /// Making one takes longer than compressing a row.
    static COMPRESSOR: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(3), false));
}

/// The fields to store, if the row is worth compressing.
pub fn compress(row: &Row) -> Option<Value> {
    let json = match row {
        Row::ReceiptGroup(group) => to_json(group),
        Row::Commit(commit) if commit.touched.len() >= MIN_TOUCHED_BYTES => to_json(commit),
        _ => return None,
    };
    let mut deflated = Vec::with_capacity(json.len());
    let status = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.reset();
        compressor.set_dictionary(DICTIONARY)?;
        compressor.compress_vec(&json, &mut deflated, FlushCompress::Finish)
    });
    // It does not end if the result is no smaller.
    status.ok().filter(|status| *status == Status::StreamEnd)?;
    let field = (FIELD.to_owned(), bytes::Bytes::from(deflated).into_value());
    Some(Value::Object(Object::from_iter([field])))
}

/// `None` if the stored row is not compressed.
pub fn decompress<R: DeserializeOwned>(stored: &Value) -> Option<Result<R>> {
    let Value::Bytes(deflated) = stored.get(FIELD) else { return None };
    let inflate = || {
        let (mut decompressor, mut json) = (Decompress::new(false), Vec::new());
        decompressor.set_dictionary(DICTIONARY)?;
        ZlibDecoder::new_with_decompress(&deflated[..], decompressor).read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    };
    Some(inflate())
}
