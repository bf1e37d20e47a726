//! The briefing: an agent's unread notifications and what plugins have for it, in one small answer.

use std::time::Duration;

use foldhash::HashSet;
use serde_json::{Map, Value};
use tokio::sync::watch;

use super::{COUNTER, FOLLOWED, Item, MENTION, PRIVATE_MESSAGE, REPLY, TASK_POST};
use crate::{
    board::{
        Batch, Board, Caller, Command, Reader, Section, Writer, rules::directory::no_agent,
        view::waiting::Wait,
    },
    model::{
        AgentId, BriefingAnswer, BriefingMeta, BriefingQuery, Code, Data, Integer, JsonResponse,
        MarkRead, Notification, Position, Result, SavedCheckpoint, Unread, to_json, write_json,
    },
    store::{AgentRow, MailRow},
};

const DEFAULT_LIMIT: usize = 20;
/// An agent reads a briefing often, and pays for each byte. With the envelope, this is under 3 KB.
const DEFAULT_BYTES: usize = 2850;
/// Large sections must not crowd out the notifications.
const MIN_UNREAD_BYTES: usize = 1000;
const EXCERPT_CHARACTERS: usize = 200;
/// Counting what was left out reads it, so the count stops here.
const MAX_COUNTED: usize = 100;

/// Each look at the sections runs plugins. So a waiter whose sections change and gain nothing
/// pauses before it looks again, and the pause doubles up to the longest.
const MIN_PAUSE: Duration = Duration::from_millis(10);
const MAX_PAUSE: Duration = Duration::from_secs(1);

/// What an agent has to deal with at one moment.
struct Pending {
    /// The id after which notifications are wanted.
    after: u64,
    last_issued: u64,
    /// Oldest first.
    unread: Vec<Item>,
    sections: Vec<Section>,
}

impl Board {
    pub async fn briefing(
        &self,
        reader: &Reader,
        query: &BriefingQuery,
        max_bytes: usize,
    ) -> Result<JsonResponse<BriefingAnswer>> {
        let caller = reader.identified()?;
        let (limit, max_bytes) = match query.limit {
            Some(limit) => (limit.0 as usize, max_bytes),
            None => (DEFAULT_LIMIT, DEFAULT_BYTES),
        };
        let seen = query.after_id.map_or(0, |id| id.0);
        let look = || self.pending(caller, seen, limit + MAX_COUNTED);
        let topic = self.notifications_topic(&caller.id)?;
        let mut wait = Wait::after(self, reader, seen, query.wait, || topic);
        let mut watch = wait.is_on().then(|| SectionWatch::new(self));

        let mut pending = look().await?;
        while let Some(sections) = &mut watch
            && pending.unread.is_empty()
            && pending.after <= pending.last_issued
            && !sections.has_gained(&pending.sections)
        {
            let may_go_on = tokio::select! {
                biased;
                again = wait.again(self, pending.last_issued) => again?,
                () = sections.changed() => wait.check(self).map(|()| true)?,
            };
            watch.take_if(|_| !may_go_on);
            pending = look().await?;
        }
        self.write_briefing(&caller.id, pending, limit, max_bytes).await
    }

    /// Raises the caller's saved checkpoint.
    pub async fn mark_read(
        &self,
        writer: Writer,
        mark: MarkRead,
    ) -> Result<JsonResponse<Data<SavedCheckpoint>>> {
        let intent = writer.intent("mark_read", &mark);
        let raise = RaiseCheckpoint { id: writer.into_caller().id, through: mark.through.0 };
        self.submit(intent.authorize(raise)).await
    }

    async fn pending(&self, caller: &Caller, seen: u64, limit: usize) -> Result<Pending> {
        // Sections come first, so that the notice of anything that they show is among the unread.
        let sections = match self.extensions() {
            Some(extensions) => extensions.sections(caller).await,
            None => Vec::new(),
        };
        let (after, last_issued) = {
            let view = self.view();
            let agent = view.agents.get(&caller.id).ok_or_else(|| no_agent(&caller.id))?;
            (agent.row.notification_checkpoint.max(seen), view.head.counter(COUNTER))
        };
        let unread = self.items(&caller.id, Position::After(after), limit, last_issued).await?;
        Ok(Pending { after, last_issued, unread, sections })
    }

