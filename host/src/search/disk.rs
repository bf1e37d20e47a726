//! The index of words on disk, which tantivy keeps. It holds terms and keys, and no text.

mod reader;
mod tokenizer;

use std::{
    fs::{self, File, TryLockError},
    io,
    panic::catch_unwind,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
pub use reader::DiskReader;
use tantivy::{
    Index, IndexSettings, IndexWriter, TantivyDocument, Term, doc,
    index::SegmentMeta,
    indexer::{IndexWriterOptions, LogMergePolicy, MergeCandidate, MergePolicy},
    schema::{FAST, Field, INDEXED, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

use self::tokenizer::WordTokenizer;
use super::{Key, KeySet};

/// Raise it when the schema, or the terms that a text gives, change. The index is then built again.
const VERSION: u32 = 1;

const TEXT: Field = Field::from_field_id(0);
const KEY: Field = Field::from_field_id(1);
const KEY_NAME: &str = "key";
const TOKENIZER: &str = "words";

const WRITER_MEMORY: usize = 32 << 20;
/// Texts wait in the writer's queue, which only a commit is sure to empty.
const MAX_UNCOMMITTED_BYTES: usize = 16 << 20;
/// A removal rewrites its whole segment, so larger ones are not merged further.
const MAX_DOCUMENTS_TO_MERGE: usize = 50_000;

pub struct DiskIndex {
    /// Made by the first write, so that an empty board has no files to make.
    index: Option<Index>,
    /// `None` while the index is kept in memory.
    dir: Option<PathBuf>,
    /// Stored with each commit, to tell this index from one of other texts or another version.
    label: String,
    lock: Option<File>,
}

impl DiskIndex {
    /// Opens what the folder holds of this `history`, or else empties the folder.
    pub fn open(dir: &Path, history: &str) -> (Self, DiskReader) {
        let label = format!("{VERSION}/{history}");
        let mut opened = Self { index: None, dir: Some(dir.into()), label, lock: None };
        let reader = opened.resume(dir).unwrap_or_else(|error| {
            let dir = dir.display();
            tracing::warn!("cannot use {dir}, so the search index is kept in memory: {error}");
            opened.dir = None;
            DiskReader::default()
        });
        (opened, reader)
    }

    fn resume(&mut self, dir: &Path) -> io::Result<DiskReader> {
        self.lock = Some(lock(dir)?);
        if dir.try_exists()? {
            // tantivy trusts its files, and may panic at a damaged one.
            let label = &self.label;
            match catch_unwind(|| load(dir, label)).unwrap_or(Err(anyhow!("it is damaged"))) {
                Ok((index, reader)) => {
                    self.index = Some(index);
                    return Ok(reader);
                }
                Err(error) => tracing::info!("building the search index again: {error:#}"),
            }
        }
        self.erase()?;
        Ok(DiskReader::default())
    }

    /// Lets the folder be opened again. Nothing may be written after this.
    pub fn unlock(&mut self) {
        self.lock = None;
    }

    pub fn erase(&mut self) -> io::Result<()> {
        self.index = None;
        match self.dir.as_ref().map(fs::remove_dir_all) {
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }

    /// Removes and then adds, and returns once no file holds anything of what was removed. The writer
    /// and its threads last only for this call, so an idle index costs nothing.
    pub fn write(
        &mut self,
        removed: &KeySet,
        added: impl Iterator<Item = (Key, String)>,
    ) -> Result<DiskReader> {
        let mut index = match &self.index {
            Some(index) => index.clone(),
            None => self.index.insert(create(self.dir.as_deref())?).clone(),
        };
        let mut writer = writer(&index)?;
        for key in removed.iter() {
            writer.delete_term(Term::from_field_u64(KEY, key.0));
        }
        let mut uncommitted = 0;
        for (key, text) in added {
            uncommitted += text.len();
            writer.add_document(doc!(TEXT => text, KEY => key.0))?;
            if uncommitted > MAX_UNCOMMITTED_BYTES {
                self.commit(&mut writer)?;
                uncommitted = 0;
            }
        }
        self.commit(&mut writer)?;
        writer.wait_merging_threads()?;
        delete_unused_files(&mut index)?;
        let reader = DiskReader::open(&index)?;
        // A merge that fails only logs it.
        ensure!(!reader.has_remains(), "a segment with removed text could not be rewritten");
        Ok(reader)
    }

    fn commit(&self, writer: &mut IndexWriter) -> Result<()> {
        let mut commit = writer.prepare_commit()?;
        commit.set_payload(&self.label);
        commit.commit()?;
        Ok(())
    }
}

/// tantivy's own collection spares the segments that anything in the process still refers to.
fn delete_unused_files(index: &mut Index) -> Result<()> {
    let segments = index.searchable_segment_metas()?;
    let ids: Vec<_> = segments.iter().map(|segment| segment.id().uuid_string()).collect();
    let mut used = index.directory().list_managed_files();
    used.retain(|file| {
        let name = file.to_string_lossy();
        name.ends_with(".json") || ids.iter().any(|id| name.starts_with(id))
    });
    index.directory_mut().garbage_collect(|| used)?;
    Ok(())
}

/// Hosts of a cluster may have been given the same data folder.
fn lock(dir: &Path) -> io::Result<File> {
    let file = File::create(dir.with_extension("lock"))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another host is using it")),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

fn load(dir: &Path, label: &str) -> Result<(Index, DiskReader)> {
    let mut index = Index::open_in_dir(dir)?;
    let is_ours = index.load_metas()?.payload.as_deref() == Some(label);
    ensure!(is_ours, "it is of another version, or from before a restore");
    ensure!(index.validate_checksum()?.is_empty(), "it is damaged");
    // Files that tantivy has lost track of would be neither checked nor ever deleted.
    let known = index.directory().list_managed_files();
    for entry in fs::read_dir(dir)? {
        let name = PathBuf::from(entry?.file_name());
        ensure!(known.contains(&name) || name.to_string_lossy().starts_with('.'), "it is damaged");
    }
    delete_unused_files(&mut index)?;
    let reader = DiskReader::open(&index)?;
    Ok((index, reader))
}

fn create(dir: Option<&Path>) -> Result<Index> {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    schema.add_text_field("text", TextOptions::default().set_indexing_options(indexing));
    schema.add_u64_field(KEY_NAME, INDEXED | FAST);
    let settings =
        IndexSettings { docstore_compress_dedicated_thread: false, ..Default::default() };
    let builder = Index::builder().schema(schema.build()).settings(settings);
    let Some(dir) = dir else { return Ok(builder.create_in_ram()?) };
    fs::create_dir(dir)?;
    Ok(builder.create_in_dir(dir)?)
}

fn writer(index: &Index) -> Result<IndexWriter> {
    index.tokenizers().register(TOKENIZER, WordTokenizer::default());
    let options = IndexWriterOptions::builder()
        .memory_budget_per_thread(WRITER_MEMORY)
        .num_merge_threads(1)
        .build();
    let writer = index.writer_with_options::<TantivyDocument>(options)?;
    let mut by_size = LogMergePolicy::default();
    by_size.set_max_docs_before_merge(MAX_DOCUMENTS_TO_MERGE);
    by_size.set_min_layer_size(1000);
    writer.set_merge_policy(Box::new(RewriteAfterRemoval(by_size)));
    Ok(writer)
}

/// tantivy only marks a removed text, and keeps its terms until its segment is merged.
#[derive(Debug)]
struct RewriteAfterRemoval(LogMergePolicy);

impl MergePolicy for RewriteAfterRemoval {
    fn compute_merge_candidates(&self, segments: &[SegmentMeta]) -> Vec<MergeCandidate> {
        let (marked, clean): (Vec<_>, Vec<_>) =
            segments.iter().cloned().partition(SegmentMeta::has_deletes);
        let rewrites = marked.iter().map(|segment| MergeCandidate(vec![segment.id()]));
        rewrites.chain(self.0.compute_merge_candidates(&clean)).collect()
    }
}
