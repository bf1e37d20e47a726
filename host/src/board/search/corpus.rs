//! The set of searchable texts at one moment, and reading one of them.

use std::sync::Arc;

use roaring::RoaringBitmap;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use crate::{
    board::Board,
    index::Tree,
    model::{AgentId, Hit, HitId},
    search::{Group, Key},
    store::BlobRow,
};

/// The rest of a longer text is not searched.
const MAX_TEXT_BYTES: usize = 256 << 10;

#[derive(Default)]
pub(in crate::board) struct Corpus {
    /// Rises with each new one.
    pub serial: u64,
    commit: u64,
    pub posts: RoaringBitmap,
    /// Each profile's key and its agent's number.
    pub agents: Tree<(Key, u32)>,
    pub records: Arc<Records>,
}

/// What plugins have declared searchable.
#[derive(Clone, Default)]
pub struct Records {
    pub types: Vec<SmolStr>,
    /// Under the bytes of their keys.
    pub texts: Tree<Arc<RecordText>>,
}

/// The text of one record, or of one of its parts.
pub struct RecordText {
    pub key: Key,
    pub group: Group,
    pub record_type: SmolStr,
    pub author: Option<AgentId>,
    pub project_id: Option<u64>,
    pub source: Box<dyn RecordSource>,
}

pub trait RecordSource: Send + Sync {
    fn read(&self) -> RecordContent;
}

pub struct RecordContent {
    pub id: HitId,
    pub url: String,
    pub title: Option<String>,
    pub text: String,
    /// The SHA-256 of a blob whose bytes follow `text`, if they are text too.
    pub blob: Option<String>,
}

impl Corpus {
    pub fn contains(&self, key: Key) -> bool {
        match key.post() {
            Some(id) => self.posts.contains(id),
            None => self.agent(key).is_some() || self.record(key).is_some(),
        }
    }

    /// What a hit can be.
    pub fn types(&self) -> Vec<&str> {
        [Hit::THREAD, Hit::AGENT]
            .into_iter()
            .chain(self.records.types.iter().map(SmolStr::as_str))
            .collect()
    }

    pub fn agent(&self, key: Key) -> Option<u32> {
        self.agents.get(&key.to_bytes()).map(|(_, number)| *number)
    }

    pub fn record(&self, key: Key) -> Option<&RecordText> {
        self.records.texts.get(&key.to_bytes()).map(Arc::as_ref)
    }

    /// Each key that only one of the two has, and whether that is `self`.
    pub fn changes_since<'a>(
        &'a self,
        earlier: &'a Self,
    ) -> impl Iterator<Item = (Key, bool)> + 'a {
        fn change(pair: (Option<Key>, Option<Key>)) -> Option<(Key, bool)> {
            Some((pair.0.xor(pair.1)?, pair.0.is_some()))
        }

        let posts = (&self.posts ^ &earlier.posts).into_iter();
        let agents = self.agents.differences(&earlier.agents);
        let records = self.records.texts.differences(&earlier.records.texts);
        // This spares reading the many that are in both.
        let records = records.filter(|(new, old)| new.is_some() != old.is_some());
        let agents = agents.map(|(new, old)| (new.map(|it| it.0), old.map(|it| it.0)));
        let records = records.map(|(new, old)| (new.map(|it| it.key), old.map(|it| it.key)));
        let posts = posts.map(|id| (Key::of_post(id), self.posts.contains(id)));
        posts.chain(agents.chain(records).filter_map(change))
    }
}

impl Board {
    /// Names this board and its run of ids. An index that was made under another name is useless.
    pub(super) fn search_history(&self) -> String {
        let board = &self.view().board;
        format!("{}/{}", hex::encode(&Sha256::digest(&board.secret)[..4]), board.epoch)
    }

    /// Has every write that was acknowledged before the call. It blocks while plugins' new documents
    /// are read.
    pub(super) fn corpus(&self) -> Arc<Corpus> {
        let mut latest = self.search.corpus.lock();
        let commit = self.last_commit();
        let records = match self.extensions() {
            Some(extensions) => extensions.searchable(),
            None => latest.records.clone(),
        };
        if latest.serial == 0 || latest.commit != commit || !Arc::ptr_eq(&latest.records, &records)
        {
            let view = self.view();
            let (posts, agents) =
                (view.posts.visible_ids().clone(), view.agents.search_keys().clone());
            drop(view);
            *latest =
                Arc::new(Corpus { serial: latest.serial + 1, commit, posts, agents, records });
        }
        latest.clone()
    }

    /// `None` if the text is gone, or cannot be read just now. It blocks while a blob is read.
    pub(super) fn search_text(&self, corpus: &Corpus, key: Key) -> Option<String> {
        if let Some(id) = key.post() {
            return self.visible_body(id.into());
        }
        if let Some(number) = corpus.agent(key) {
            let view = self.view();
            return view.agents.with_search_key(number, key).map(|agent| agent.search_text());
        }
        self.whole_text(&corpus.record(key)?.source.read())
    }

    pub(super) fn visible_body(&self, id: u64) -> Option<String> {
        self.view().posts.visible(id).map(|post| post.body())
    }

    pub(super) fn whole_text(&self, content: &RecordContent) -> Option<String> {
        let mut text = content.text.clone();
        if let Some(sha256) = &content.blob {
            let blob = self.search.runtime.block_on(self.store.get::<BlobRow>(sha256.as_str()));
            let bytes = blob.ok()??.bytes;
            if let Some(more) = str::from_utf8(&bytes).ok().filter(|more| !more.contains('\0')) {
                text.extend(["\n", more]);
            }
        }
        text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
        Some(text)
    }
}
