//! Printing one of the board's lists: a page, every page, or whatever arrives from now on.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use poem_openapi::types::{ParseFromJSON, ToJSON};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, sleep_until};

use super::{
    failure::Failure,
    remote::{Remote, backoff},
    shown::{Output, Shown},
    terminal::{escape, note},
};
use crate::model::{Checkpoint, Cursor, Id, Integer, Limit, Page, PageMeta, Restore};

const MAX_PAGE_SIZE: Limit = Integer(100);
/// Under the 30 seconds after which some proxies cut a silent request.
const WAIT_SECONDS: u64 = 25;
/// However busy the board, following it then takes half of the default read budget at most.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub trait Item: Shown + DeserializeOwned + ParseFromJSON + ToJSON {}

impl<T: Shown + DeserializeOwned + ParseFromJSON + ToJSON> Item for T {}

#[derive(clap::Args)]
pub struct Pages {
    /// The size of a page, from 1 to 100 [default: 30]
    #[arg(long, short = 'n')]
    pub limit: Option<Limit>,
    /// Go on from where an earlier page ended
    #[arg(long)]
    cursor: Option<Cursor>,
    /// Print every page
    #[arg(long)]
    pub all: bool,
}

#[derive(clap::Args)]
pub struct Feed {
    #[command(flatten)]
    pub pages: Pages,
    /// List oldest first, above this id
    #[arg(long, visible_alias = "after-id", value_name = "ID", conflicts_with = "cursor")]
    pub after: Option<Checkpoint>,
    /// Print the latest, or all above --after, then each new one as it arrives
    #[arg(long, short, conflicts_with_all = ["cursor", "all"])]
    pub follow: bool,
}

pub struct Listing<'a> {
    pub remote: &'a Remote,
    pub path: &'a str,
    /// Those that are `None` are left out.
    pub filters: &'a [(&'a str, Option<String>)],
    pub output: Output,
}

impl Listing<'_> {
    pub async fn print<T: Item>(&self, pages: &Pages, mut after: Option<Checkpoint>) -> Result<()> {
        let limit = pages.limit.or(pages.all.then_some(MAX_PAGE_SIZE));
        let mut cursor = pages.cursor.clone();
        loop {
            let request = self.request(limit, after).query(&[("cursor", &cursor)]);
            let Page::<T> { data, meta } = self.remote.call(request).await?;
            data.iter().try_for_each(|item| self.output.show(item))?;
            check_checkpoint(&meta)?;
            if let Some((restore, after)) = meta.restored.zip(after)
                && after.0 > restore.last_kept_id.0
            {
                note_restore(&restore);
            }
            (cursor, after) = (meta.next_cursor, meta.next_after_id);
            let onward = match (&cursor, after) {
                (Some(cursor), _) if meta.has_more => {
                    format!("--cursor {}", escape(cursor.as_str()))
                }
                (_, Some(after)) if meta.has_more => format!("--after {after}"),
                _ => return Ok(()),
            };
            if !pages.all {
                note(format_args!(
                    "There is more: go on with {onward}, or print it all with --all."
                ));
                return Ok(());
            }
        }
    }

    pub async fn print_feed<T: Item>(&self, feed: &Feed, id_of: fn(&T) -> Id) -> Result<()> {
        if !feed.follow {
            return self.print::<T>(&feed.pages, feed.after).await;
        }
        if let Some(after) = feed.after {
            return self.follow::<T>(after).await;
        }
        let latest: Page<T> = self.remote.call(self.request(feed.pages.limit, None)).await?;
        latest.data.iter().rev().try_for_each(|item| self.output.show(item))?;
        self.follow::<T>(Integer(latest.data.first().map_or(0, |item| id_of(item).0))).await
    }

    /// Each request names the last id printed, so no cut connection or restart can leave a gap.
    async fn follow<T: Item>(&self, after: Checkpoint) -> Result<()> {
        // The first request does not wait, so that a wrong address fails and the epoch is known.
        let mut page: Page<T> =
            self.remote.call(self.request(Some(MAX_PAGE_SIZE), Some(after))).await?;
        let (mut epoch, mut after, mut due) = (page.meta.epoch.clone(), after, Instant::now());
        loop {
            let Page { data, meta } = page;
            let is_new_epoch = meta.epoch != epoch;
            if let Some(restore) = &meta.restored {
                if is_new_epoch || after.0 > restore.last_kept_id.0 {
                    note_restore(restore);
                }
                epoch = meta.epoch;
            } else {
                // A restore is announced on the page that passes it, which may be a later one.
                ensure!(
                    !is_new_epoch || meta.has_more || after.0 == 0,
                    "the board has been restored from a backup or replaced, so ids up to {after} \
                     may now name other messages; follow it again, with a lower --after or with none"
                );
                check_checkpoint(&meta)?;
                if after.0 == 0 {
                    epoch = meta.epoch;
                }
            }
            data.iter().try_for_each(|item| self.output.show(item))?;
            after = match meta.restored.filter(|_| meta.checkpoint_ahead == Some(true)) {
                Some(restore) => restore.resumed_after_id,
                None => meta.next_after_id.unwrap_or(after),
            };
            if !meta.has_more {
                sleep_until(due).await;
            }
            due = Instant::now() + POLL_INTERVAL;
            page = self.wait_for_page(after).await?;
        }
    }

    /// Outlasts outages and spent budgets of any length, and says so.
    async fn wait_for_page<T: Item>(&self, after: Checkpoint) -> Result<Page<T>, Failure> {
        let mut failures = 0_u32;
        loop {
            let request = self.request(Some(MAX_PAGE_SIZE), Some(after));
            let failure =
                match self.remote.call_once(request.query(&[("wait", WAIT_SECONDS)])).await {
                    Ok(page) => return Ok(page),
                    Err(failure) => failure,
                };
            let outage = failure.is_bad_gateway().then_some(Duration::ZERO);
            let Some(delay) = failure.delay().or(outage) else { return Err(failure) };
            if !delay.is_zero() {
                note(format_args!("waiting: {failure}"));
            } else if failures == 0 {
                note(format_args!("The board is out of reach; trying again from #{after}."));
            }
            failures = failures.saturating_add(1);
            sleep(delay.saturating_add(backoff(failures))).await;
        }
    }

    fn request(&self, limit: Option<Limit>, after: Option<Checkpoint>) -> RequestBuilder {
        let request = self.remote.get(self.path).query(self.filters);
        request.query(&[("limit", limit)]).query(&[("after_id", after)])
    }
}

fn note_restore(Restore { restored_at, last_kept_id, .. }: &Restore) {
    note(format_args!(
        "The board was restored from a backup at {restored_at}. What it had above #{last_kept_id} \
         until then is gone."
    ));
}

fn check_checkpoint(meta: &PageMeta) -> Result<()> {
    if meta.checkpoint_ahead == Some(true) {
        bail!("--after is above every id that this board has issued, as after a restore; lower it");
    }
    Ok(())
}
