//! Checking a running board's table files against their checksums, slowly and from the disk.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use tokio::task::spawn_blocking;

use super::{Damage, REMEDY, encoding::numbered_file, manifest, sstable};
use crate::{metrics::Metrics, settings::StorageSettings};

pub const SCRUB_INTERVAL: Duration = Duration::from_hours(1);
/// The average over a pass, which so takes four minutes for each gigabyte.
const BYTES_PER_SECOND: f64 = 4e6;

pub struct Scrubber {
    database: PathBuf,
    /// Each damaged file, and whether it was missing.
    damaged: Mutex<BTreeMap<PathBuf, bool>>,
    gauge: Gauge,
}

impl Scrubber {
    pub fn new(settings: &StorageSettings, metrics: &Metrics) -> Arc<Self> {
        let database = settings.database_dir();
        let help = "Files of the database that failed their last check";
        Arc::new(Self {
            database: std::path::absolute(&database).unwrap_or(database),
            damaged: Mutex::default(),
            gauge: metrics.add("damaged_files", help, Gauge::default()),
        })
    }

    /// A missing file that is put back counts as sound until the next pass reads it.
    pub fn has_found_damage(&self) -> bool {
        let mut damaged = self.damaged.lock();
        damaged.retain(|file, was_missing| !(*was_missing && file.exists()));
        self.gauge.set(damaged.len() as i64);
        !damaged.is_empty()
    }

    /// Reads every table file once, with a pause after each.
    pub async fn scrub(self: &Arc<Self>) -> Result<()> {
        let scrubber = self.clone();
        for table in spawn_blocking(move || scrubber.list_tables()).await?? {
            let scrubber = self.clone();
            let size = spawn_blocking(move || scrubber.check(table)).await??;
            tokio::time::sleep(Duration::from_secs_f64(size as f64 / BYTES_PER_SECOND)).await;
        }
        Ok(())
    }

    fn list_tables(&self) -> Result<Vec<u64>> {
        let (tables, damage) = match manifest::read(&self.database)? {
            Ok(manifest) => (manifest.tables, None),
            Err(damage) => (Vec::new(), Some(damage)),
        };
        if damage.is_none() {
            let paths = BTreeSet::from_iter(tables.iter().map(|table| self.path_of(*table)));
            self.damaged.lock().retain(|file, _| paths.contains(file));
        }
        self.record(manifest::path(&self.database), damage);
        Ok(tables)
    }

    /// Returns the size of the file.
    fn check(&self, table: u64) -> Result<u64> {
        let path = self.path_of(table);
        evict_from_page_cache(&path);
        let damage = match sstable::check(&path) {
            Ok(None) => Ok(None),
            _ => sstable::inspect(&path, u64::MAX).map(|(_, damage)| damage.into_iter().next()),
        };
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        // Compaction may have replaced the file meanwhile.
        if matches!(damage, Ok(None))
            || manifest::read(&self.database)?.is_ok_and(|now| now.tables.contains(&table))
        {
            self.record(path, damage?);
        }
        Ok(size)
    }

    fn record(&self, file: PathBuf, damage: Option<Damage>) {
        let mut damaged = self.damaged.lock();
        if let Some(damage) = damage {
            tracing::error!("the store is damaged: {damage}. {REMEDY}");
            let is_missing = !file.exists();
            damaged.insert(file, is_missing);
        } else {
            damaged.remove(&file);
        }
        self.gauge.set(damaged.len() as i64);
    }

    fn path_of(&self, table: u64) -> PathBuf {
        numbered_file(&self.database.join("sstables"), table, "sst")
    }
}

/// The system's cache can hold a good copy of what the disk has lost.
fn evict_from_page_cache(_path: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(file) = std::fs::File::open(_path) {
        rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).ok();
    }
}
