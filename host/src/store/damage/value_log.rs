//! The value log (`.vlog`), where a folder of format 1 keeps its values of over 4 KiB.
//!
//! The engine stores a checksum with each pointer to a value, but does not compare it.

use std::path::Path;

use anyhow::Result;
use bytes::Bytes;

use super::{
    Damage, Entry,
    encoding::{Cursor, file_numbers, numbered_file, open, read_at},
    keys::Span,
};

const IS_POINTER: u8 = 1;
const HAS_TIMESTAMP: u8 = 2;

/// The value that an entry holds or points to. Either follows a short header.
pub fn resolve(database: &Path, entry: &Entry, stored: &Bytes) -> Result<Result<Bytes, Damage>> {
    let flags = stored.first().copied().unwrap_or(0);
    let header_length = if flags & HAS_TIMESTAMP == 0 { 2 } else { 10 };
    let value = stored.slice(header_length.min(stored.len())..);
    if flags & IS_POINTER == 0 {
        return Ok(Ok(value));
    }
    let mut pointer = Cursor(&value);
    let [_version, number, offset, key_length, value_length, checksum] =
        [1, 4, 8, 4, 4, 4].map(|length| pointer.number(length).unwrap_or(0));
    let path = numbered_file(&database.join("vlog"), number, "vlog");
    let read = |file| read_at(&file, offset, 8 + key_length + value_length);
    // The engine goes by the two lengths that the entry starts with, which the checksum leaves out.
    let lengths = (key_length << 32 | value_length).to_be_bytes();
    let problem = match open(&path)?.map(read) {
        Some(Some(bytes))
            if bytes.starts_with(&lengths)
                && u64::from(crc32fast::hash(&bytes[8..])) == checksum =>
        {
            return Ok(Ok(Bytes::from(bytes).slice(8 + key_length as usize..)));
        }
        Some(Some(_)) => format!("the value at byte {offset} fails its checksum"),
        Some(None) => format!("it is cut short or unreadable at byte {offset}"),
        None => "it is missing".into(),
    };
    let sequences = entry.sequence..=entry.sequence;
    Ok(Err(Damage::new(&path, problem).losing(Span::only(&entry.key), sequences)))
}

/// The engine refuses to open a file that does not start with its magic, version and number.
pub fn check_headers(database: &Path) -> Result<Vec<Damage>> {
    let (folder, mut damage) = (database.join("vlog"), Vec::new());
    for number in file_numbers(&folder, "vlog")? {
        let path = numbered_file(&folder, number, "vlog");
        let expected = [&b"VLOG\0\x01"[..], &(number as u32).to_be_bytes()].concat();
        // A crash can leave a new file empty, or all zeros.
        let header = open(&path)?.and_then(|file| read_at(&file, 0, expected.len() as u64));
        if header.is_some_and(|header| header != expected && header.iter().any(|byte| *byte != 0)) {
            damage.push(Damage::new(&path, "its header is unreadable"));
        }
    }
    Ok(damage)
}
