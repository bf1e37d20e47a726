//! A table file (`.sst`): data blocks, then filters and indexes, then a footer that locates those.
//!
//! Each block is followed by its compression, which SurrealDB leaves at none, and a checksum.

use std::{fs::File, ops::RangeInclusive, path::Path, sync::Arc};

use anyhow::{Result, bail};
use bytes::Bytes;

use super::{
    Damage, Entry,
    encoding::{Cursor, mask, open, read_at, read_prefix},
    keys::Span,
};

const TRAILER_LENGTH: usize = 5;
const FOOTER_LENGTH: u64 = 50;

#[derive(Clone, Copy)]
struct Handle {
    offset: u64,
    length: u64,
}

/// A data block that passed its checksum.
pub struct Block {
    file: Arc<Path>,
    handle: Handle,
    pub first_key: Vec<u8>,
    pub last_key: Vec<u8>,
}

impl Block {
    pub fn size(&self) -> u64 {
        self.handle.length
    }

    pub fn entries(&self) -> Result<Vec<Entry>> {
        match open(&self.file)?.and_then(|file| read_block(&file, self.handle)) {
            Some(entries) => Ok(entries),
            None => bail!(
                "{} changed while it was read; if the disk is failing, work on a copy of the folder",
                self.file.display()
            ),
        }
    }
}

/// What the engine's own check, which reads every block past its cache, finds wrong with the file.
pub fn check(path: &Path) -> Result<Option<String>> {
    const EIO: i32 = 5;

    if open(path)?.is_none() {
        return Ok(Some("it is missing".into()));
    }
    match surrealkv::inspect::dump_sst(path, false, true) {
        Ok(_) => Ok(None),
        Err(surrealkv::Error::Io(error))
            if error.raw_os_error().is_some_and(|code| code != EIO) =>
        {
            bail!("cannot read {}: {error}", path.display())
        }
        Err(error) => Ok(Some(error.to_string())),
    }
}

/// The file's sound data blocks in key order, and its damage. No entry is above `last_sequence`.
pub fn inspect(path: &Path, last_sequence: u64) -> Result<(Vec<Block>, Vec<Damage>)> {
    let Some(file) = open(path)? else {
        let damage = Damage::new(path, "it is missing").losing(Span::ALL, 0..=last_sequence);
        return Ok((Vec::new(), vec![damage]));
    };
    let footer = read_footer(&file);
    let sequences = footer.and_then(|[meta, _]| read_sequences(&file, meta));
    let sequences = sequences.unwrap_or(0..=last_sequence);
    let (handles, has_all) = match footer.and_then(|[_, index]| read_index(&file, index)) {
        Some(handles) => (handles, true),
        None => find_blocks(&read_prefix(&file)),
    };

    let (shared_path, mut blocks) = (Arc::<Path>::from(path), Vec::<Block>::new());
    let (mut damage, mut damaged_from) = (Vec::new(), None);
    let mut lose = |problem: String, before: Option<&Block>, after: Option<&Block>| {
        let start = before.map(|block| block.last_key.clone());
        let keys = Span { start, end: after.map(|block| block.first_key.clone()) };
        damage.push(Damage::new(path, problem).losing(keys, sequences.clone()));
    };
    let fails = |offset: u64| format!("the data at byte {offset} fails its checksum");
    for handle in handles {
        let entries = read_block(&file, handle).unwrap_or_default();
        let Some((first, last)) = entries.first().zip(entries.last()) else {
            damaged_from.get_or_insert(handle.offset);
            continue;
        };
        let (first_key, last_key) = (first.key.clone(), last.key.clone());
        let block = Block { file: shared_path.clone(), handle, first_key, last_key };
        if let Some(offset) = damaged_from.take() {
            lose(fails(offset), blocks.last(), Some(&block));
        }
        blocks.push(block);
    }
    if let Some(offset) = damaged_from {
        lose(fails(offset), blocks.last(), None);
    } else if !has_all {
        let end = blocks.last().map_or(0, |block| block.handle.offset + block.handle.length);
        lose(format!("it is cut short or unreadable after byte {end}"), blocks.last(), None);
    }
    if damage.is_empty()
        && let Some(problem) = check(path)?
    {
        let problem = format!("its rows are readable, but its index or filter is not: {problem}");
        damage.push(Damage::new(path, problem));
    }
    Ok((blocks, damage))
}

fn read_handle(cursor: &mut Cursor) -> Option<Handle> {
    Some(Handle { offset: cursor.varint()?, length: cursor.varint()? })
}

