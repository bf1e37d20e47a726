//! Which rows of the filter a text sets, and so which a needle asks for.

/// With blocks of 2 KiB, prose sets about a third of these.
pub const BLOCK_ROWS: usize = 8192;
/// The first rows of both kinds are one for each byte, so a search for one ASCII character is exact.
pub const BYTE_ROWS: usize = 256;

/// A group has a row for each pair of bytes and for each triple of ASCII letters, as many again
/// for hashes of other triples, and half of all its rows for hashes of five bytes.
pub const GROUP_ROWS: usize = 1 << 18;
const LETTER_TRIPLES: u64 = 1 << 16;
const OTHER_TRIPLES: u64 = LETTER_TRIPLES + (1 << 15);
const FIVES: u64 = 1 << 17;

/// For each character, the eight bytes that end with it, the last in the lowest place. The first byte
/// of a two-byte character is left out, since it tells little but the script.
pub fn windows(text: &[u8]) -> impl Iterator<Item = u64> {
    let (mut rest, mut window) = (text, 0);
    std::iter::from_fn(move || {
        loop {
            let byte = *rest.split_off_first()?;
            if byte.is_ascii() {
                window = window << 8 | u64::from(byte);
                return Some(window);
            }
            if byte & 0xE0 != 0xC0 {
                window = window << 8 | u64::from(byte);
            }
            if !rest.first().is_some_and(continues_character) {
                return Some(window);
            }
        }
    })
}

fn continues_character(byte: &u8) -> bool {
    byte & 0xC0 == 0x80
}

/// The window with all but its last `count` bytes cleared.
const fn last_bytes(window: u64, count: u32) -> u64 {
    window & (u64::MAX >> (64 - 8 * count))
}

/// The rows of a window's last four, three and one bytes.
pub fn block_rows(window: u64, multiplier: u64) -> [usize; 3] {
    let row = |gram: u64| {
        // A hash of 32 bits. Multiplying and shifting then scales that to the row count.
        let hash = gram.wrapping_mul(multiplier) >> 32;
        (BYTE_ROWS + ((hash * (BLOCK_ROWS - BYTE_ROWS) as u64) >> 32) as usize) % BLOCK_ROWS
    };
    [row(last_bytes(window, 4)), row(last_bytes(window, 3)), last_bytes(window, 1) as usize]
}

/// The rows of a window's last five, three and two bytes.
pub fn group_rows(window: u64, multiplier: u64) -> [usize; 3] {
    let hash = |gram: u64, bits: u32| gram.wrapping_mul(multiplier) >> (64 - bits);
    // The low five bits tell lowercase letters apart, so three letters pack into 15 bits exactly.
    let letters = window & 0x1F | window >> 3 & 0x3E0 | window >> 6 & 0x7C00;
    // A lowercase letter has 011 as its high bits, and the mask tests all three bytes for that. A
    // branch here would be mispredicted at most words' ends.
    let triple = std::hint::select_unpredictable(
        window & 0xE0_E0E0 == 0x60_6060,
        LETTER_TRIPLES + letters,
        OTHER_TRIPLES + hash(last_bytes(window, 3), 15),
    );
    [FIVES + hash(last_bytes(window, 5), 17), triple, last_bytes(window, 2)].map(|row| row as usize)
}

/// What a text must have to hold one needle.
pub struct Grams {
    windows: Vec<u64>,
}

impl Grams {
    /// Only so many of a needle's first bytes count. More would rule out next to nothing more.
    pub const BYTES: usize = 32;

    /// The needle is whole characters of UTF-8.
    pub fn of(needle: &[u8]) -> Self {
        let is_boundary = |end: &usize| !needle.get(*end).is_some_and(continues_character);
        let end = (0..=needle.len().min(Self::BYTES)).rfind(is_boundary).unwrap_or(0);
        Self { windows: windows(&needle[..end]).collect() }
    }

    pub(super) fn block_rows(&self, multiplier: u64) -> impl Iterator<Item = usize> {
        whole_runs(&self.windows, [4, 3, 1], move |window| block_rows(window, multiplier))
            .take(Self::BYTES)
    }

    /// The first byte counts as a pair with zero, which is that byte's own row.
    pub(super) fn group_rows(&self, multiplier: u64) -> impl Iterator<Item = usize> {
        whole_runs(&self.windows, [5, 3, 1], move |window| group_rows(window, multiplier))
    }
}

/// The rows of the runs that lie within the needle. The longest tell the most, and come first.
fn whole_runs(
    windows: &[u64],
    lengths: [usize; 3],
    rows: impl Fn(u64) -> [usize; 3] + Copy,
) -> impl Iterator<Item = usize> {
    lengths.into_iter().enumerate().flat_map(move |(column, length)| {
        let whole = windows.iter().filter(move |window| **window >> (8 * (length - 1)) != 0);
        whole.map(move |window| rows(*window)[column])
    })
}