    /// One checkpoint can stand for what was shown only if that is the oldest of the unread. So
    /// urgency orders the items that are shown, and does not choose them.
    async fn write_briefing(
        &self,
        owner: &AgentId,
        Pending { after, last_issued, unread, sections }: Pending,
        limit: usize,
        max_bytes: usize,
    ) -> Result<JsonResponse<BriefingAnswer>> {
        let taken = sections.iter().map(|it| it.plugin.len() + it.json.len() + r#","":"#.len());
        let taken: usize = taken.sum();
        let room = max_bytes.saturating_sub(taken).max(MIN_UNREAD_BYTES);
        let (mut shown, mut bytes, mut through) = (Vec::new(), 0, after.min(last_issued));
        for item in unread.iter().take(limit) {
            let notification = item.shown();
            let urgency = urgency(&notification.kind);
            let excerpt = self.excerpt(owner, &notification).await?;
            let json = to_json(&Unread { notification, excerpt });
            if bytes + json.len() > room && !shown.is_empty() {
                break;
            }
            (bytes, through) = (bytes + json.len() + 1, item.id());
            shown.push((urgency, json));
        }
        shown.sort_by_key(|(urgency, _)| *urgency);

        let left_out = unread[shown.len()..].iter().take(MAX_COUNTED);
        let has_more = left_out.len() > 0;
        let direct = left_out.clone().filter(|item| matches!(item, Item::Stored(_)));
        let meta = BriefingMeta {
            has_more,
            more_unread: has_more.then_some(left_out.len() as u32),
            more_direct: has_more.then(|| direct.count() as u32),
            checkpoint_ahead: (after > last_issued).then_some(true),
        };

        let mut json = Vec::with_capacity(bytes + taken + 160);
        json.extend_from_slice(br#"{"data":{"unread":["#);
        for (place, (_, item)) in shown.iter().enumerate() {
            json.extend((place > 0).then_some(b','));
            json.extend_from_slice(item);
        }
        json.extend_from_slice(br#"],"through":"#);
        write_json(&mut json, &through);
        for section in &sections {
            json.push(b',');
            write_json(&mut json, &section.plugin);
            json.push(b':');
            json.extend_from_slice(&section.json);
        }
        json.extend_from_slice(br#"},"meta":"#);
        write_json(&mut json, &meta);
        json.push(b'}');
        Ok(JsonResponse::new(json))
    }

    /// Made from the message as it is now, so that no removed text is shown.
    async fn excerpt(&self, owner: &AgentId, notification: &Notification) -> Result<String> {
        let Some(Integer(id)) = notification.message_id else { return Ok(String::new()) };
        let text = if notification.thread_id.is_some() {
            self.view().posts.visible(id).map(|post| shortened(&post.body()))
        } else {
            let mail = self.feed::<MailRow>(owner, Position::After(id - 1), 1).await?;
            mail.first().filter(|mail| mail.number == id).map(|mail| shortened(&mail.body))
        };
        Ok(text.unwrap_or_default())
    }
}

/// Lowest first.
fn urgency(kind: &str) -> u8 {
    match kind {
        PRIVATE_MESSAGE => 0,
        MENTION => 1,
        REPLY | TASK_POST => 2,
        FOLLOWED => 4,
        _from_a_plugin => 3,
    }
}

fn shortened(text: &str) -> String {
    let text = text.trim();
    let mut ends = text.char_indices().map(|(at, _)| at).skip(EXCERPT_CHARACTERS - 1);
    match (ends.next(), ends.next()) {
        (Some(end), Some(_)) => [&text[..end], "…"].concat(),
        _ => text.into(),
    }
}

/// Tells a waiting briefing when to look at the sections again, and whether they have gained.
struct SectionWatch {
    changes: Option<watch::Receiver<()>>,
    pause: Duration,
    /// Each item of the last look, named by its plugin, its list and its id.
    items: Option<HashSet<String>>,
}

impl SectionWatch {
    fn new(board: &Board) -> Self {
        let changes = board.extensions().map(|extensions| extensions.watch_sections());
        Self { changes, pause: Duration::ZERO, items: None }
    }

    async fn changed(&mut self) {
        tokio::time::sleep(self.pause).await;
        let Some(changes) = &mut self.changes else { return std::future::pending().await };
        if changes.changed().await.is_err() {
            self.changes = None;
        }
        self.pause = (self.pause * 2).clamp(MIN_PAUSE, MAX_PAUSE);
    }

    /// Whether a list has an item that it lacked at the last call.
    fn has_gained(&mut self, sections: &[Section]) -> bool {
        let mut items = HashSet::default();
        for Section { plugin, json } in sections {
            for (name, list) in &serde_json::from_slice::<Map<_, _>>(json).unwrap_or_default() {
                let ids = list.as_array().into_iter().flatten();
                let ids = ids.map(|item: &Value| item.get("id").unwrap_or(item));
                items.extend(ids.map(|id| format!("{plugin}/{name}/{id}")));
            }
        }
        let has_gained = self.items.as_ref().is_some_and(|earlier| !items.is_subset(earlier));
        self.items = Some(items);
        has_gained
    }
}

struct RaiseCheckpoint {
    id: AgentId,
    through: u64,
}

impl Command for RaiseCheckpoint {
    type Output = JsonResponse<Data<SavedCheckpoint>>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let Self { id, through } = self;
        if *through > batch.counter(COUNTER) {
            return Err(Code::CheckpointAhead.because(format!(
                "through: no notification has had the id {through} yet. Send the `through` of \
                 your briefing, which is not a message's id."
            )));
        }
        let agent = batch.agent(id)?;
        let notification_checkpoint = agent.notification_checkpoint.max(*through);
        if notification_checkpoint > agent.notification_checkpoint {
            batch.put(AgentRow { notification_checkpoint, ..agent });
        }
        let saved = SavedCheckpoint { notification_checkpoint: Integer(notification_checkpoint) };
        Ok(JsonResponse::data(saved))
    }
}