/// The handles of the block of properties and of the index.
fn read_footer(file: &File) -> Option<[Handle; 2]> {
    let start = file.metadata().ok()?.len().checked_sub(FOOTER_LENGTH)?;
    let footer = read_at(file, start, FOOTER_LENGTH)?;
    // The magic number tells a footer from whatever a shortened file now ends with.
    let handles = footer.strip_suffix(b"\x57\xFB\x80\x8B\x24\x75\x47\xDB")?;
    let mut cursor = Cursor(&handles[2..]);
    Some([read_handle(&mut cursor)?, read_handle(&mut cursor)?])
}

fn read_sequences(file: &File, meta: Handle) -> Option<RangeInclusive<u64>> {
    let properties =
        read_block(file, meta)?.into_iter().find(|entry| entry.key == b"meta")?.value?;
    let mut cursor = Cursor(properties.get(1..)?);
    Some(cursor.number(8)?..=cursor.number(8)?)
}

/// The data blocks, as the index's two levels name them.
fn read_index(file: &File, top: Handle) -> Option<Vec<Handle>> {
    let children = |handle| -> Option<Vec<Handle>> {
        let pairs = read_pairs(file, handle)?;
        pairs.iter().map(|(_, value)| read_handle(&mut Cursor(value))).collect()
    };
    Some(children(top)?.into_iter().map(children).collect::<Option<Vec<_>>>()?.concat())
}

fn read_block(file: &File, handle: Handle) -> Option<Vec<Entry>> {
    let entry = |(key, value): (Vec<u8>, Bytes)| {
        let (key, trailer) = key.split_last_chunk::<8>()?;
        // The trailer is seven bytes of sequence number, and one for the entry's kind.
        Some(Entry::new(key, u64::from_be_bytes(*trailer) >> 8, trailer[7], value))
    };
    read_pairs(file, handle)?.into_iter().map(entry).collect()
}

/// Each key is stored as the length that it shares with the last, and the rest.
fn read_pairs(file: &File, Handle { offset, length }: Handle) -> Option<Vec<(Vec<u8>, Bytes)>> {
    let stored = Bytes::from(read_at(file, offset, length.checked_add(TRAILER_LENGTH as u64)?)?);
    let (checked, checksum) = stored.split_last_chunk::<4>()?;
    let block = checked.strip_suffix(&[0])?;
    if mask(crc32fast::hash(checked)) != u32::from_le_bytes(*checksum) {
        return None;
    }
    let (mut cursor, mut key, mut pairs) = (Cursor(without_restarts(block)?), vec![], vec![]);
    while !cursor.0.is_empty() {
        let (shared, unshared, value) = (cursor.varint()?, cursor.varint()?, cursor.varint()?);
        key.truncate(shared as usize);
        key.extend(cursor.take(unshared)?);
        pairs.push((key.clone(), stored.slice_ref(cursor.take(value)?)));
    }
    Some(pairs)
}

/// A block ends with some offsets, of which the first is 0, and their count.
fn without_restarts(block: &[u8]) -> Option<&[u8]> {
    let (rest, count) = block.split_last_chunk::<4>()?;
    let length = rest.len().checked_sub((u32::from_le_bytes(*count) as usize).checked_mul(4)?)?;
    rest[length..].starts_with(&[0; 4]).then(|| &rest[..length])
}

/// Finds the data blocks by their checksums alone. They are all there if a filter follows them.
fn find_blocks(file: &[u8]) -> (Vec<Handle>, bool) {
    const MAX_FILTER_LENGTH: usize = 1 << 20;

    let (mut handles, mut offset) = (Vec::new(), 0);
    loop {
        let rest = &file[offset..];
        let Some(length) = block_length(rest, |block| without_restarts(block).is_some()) else {
            let filter = block_length(&rest[..rest.len().min(MAX_FILTER_LENGTH)], |_| true);
            return (handles, filter.is_some());
        };
        handles.push(Handle { offset: offset as u64, length: length as u64 });
        offset += length + TRAILER_LENGTH;
    }
}

/// The length of the block that these bytes start with.
fn block_length(bytes: &[u8], is_well_formed: impl Fn(&[u8]) -> bool) -> Option<usize> {
    let (mut crc, mut hashed) = (crc32fast::Hasher::new(), 0);
    memchr::memchr_iter(0, bytes).filter(|end| is_well_formed(&bytes[..*end])).find(|end| {
        crc.update(&bytes[hashed..=*end]);
        hashed = end + 1;
        bytes[hashed..].starts_with(&mask(crc.clone().finalize()).to_le_bytes())
    })
}
