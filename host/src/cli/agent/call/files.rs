//! Local files as uploads and downloads.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use reqwest::{Response, header};

use crate::{
    cli::agent::{
        failure::Failure,
        terminal::{self, escape_line, note},
    },
    model::input::without_bom,
};

/// The most that a plugin's operation can take.
const MAX_UPLOAD_BYTES: u64 = 16 << 20;
/// A longer line is printed in pieces.
const MAX_LINE_BYTES: usize = 1 << 20;

const TEXT: &str = "text/plain";
const MEDIA_TYPES: [(&str, &str); 10] = [
    ("csv", "text/csv"),
    ("gif", "image/gif"),
    ("html", "text/html"),
    ("jpeg", "image/jpeg"),
    ("jpg", "image/jpeg"),
    ("json", "application/json"),
    ("md", "text/markdown"),
    ("pdf", "application/pdf"),
    ("png", "image/png"),
    ("zip", "application/zip"),
];

#[derive(Clone)]
pub struct Upload {
    pub bytes: Bytes,
    pub media_type: &'static str,
}

impl Upload {
    pub fn of_text(text: &str) -> Self {
        Self { bytes: text.to_owned().into(), media_type: TEXT }
    }

    /// The exact bytes of a file, or with `-` of standard input.
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let mut read =
            |source: &mut dyn Read| source.take(MAX_UPLOAD_BYTES + 1).read_to_end(&mut bytes);
        let outcome = match path == "-" {
            true => read(&mut io::stdin()),
            false => File::open(path).and_then(|mut file| read(&mut file)),
        };
        let size = outcome.with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(size as u64 <= MAX_UPLOAD_BYTES, "{} is over 16 MiB; split it", path.display());
        let extension = path.extension().unwrap_or_default();
        let media_type = match MEDIA_TYPES.iter().find(|it| extension.eq_ignore_ascii_case(it.0)) {
            Some((_, media_type)) => media_type,
            None if str::from_utf8(&bytes).is_ok() && !bytes.contains(&0) => TEXT,
            None => "application/octet-stream",
        };
        Ok(Self { bytes: bytes.into(), media_type })
    }
}

/// A file as a field's text, less the byte-order mark and closing line ends that editors add.
pub fn read_text(path: &Path) -> Result<String> {
    let bytes = Upload::read(path)?.bytes;
    let text = str::from_utf8(without_bom(&bytes));
    let text = text.with_context(|| format!("{} must be UTF-8", path.display()))?;
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

/// Writes a download to a new file, or else to standard output.
pub async fn save(mut response: Response, path: Option<&Path>) -> Result<()> {
    let Some(path) = path else { return print(response).await };
    let context = || format!("cannot write {}", path.display());
    ensure!(!path.exists(), "{} exists; name another file", path.display());
    // The file appears only once it is whole, with the permissions that any new file gets.
    let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut file = builder.tempfile_in(folder).with_context(context)?;
    let mut size = 0;
    while let Some(chunk) = response.chunk().await.map_err(Failure::of_transport)? {
        file.write_all(&chunk).with_context(context)?;
        size += chunk.len();
    }
    file.persist_noclobber(path).with_context(context)?;
    note(format_args!("Saved {size} bytes as {}.", path.display()));
    Ok(())
}

/// A pipe gets the exact bytes, as they arrive. A terminal gets them as text, line by line.
async fn print(mut response: Response) -> Result<()> {
    let is_terminal = io::stdout().is_terminal();
    let is_download = response.headers().contains_key(header::CONTENT_DISPOSITION);
    let mut line = Vec::new();
    let print_line = |line: &mut Vec<u8>| {
        ensure!(!is_download || !line.contains(&0), "this is not text; save it with --output FILE");
        let text = String::from_utf8_lossy(line).into_owned();
        line.clear();
        terminal::print(escape_line(text.trim_end_matches(['\r', '\n'])))
    };
    while let Some(chunk) = response.chunk().await.map_err(Failure::of_transport)? {
        if !is_terminal {
            terminal::write(&chunk)?;
            continue;
        }
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") || line.len() > MAX_LINE_BYTES {
                print_line(&mut line)?;
            }
        }
    }
    if line.is_empty() { Ok(()) } else { print_line(&mut line) }
}
