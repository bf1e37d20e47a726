//! Noticing that a component, a source file in a folder or the settings file has been saved.
//!
//! Polling sees a file that is replaced, rewritten or linked alike, on any file system.

use std::{
    fs,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use sha2::{Digest, Sha256};

const POLL: Duration = Duration::from_millis(200);
/// Named, so that a log which is written into the folder starts no build.
const SOURCE_EXTENSIONS: [&str; 10] =
    ["rs", "toml", "py", "js", "mjs", "cjs", "ts", "json", "wit", "md"];
/// What starts with a dot is left out too.
const GENERATED: [&str; 3] = ["target", "node_modules", "__pycache__"];
const GENERATED_SUFFIX: &str = ".bundle.js";
const MAX_FILES: usize = 10_000;

pub struct Watcher {
    root: PathBuf,
    config: PathBuf,
    files: Vec<FileVersion>,
    /// A build may write its own inputs again, which must not start the next build.
    contents: [u8; 32],
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FileVersion {
    path: PathBuf,
    modified: SystemTime,
    size: u64,
}

impl Watcher {
    pub fn new(root: &Path, config: &Path) -> Self {
        let files = scan(root, config);
        Self { root: root.into(), config: config.into(), contents: hash(&files), files }
    }

    /// Waits until the contents differ from those at the last call, and have stood still.
    pub async fn changed(&mut self) {
        let mut previous = Vec::new();
        loop {
            tokio::time::sleep(POLL).await;
            let files = tokio::task::block_in_place(|| scan(&self.root, &self.config));
            if !self.root.exists() || files != previous || files == self.files {
                previous = files;
                continue;
            }
            let contents = tokio::task::block_in_place(|| hash(&files));
            self.files = files;
            if std::mem::replace(&mut self.contents, contents) != contents {
                return;
            }
        }
    }
}

fn scan(root: &Path, config: &Path) -> Vec<FileVersion> {
    let mut files =
        Vec::from_iter([root, config].iter().filter_map(|it| FileVersion::of(it.into())));
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop().filter(|_| files.len() < MAX_FILES) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name().display().to_string());
            if name.starts_with('.')
                || name.ends_with(GENERATED_SUFFIX)
                || GENERATED.contains(&name.as_str())
            {
                continue;
            }
            // This follows no link, so the walk cannot loop.
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            } else if SOURCE_EXTENSIONS.iter().any(|it| path.extension() == Some(it.as_ref())) {
                files.extend(FileVersion::of(path));
            }
        }
    }
    files.sort();
    files
}

fn hash(files: &[FileVersion]) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for file in files {
        hasher.update(file.path.as_os_str().as_encoded_bytes());
        hasher.update(Sha256::digest(fs::read(&file.path).unwrap_or_default()));
    }
    hasher.finalize().into()
}

impl FileVersion {
    fn of(path: PathBuf) -> Option<Self> {
        let metadata = path.metadata().ok().filter(fs::Metadata::is_file)?;
        Some(Self { path, modified: metadata.modified().ok()?, size: metadata.len() })
    }
}
