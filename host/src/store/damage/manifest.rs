//! The manifest, which says which table files and log segments make up the database.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    Damage,
    encoding::{Cursor, mask, numbered_file, open, read_prefix},
};

pub struct Manifest {
    /// Log segments below this one are already in tables.
    pub first_segment: u64,
    /// No table holds a higher sequence number.
    pub last_sequence: u64,
    pub tables: Vec<u64>,
}

pub fn path(database: &Path) -> PathBuf {
    numbered_file(&database.join("manifest"), 0, "manifest")
}

pub fn read(database: &Path) -> Result<Result<Manifest, Damage>> {
    let path = path(database);
    let Some(file) = open(&path)? else { return Ok(Err(Damage::new(&path, "it is missing"))) };
    Ok(parse(&read_prefix(&file)).ok_or_else(|| Damage::new(&path, "it fails its checksum")))
}

fn parse(bytes: &[u8]) -> Option<Manifest> {
    let (body, trailer) = bytes.split_last_chunk::<16>()?;
    let mut trailer = Cursor(trailer);
    let is_sound = trailer.number(4)? == body.len() as u64
        && trailer.number(4)? == u64::from(mask(crc32fast::hash(body)))
        && trailer.0 == b"SKVMNFST";
    let mut body = is_sound.then_some(Cursor(body))?;
    let _version_and_next_table = body.take(2 + 8)?;
    let (first_segment, last_sequence) = (body.number(8)?, body.number(8)?);
    let mut tables = Vec::new();
    for _level in 0..body.number(1)? {
        for _table in 0..body.number(4)? {
            tables.push(body.number(8)?);
        }
    }
    Some(Manifest { first_segment, last_sequence, tables })
}
