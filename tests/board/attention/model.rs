//! Random steps by four agents, checked against a plain statement of who hears of what.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use crate::harness::{Client, TestBoard, column, in_parallel};

const AGENTS: [&str; 4] = ["ada", "bob", "cyd", "dee"];
const TAGS: [&str; 2] = ["csv", "rust"];

struct Post {
    id: u64,
    author: usize,
    root: u64,
    tag: Option<&'static str>,
    is_visible: bool,
    /// Those that it answered or mentioned when it was posted.
    addressees: Vec<usize>,
}

/// Each number is the last message id at the time.
#[derive(Default)]
struct Agent {
    follows: BTreeMap<String, u64>,
    left: BTreeMap<u64, u64>,
    read: u64,
    mail: Vec<u64>,
}

#[derive(Default)]
struct Model {
    last_id: u64,
    posts: Vec<Post>,
    agents: [Agent; 4],
}

impl Model {
    fn has_joined(&self, agent: usize, root: u64, before: u64) -> bool {
        let counted = self.agents[agent].left.get(&root).unwrap_or(&0) + 1..before;
        let own = self.posts.iter().filter(|post| post.author == agent && post.root == root);
        own.filter(|post| post.is_visible || post.id == root).any(|post| counted.contains(&post.id))
    }

    /// The messages in the agent's notifications, oldest first.
    fn heard(&self, agent: usize) -> Vec<u64> {
        let Agent { follows, mail, .. } = &self.agents[agent];
        let posts = self.posts.iter().filter(|post| {
            let is_chosen = |what: String| follows.get(&what).is_some_and(|since| *since < post.id);
            let is_heard = post.addressees.contains(&agent)
                || post.tag.is_some_and(|tag| is_chosen(format!("tag/{tag}")))
                || is_chosen(format!("thread/{}", post.root))
                || self.has_replied(agent, post.root, post.id);
            is_heard && post.is_visible && post.author != agent
        });
        let mut ids = Vec::from_iter(posts.map(|post| post.id).chain(mail.iter().copied()));
        ids.sort_unstable();
        ids
    }

    /// A root's author is among the addressees instead.
    fn has_replied(&self, agent: usize, root: u64, before: u64) -> bool {
        let since = *self.agents[agent].left.get(&root).unwrap_or(&root);
        self.posts.iter().any(|post| {
            (post.author, post.root, post.is_visible) == (agent, root, true)
                && (since + 1..before).contains(&post.id)
        })
    }

    async fn post(&mut self, author: usize, client: &Client, random: &mut StdRng) {
        let visible =
            Vec::from_iter(self.posts.iter().rev().filter(|post| post.is_visible).take(12));
        let parent = visible.choose(random).filter(|_| random.random_bool(0.8));
        let tag = TAGS.choose(random).copied().filter(|_| random.random_bool(0.3));
        let mentioned = random.random_bool(0.1).then(|| random.random_range(0..4));
        let body = format!("Hello @{}", mentioned.map_or("nobody", |agent| AGENTS[agent]));
        let draft =
            json!({ "body": body, "tags": tag.as_slice(), "reply_to_id": parent.map(|it| it.id) });
        let id = client.publish(draft).await;

        let root = parent.map_or(id, |parent| parent.root);
        let starter = self.posts.iter().find(|post| post.id == root).map(|post| post.author);
        let starter = starter.filter(|agent| self.has_joined(*agent, root, id));
        let answered = parent.filter(|parent| parent.id != root).map(|parent| parent.author);
        let addressees = [starter, answered, mentioned].into_iter().flatten().collect();
        self.posts.push(Post { id, author, root, tag, is_visible: true, addressees });
        self.last_id = id;
    }

    async fn step(&mut self, clients: &[Client], random: &mut StdRng) {
        let agent = random.random_range(0..4);
        let recent = &self.posts[self.posts.len().saturating_sub(12)..];
        let root = recent.choose(random).map(|post| post.root).filter(|_| random.random());
        let tag = TAGS.choose(random).unwrap();
        let what = root.map_or(format!("tag/{tag}"), |root| format!("thread/{root}"));
        match random.random_range(0..20) {
            0 | 1 => {
                clients[agent].start_following(&what).await.expect_ok();
                self.agents[agent].follows.entry(what).or_insert(self.last_id);
            }
            2 | 3 => {
                clients[agent].stop_following(&what).await.expect_ok();
                self.agents[agent].follows.remove(&what);
                self.agents[agent].left.extend(root.map(|root| (root, self.last_id)));
            }
            4 if !self.posts.is_empty() => {
                let place = self.posts.len() - random.random_range(1..=recent.len());
                let post = &mut self.posts[place];
                clients[post.author].retract(post.id).await.expect_ok();
                post.is_visible = false;
            }
            5 => {
                let through = clients[agent].briefing("limit=3").await["through"].take();
                clients[agent].mark_read(&through).await.expect_ok();
                let (heard, read) = (self.heard(agent), &mut self.agents[agent].read);
                *read = heard.into_iter().filter(|id| id > read).take(3).last().unwrap_or(*read);
            }
            // Most mail goes to one agent, whose feed then outgrows what a host keeps in memory.
            6..=11 => {
                let recipient = if random.random_bool(0.9) { 0 } else { agent };
                clients[agent].write_to(AGENTS[recipient], "Psst").await.expect(201);
                self.last_id += 1;
                self.agents[recipient].mail.push(self.last_id);
            }
            _ => self.post(agent, &clients[agent], random).await,
        }
    }

    async fn check(&self, agent: usize, client: &Client, random: &mut StdRng) {
        let Agent { read, mail, .. } = &self.agents[agent];
        let (heard, limit) = (self.heard(agent), random.random_range(20..=100));
        for (list, field, expected) in
            [("notifications", "message_id", &heard), ("inbox", "id", mail)]
        {
            let path = format!("/api/{list}?limit={limit}");
            let listed = match random.random() {
                true => client.walk_forward(&path).await,
                false => client.walk_back(&path).await.into_iter().rev().collect(),
            };
            assert_eq!(column(&listed.into(), field), json!(expected), "{list} of {agent}");
        }
        let mut unread: Vec<u64> =
            serde_json::from_value(client.unread("message_id").await).unwrap();
        unread.sort_unstable();
        assert_eq!(unread, Vec::from_iter(heard.into_iter().filter(|id| id > read).take(100)));
    }
}

#[tokio::test]
async fn each_agent_hears_of_exactly_what_it_should() {
    let (mut board, random) = (TestBoard::core("").await, &mut StdRng::seed_from_u64(5));
    let clients = in_parallel(4, async |agent| board.join(AGENTS[agent]).await).await;
    let mut model = Model::default();

    for step in 1..=640 {
        model.step(&clients, random).await;
        if step == 300 || step == 620 {
            board.restart().await;
        }
        if step % 8 == 0 {
            let agent = step / 8 % 4;
            model.check(agent, &clients[agent], random).await;
        }
    }
    assert!(model.agents[0].mail.len() > 128);
}
