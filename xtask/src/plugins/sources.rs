//! A set of source files, with a hash and an archive that depend only on their names and contents.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::write::GzEncoder;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

/// What compilers, linters and file managers leave among sources.
const IGNORED: [&str; 7] =
    ["target", "node_modules", "__pycache__", ".venv", ".mypy_cache", ".ruff_cache", ".DS_Store"];

/// Contents by path from the repository's root.
pub struct Sources(BTreeMap<PathBuf, Vec<u8>>);

impl Sources {
    /// Reads every file at or under those of `paths` that exist.
    pub fn read(root: &Path, paths: impl IntoIterator<Item = PathBuf>) -> Result<Self> {
        let is_source = |entry: &DirEntry| !IGNORED.iter().any(|name| entry.file_name() == *name);
        let mut files = BTreeMap::new();
        for path in paths.into_iter().map(|path| root.join(path)).filter(|path| path.exists()) {
            for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_source) {
                let file = entry?.into_path();
                if file.is_file() {
                    let contents = fs::read(&file).with_context(|| file.display().to_string())?;
                    files.insert(file.strip_prefix(root)?.to_owned(), contents);
                }
            }
        }
        Ok(Self(files))
    }

    pub fn hash(&self) -> String {
        let mut hasher = Sha256::new();
        for (path, contents) in &self.0 {
            hasher.update(format!("{}\0{}\0", path.display(), contents.len()));
            hasher.update(contents);
        }
        format!("{:x}", hasher.finalize())
    }

    /// A `.tar.gz` that records no owner or time of this machine.
    pub fn archive(&self) -> Result<Vec<u8>> {
        let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::best()));
        for (path, contents) in &self.0 {
            let mut header = tar::Header::new_gnu();
            header.set_size(contents.len() as u64);
            header.set_mode(0o644);
            header.set_mtime(tar::DETERMINISTIC_TIMESTAMP);
            archive.append_data(&mut header, path, contents.as_slice())?;
        }
        Ok(archive.into_inner()?.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use flate2::read::GzDecoder;

    use super::*;

    fn sources(files: &[(&str, &str)]) -> Sources {
        let root = tempfile::tempdir().unwrap();
        for (path, contents) in files {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        Sources::read(root.path(), ["sdk".into(), "absent".into()]).unwrap()
    }

    #[test]
    fn an_edit_a_rename_or_a_new_file_changes_the_hash() {
        let original = sources(&[("sdk/a", "1")]).hash();

        assert_ne!(original, sources(&[("sdk/a", "2")]).hash());
        assert_ne!(original, sources(&[("sdk/b", "1")]).hash());
        assert_ne!(original, sources(&[("sdk/a", "1"), ("sdk/b", "")]).hash());
    }

    #[test]
    fn location_order_and_ignored_files_change_nothing() {
        let first = sources(&[("sdk/a", "1"), ("sdk/src/b", "2")]);
        let second = sources(&[("sdk/src/b", "2"), ("sdk/a", "1"), ("sdk/target/c", "3")]);

        assert_eq!(first.hash(), second.hash());
        assert_eq!(first.archive().unwrap(), second.archive().unwrap());
    }

    #[test]
    fn the_archive_unpacks_under_relative_paths() {
        let archive = sources(&[("sdk/src/lib.rs", "code")]).archive().unwrap();
        let folder = tempfile::tempdir().unwrap();

        tar::Archive::new(GzDecoder::new(archive.as_slice())).unpack(&folder).unwrap();

        assert_eq!(fs::read_to_string(folder.path().join("sdk/src/lib.rs")).unwrap(), "code");
    }
}
