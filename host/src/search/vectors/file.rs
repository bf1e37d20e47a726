//! The file of vectors: a header, and then slots of one size, each a record or all zeros.
//!
//! A record is a key, a vector and their checksum. A slot is overwritten in place, so the file never
//! needs compacting, and a removed vector is gone at once.

use std::{fs::File, io, path::Path};

use rten_simd::{Isa, SimdOp};

use crate::search::Key;

/// Its number changes with the layout, or with anything else that makes old vectors wrong.
const MAGIC: &[u8; 16] = b"commons vectors1";
const HEADER_BYTES: u64 = MAGIC.len() as u64 + 32;
const KEY_BYTES: usize = size_of::<u64>();
const CHECKSUM_BYTES: usize = size_of::<u32>();
const SLOTS_PER_READ: u32 = 256;

/// A direction, with a signed byte for each dimension. The rounding moves a cosine by about 0.001.
#[derive(Clone)]
pub struct Vector(Vec<u8>);

impl Vector {
    pub fn quantize(values: &[f32]) -> Self {
        let largest = values.iter().fold(f32::MIN_POSITIVE, |largest, it| largest.max(it.abs()));
        Self(
            values
                .iter()
                .map(|it| ((it / largest * 127.0).round() as i8).cast_unsigned())
                .collect(),
        )
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        Cosine(self, other).dispatch()
    }

    pub(super) fn values(&self) -> impl Iterator<Item = i8> {
        self.0.iter().map(|byte| byte.cast_signed())
    }
}

/// Dispatching compiles the plain loop once for each instruction set, and picks at run time.
struct Cosine<'a>(&'a Vector, &'a Vector);

impl SimdOp for Cosine<'_> {
    type Output = f32;

    #[inline(always)]
    fn eval<I: Isa>(self, _: I) -> f32 {
        let (mut product, mut left_square, mut right_square) = (0, 0, 0);
        for (left, right) in self.0.values().zip(self.1.values()) {
            let (left, right) = (i32::from(left), i32::from(right));
            product += left * right;
            left_square += left * left;
            right_square += right * right;
        }
        product as f32 / (left_square as f32 * right_square as f32).sqrt().max(1.0)
    }
}

pub struct VectorFile {
    file: File,
    dimensions: usize,
}

impl VectorFile {
    pub fn open(path: &Path, identity: &[u8; 32], dimensions: usize) -> io::Result<Self> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        let (header, mut found) = ([&MAGIC[..], identity].concat(), [0; HEADER_BYTES as usize]);
        if read_at(&file, &mut found, 0).is_err() || found[..] != header {
            // The old vectors must be gone before the new header could vouch for them.
            file.set_len(0)?;
            file.sync_all()?;
            write_at(&file, &header, 0)?;
        }
        let opened = Self { file, dimensions };
        opened.file.set_len(opened.offset(opened.slot_count()?))?;
        Ok(opened)
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// It is `None` if the slot no longer holds this key, or is being written just now.
    pub fn read(&self, slot: u32, key: Key) -> io::Result<Option<Vector>> {
        let mut record = vec![0; self.record_bytes()];
        read_at(&self.file, &mut record, self.offset(slot))?;
        Ok(decode(&record).filter(|(found, _)| *found == key).map(|(_, vector)| vector))
    }

    pub fn write(&self, slot: u32, key: Key, vector: &Vector) -> io::Result<()> {
        let mut record = [&key.0.to_le_bytes()[..], &vector.0].concat();
        record.extend(crc32fast::hash(&record).to_le_bytes());
        write_at(&self.file, &record, self.offset(slot))
    }

    pub fn erase(&self, slot: u32) -> io::Result<()> {
        write_at(&self.file, &vec![0; self.record_bytes()], self.offset(slot))
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    /// Visits every whole record, and erases the damaged ones. Returns the number of slots.
    pub fn for_each(&self, mut visit: impl FnMut(u32, Key, &Vector)) -> io::Result<u32> {
        let (count, mut records) = (self.slot_count()?, Vec::new());
        for first in (0..count).step_by(SLOTS_PER_READ as usize) {
            records.resize(SLOTS_PER_READ.min(count - first) as usize * self.record_bytes(), 0);
            read_at(&self.file, &mut records, self.offset(first))?;
            for (slot, record) in (first..).zip(records.chunks_exact(self.record_bytes())) {
                match decode(record) {
                    Some((key, vector)) => visit(slot, key, &vector),
                    None if record.iter().any(|byte| *byte != 0) => self.erase(slot)?,
                    None => {}
                }
            }
        }
        Ok(count)
    }

    fn slot_count(&self) -> io::Result<u32> {
        let bytes = self.file.metadata()?.len().saturating_sub(HEADER_BYTES);
        u32::try_from(bytes / self.record_bytes() as u64).map_err(io::Error::other)
    }

    fn record_bytes(&self) -> usize {
        KEY_BYTES + self.dimensions + CHECKSUM_BYTES
    }

    fn offset(&self, slot: u32) -> u64 {
        HEADER_BYTES + u64::from(slot) * self.record_bytes() as u64
    }
}

/// The checksum of zeros is not zero, so a free slot is no record.
fn decode(record: &[u8]) -> Option<(Key, Vector)> {
    let (contents, checksum) = record.split_last_chunk()?;
    let (key, vector) = contents.split_first_chunk()?;
    let is_whole = crc32fast::hash(contents) == u32::from_le_bytes(*checksum);
    is_whole.then(|| (Key(u64::from_le_bytes(*key)), Vector(vector.to_vec())))
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(unix)]
fn write_at(file: &File, buffer: &[u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let read = std::os::windows::fs::FileExt::seek_read(file, buffer, offset)?;
    if read == buffer.len() { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

#[cfg(windows)]
fn write_at(file: &File, buffer: &[u8], offset: u64) -> io::Result<()> {
    let written = std::os::windows::fs::FileExt::seek_write(file, buffer, offset)?;
    if written == buffer.len() { Ok(()) } else { Err(io::ErrorKind::WriteZero.into()) }
}
