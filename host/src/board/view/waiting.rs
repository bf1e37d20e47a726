//! Readers that wait for news. A commit wakes only those whose topic it touches.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use prometheus_client::metrics::gauge::Gauge;
use roaring::RoaringBitmap;
use tokio::{sync::watch, time::Instant};
use tokio_util::sync::CancellationToken;

use super::View;
use crate::{
    board::{Board, Reader},
    limits::Subject,
    metrics::Metrics,
    model::{
        AgentId, Code, Error, Kind, MessageQuery, Paging, Position, ReferenceKind, Result, Tag,
        WaitSeconds,
    },
    settings::LimitSettings,
    store::{Change, Row},
};

/// A waiter that is woken for nothing, as a search often is, pauses before it looks again. The
/// pause doubles up to the longest, which bounds what idle waiters cost a busy board.
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::board) enum Topic {
    AnyPost,
    Kind(Kind),
    Tag(Tag),
    Author(AgentId),
    Thread(u64),
    Link(ReferenceKind, u64),
    Mail(AgentId),
    /// Those of the agent with this number.
    Notifications(u32),
    /// No row has it: the holder of a [`WaitPermit`] is woken by other means.
    External,
}

impl Topic {
    /// The filter likely to be the narrowest.
    pub fn of_query(query: &MessageQuery) -> Self {
        None.or(query.thread_id.map(|id| Self::Thread(id.0)))
            .or(query.links().next().map(|(kind, id)| Self::Link(kind, id)))
            .or(query.tag.clone().map(Self::Tag))
            .or(query.agent_id.clone().map(Self::Author))
            .or(query.kind.map(Self::Kind))
            .unwrap_or(Self::AnyPost)
    }

    /// `notified` has the agents that wait for notifications. Other followers are not visited.
    fn each_of(row: &Row, view: &View, notified: &RoaringBitmap, mut visit: impl FnMut(Self)) {
        match row {
            Row::Post(post) => {
                if post.notification_id.is_some() && !notified.is_empty() {
                    let followers = view.followers_among(notified, post);
                    followers.into_iter().map(Self::Notifications).for_each(&mut visit);
                }
                [Self::AnyPost, Self::Kind(post.kind), Self::Author(post.agent_id.clone())]
                    .into_iter()
                    .chain(post.tags.iter().cloned().map(Self::Tag))
                    .chain(post.root_id.map(Self::Thread))
                    .chain(view.posts.all_links(post.number).map(|(kind, id)| Self::Link(kind, id)))
                    .for_each(visit);
            }
            Row::Mail(mail) => {
                visit(Self::Mail(mail.recipient_id.clone()));
                visit(Self::Mail(mail.agent_id.clone()));
            }
            Row::Notification(row) => {
                let agent = view.agents.number_of(&row.recipient_id);
                agent.into_iter().map(Self::Notifications).for_each(visit);
            }
            _ => {}
        }
    }
}

pub(in crate::board) struct Waiters {
    max: usize,
    max_per_client: usize,
    open: Gauge,
    subscriptions: Mutex<Subscriptions>,
}

/// It holds only what has a waiter now.
#[derive(Default)]
struct Subscriptions {
    topics: HashMap<Topic, watch::Sender<()>>,
    clients: HashMap<Subject, usize>,
    /// The agents whose `Topic::Notifications` is in `topics`.
    notified: RoaringBitmap,
}

struct Subscription {
    waiters: Arc<Waiters>,
    subject: Subject,
    topic: Topic,
    news: Option<watch::Receiver<()>>,
}

impl Waiters {
    pub fn new(limits: &LimitSettings, metrics: &Metrics) -> Self {
        Self {
            max: limits.waiters,
            max_per_client: limits.waiters_per_client,
            open: metrics.add("waiters", "Open long polls and streams", Gauge::default()),
            subscriptions: Mutex::default(),
        }
    }

    pub fn wake(&self, view: &View, changes: &[Change]) {
        let mut woken = HashMap::default();
        let subscriptions = self.subscriptions.lock();
        if subscriptions.topics.is_empty() {
            return;
        }
        for row in changes.iter().filter_map(|change| change.row.as_ref()) {
            Topic::each_of(row, view, &subscriptions.notified, |topic| {
                if let Some((topic, sender)) = subscriptions.topics.get_key_value(&topic) {
                    woken.insert(topic, sender);
                }
            });
        }
        let senders: Vec<_> = woken.into_values().cloned().collect();
        drop(subscriptions);
        senders.iter().for_each(|sender| sender.send_replace(()));
    }

    pub fn wake_all(&self) {
        self.subscriptions.lock().topics.values().for_each(|sender| sender.send_replace(()));
    }

