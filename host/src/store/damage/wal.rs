//! The write-ahead log (`.wal`): the transactions that are in no table file yet.
//!
//! A segment is made of 32 KiB blocks of records. Each has a checksum, a length and a type, and
//! holds a transaction, a part of one, or a mark of how far the segment was synced.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;

use super::{
    Damage, Entry,
    encoding::{Cursor, file_numbers, numbered_file, open, read_prefix},
    keys::Span,
};

const BLOCK_LENGTH: usize = 32 << 10;
const HEADER_LENGTH: usize = 7;

const FULL: u8 = 1;
const FIRST: u8 = 2;
const MIDDLE: u8 = 3;
const LAST: u8 = 4;
const SYNC_MARK: u8 = 11;

#[derive(Default)]
pub struct Log {
    pub entries: Vec<Entry>,
    pub damage: Vec<Damage>,
    /// Where reading failed, until a whole transaction shows how much is lost.
    hole: Option<(PathBuf, usize)>,
}

pub fn read(database: &Path, first_segment: u64) -> Result<Log> {
    let (folder, mut log) = (database.join("wal"), Log::default());
    let mut segments = file_numbers(&folder, "wal")?;
    segments.retain(|number| *number >= first_segment);
    for number in &segments {
        let path = numbered_file(&folder, *number, "wal");
        let bytes = open(&path)?.as_ref().map(read_prefix).unwrap_or_default();
        log.read_segment(&path, &bytes);
        // A crash leaves the last segment with half a transaction, which nobody was told of.
        if Some(number) == segments.last() {
            log.hole.take_if(|(file, offset)| *file == path && !was_synced(&bytes, *offset));
        }
    }
    log.close_hole(u64::MAX);
    Ok(log)
}

impl Log {
    fn read_segment(&mut self, path: &Path, bytes: &[u8]) {
        // Where the transaction that is being put together starts, and its parts so far.
        let (mut offset, mut partial) = (0, None::<(usize, Vec<u8>)>);
        while offset < bytes.len() {
            let next_block = (offset + 1).next_multiple_of(BLOCK_LENGTH);
            if next_block - offset < HEADER_LENGTH {
                offset = next_block;
                continue;
            }
            let start = partial.as_ref().map_or(offset, |(start, _)| *start);
            let Some((kind, payload)) = record_at(bytes, offset) else {
                self.hole.get_or_insert((path.into(), start));
                partial = None;
                // Searching byte by byte could take an uploaded file's contents for records.
                let next = length_at(bytes, offset).map(|length| offset + HEADER_LENGTH + length);
                offset =
                    next.filter(|next| record_at(bytes, *next).is_some()).unwrap_or(next_block);
                continue;
            };
            let is_read = match (kind, partial.take()) {
                (SYNC_MARK, None) => true,
                (FULL, None) => self.add_transaction(payload),
                (FIRST, None) => {
                    partial = Some((offset, payload.into()));
                    true
                }
                (MIDDLE, Some((start, mut parts))) => {
                    parts.extend_from_slice(payload);
                    partial = Some((start, parts));
                    true
                }
                (LAST, Some((_, parts))) => self.add_transaction(&[&parts, payload].concat()),
                _ => false,
            };
            if !is_read {
                self.hole.get_or_insert((path.into(), start));
            }
            offset += HEADER_LENGTH + payload.len();
        }
        if let Some((start, _)) = partial {
            self.hole.get_or_insert((path.into(), start));
        }
    }

    fn add_transaction(&mut self, bytes: &[u8]) -> bool {
        let Some(entries) = parse_transaction(bytes) else { return false };
        if let Some(first) = entries.first() {
            self.close_hole(first.sequence);
        }
        self.entries.extend(entries);
        true
    }

    fn close_hole(&mut self, next_sequence: u64) {
        let Some((file, offset)) = self.hole.take() else { return };
        let damage = Damage::new(&file, format!("the record at byte {offset} is unreadable"));
        let first_lost = self.entries.last().map_or(0, |entry| entry.sequence + 1);
        self.damage.push(match first_lost < next_sequence {
            true => damage.losing(Span::ALL, first_lost..=next_sequence - 1),
            false => damage,
        });
    }
}

fn length_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(Cursor(bytes.get(offset + 4..)?).number(2)? as usize)
}

/// The type and the payload of a record that passes its checksum.
fn record_at(bytes: &[u8], offset: usize) -> Option<(u8, &[u8])> {
    let mut cursor = Cursor(bytes.get(offset..)?);
    let (checksum, length) = (cursor.number(4)?, cursor.number(2)?);
    let checked = cursor.take(1 + length)?;
    (u64::from(crc32fast::hash(checked)) == checksum).then(|| (checked[0], &checked[1..]))
}

/// Whether a later mark says that the segment was synced past this offset.
fn was_synced(bytes: &[u8], offset: usize) -> bool {
    let rest = &bytes[offset..];
    let marks = memchr::memmem::find_iter(rest, &[0, 8, SYNC_MARK]);
    let mut synced =
        marks.filter_map(|at| Cursor(record_at(rest, at.checked_sub(4)?)?.1).number(8));
    synced.any(|length| length > offset as u64)
}

fn parse_transaction(bytes: &[u8]) -> Option<Vec<Entry>> {
    const VERSION: u8 = 1;

    let mut cursor = Cursor(bytes.strip_prefix(&[VERSION])?);
    let (first_sequence, count) = (cursor.varint()?, cursor.varint()?);
    let entry = |index: u64| {
        let (kind, key, value) = (cursor.number(1)? as u8, cursor.sized()?, cursor.sized()?);
        let _timestamp = cursor.varint()?;
        Some(Entry::new(key, first_sequence + index, kind, Bytes::copy_from_slice(value)))
    };
    (0..count).map(entry).collect()
}
