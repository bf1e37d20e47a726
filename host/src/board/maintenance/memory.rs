//! The job that compresses long posts in memory, and gives memory back after deletions.

use std::sync::Arc;

use anyhow::Result;
use smol_str::SmolStr;
use tokio::task::spawn_blocking;

use crate::{
    board::{
        Board,
        view::{NewFilter, Posts},
    },
    index::Compressed,
};

impl Board {
    pub(super) async fn shrink_view(self: &Arc<Self>) -> Result<()> {
        let epoch = self.view().board.epoch.clone();
        loop {
            let Some(ids) = self.view().posts.next_batch() else { break };
            let board = self.clone();
            let batch = spawn_blocking(move || board.compress_posts(ids)).await?;
            if !self.replace_in_view(&epoch, |posts| posts.put_compressed(batch)).await {
                return Ok(());
            }
        }
        if self.view().posts.is_filter_stale() {
            let board = self.clone();
            if let Some(filter) = spawn_blocking(move || board.build_filter()).await? {
                self.replace_in_view(&epoch, |posts| posts.put_filter(filter)).await;
            }
        }
        Ok(())
    }

    fn compress_posts(&self, ids: Vec<u32>) -> Vec<(u32, Compressed)> {
        let (mut ids, mut copies) = (ids.into_iter(), Vec::new());
        while ids.len() > 0 {
            copies.extend(self.view().posts.copy_json(&mut ids));
        }
        Compressed::batch(&copies)
    }

    /// `None` if the board began to close.
    fn build_filter(&self) -> Option<NewFilter> {
        let mut filter = NewFilter::default();
        while !self.closing.is_cancelled() {
            let texts = self.view().posts.texts_after(&filter);
            if texts.is_empty() {
                return Some(filter);
            }
            filter.add(texts);
        }
        None
    }

    /// Does nothing, and returns false, if a restore has since put other texts under the same ids.
    async fn replace_in_view<Old: Send + 'static>(
        &self,
        epoch: &SmolStr,
        replace: impl FnOnce(&mut Posts) -> Old,
    ) -> bool {
        let _lock = self.committer.lock().await;
        let mut view = self.view.write();
        let is_same = view.board.epoch == *epoch;
        let old = is_same.then(|| replace(&mut view.posts));
        drop(view);
        spawn_blocking(|| drop(old));
        is_same
    }
}