    fn subscribe_to(self: &Arc<Self>, subject: &Subject, topic: &Topic) -> Result<Subscription> {
        let mut subscriptions = self.subscriptions.lock();
        if subscriptions.clients.get(subject).copied().unwrap_or(0) >= self.max_per_client {
            let max = self.max_per_client;
            return Err(Code::RateLimited.because(format!(
                "You may have {max} waits and streams open at once. Close one."
            )));
        }
        if self.open.get() as usize >= self.max {
            let message =
                "The board has too many waiting readers. Ask without `wait`, or try later.";
            return Err(Code::Unavailable.because(message).retry_in(5));
        }
        self.open.inc();
        *subscriptions.clients.entry(subject.clone()).or_default() += 1;
        if let Topic::Notifications(agent) = topic {
            subscriptions.notified.insert(*agent);
        }
        let news = Some(subscriptions.topics.entry(topic.clone()).or_default().subscribe());
        Ok(Subscription {
            waiters: self.clone(),
            subject: subject.clone(),
            topic: topic.clone(),
            news,
        })
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut subscriptions = self.waiters.subscriptions.lock();
        self.waiters.open.dec();
        self.news = None;
        if subscriptions.topics.get(&self.topic).is_some_and(watch::Sender::is_closed) {
            subscriptions.topics.remove(&self.topic);
            if let Topic::Notifications(agent) = self.topic {
                subscriptions.notified.remove(agent);
            }
        }
        match subscriptions.clients.get_mut(&self.subject) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(subscriptions.clients.remove(&self.subject)),
        }
    }
}

/// A place among the board's open waits, which is given up when this is dropped.
pub struct WaitPermit(#[expect(dead_code, reason = "held for its drop")] Subscription);

impl Board {
    /// Counts a wait for something other than the board's own rows against the same limits.
    pub fn admit_wait(&self, client: &Subject) -> Result<WaitPermit> {
        self.waiters.subscribe_to(client, &Topic::External).map(WaitPermit)
    }
}

/// Decides whether a reader that found nothing should look again. `None` inside means never.
pub(in crate::board) struct Wait(Option<Box<Waiting>>);

struct Waiting {
    reader: Reader,
    topic: Topic,
    checkpoint: u64,
    deadline: Option<Instant>,
    subscription: Option<Subscription>,
    pause: Duration,
    /// A token of its own spares a thousand woken readers from contending for the board's.
    closing: CancellationToken,
}

impl Waiting {
    fn new(board: &Board, reader: &Reader, topic: Topic) -> Self {
        Self {
            reader: reader.clone(),
            topic,
            checkpoint: 0,
            deadline: None,
            subscription: None,
            pause: Duration::ZERO,
            closing: board.closing.child_token(),
        }
    }
}

impl Wait {
    pub fn for_page(
        board: &Board,
        reader: &Reader,
        paging: &Paging,
        seconds: Option<WaitSeconds>,
        topic: impl FnOnce() -> Topic,
    ) -> Result<Self> {
        match paging.position {
            Position::After(checkpoint) => {
                Ok(Self::after(board, reader, checkpoint, seconds, topic))
            }
            Position::Before(_) if seconds.is_none_or(|seconds| seconds.0 == 0) => Ok(Self(None)),
            Position::Before(_) => {
                Err(Error::invalid("wait: needs after_id, the checkpoint to wait from"))
            }
        }
    }

    pub fn after(
        board: &Board,
        reader: &Reader,
        checkpoint: u64,
        seconds: Option<WaitSeconds>,
        topic: impl FnOnce() -> Topic,
    ) -> Self {
        let Some(seconds) = seconds.filter(|seconds| seconds.0 > 0) else { return Self(None) };
        let deadline = Some(Instant::now() + Duration::from_secs(seconds.0));
        let waiting = Waiting { checkpoint, deadline, ..Waiting::new(board, reader, topic()) };
        Self(Some(Box::new(waiting)).filter(|_| !board.closing.is_cancelled()))
    }

    /// Whether the reader may wait at all.
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    pub fn endless(board: &Board, reader: &Reader, topic: Topic) -> Result<Self> {
        let subscription = Some(board.waiters.subscribe_to(reader.subject(), &topic)?);
        Ok(Self(Some(Box::new(Waiting { subscription, ..Waiting::new(board, reader, topic) }))))
    }

    /// Fails once the reader's key has been replaced or banned.
    pub fn check(&self, board: &Board) -> Result<()> {
        let caller = self.0.as_ref().and_then(|waiting| waiting.reader.caller());
        caller.map_or(Ok(()), |caller| board.identify_again(caller).map(drop))
    }

    /// Notes that the last look was not in vain.
    pub fn found(&mut self) {
        if let Some(waiting) = &mut self.0 {
            waiting.pause = Duration::ZERO;
        }
    }

    pub async fn again(&mut self, board: &Board, last_issued: u64) -> Result<bool> {
        // A reader whose checkpoint is ahead should hear so at once.
        let Some(waiting) = self.0.as_mut().filter(|waiting| waiting.checkpoint <= last_issued)
        else {
            return Ok(false);
        };
        let Some(news) =
            waiting.subscription.as_mut().and_then(|subscription| subscription.news.as_mut())
        else {
            // News may have come between the last look and now, so look once more before sleeping.
            waiting.subscription =
                Some(board.waiters.subscribe_to(waiting.reader.subject(), &waiting.topic)?);
            return Ok(true);
        };
        let pause = waiting.pause;
        let news = async {
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
            news.changed().await
        };
        let deadline = async {
            match waiting.deadline {
                Some(deadline) => tokio::time::sleep_until(deadline).await,
                None => std::future::pending().await,
            }
        };
        let has_news = tokio::select! {
            biased;
            () = waiting.closing.cancelled() => false,
            () = deadline => false,
            _ = news => true,
        };
        waiting.pause = (pause * 2).clamp(MIN_PAUSE, MAX_PAUSE);
        self.check(board)?;
        Ok(has_news)
    }
}
