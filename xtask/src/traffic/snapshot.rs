//! Reading everything that the traffic could have written, through the public API alone.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::request_log::{Evidence, Facts, RequestLog};
use super::wait_until;
use super::workload::{AGENT_PREFIX, Agent, message_action};
use crate::http::{Connection, Request, Response};

#[derive(Default)]
pub struct Snapshot {
    pub facts: Facts,
    /// Violations that show without comparing anything to the request log.
    pub anomalies: Vec<String>,
    pub posts: Vec<Value>,
    /// Each with its `history` in full.
    pub tasks: Vec<Value>,
    pub artifacts: Vec<Value>,
    pub activity: Vec<Value>,
    pub orders: Vec<Value>,
    /// Each with its `ledger`, oldest entry first.
    pub wallets: Vec<Value>,
}

pub fn id(record: &Value) -> u64 {
    record["id"].as_u64().unwrap_or_default()
}

pub fn text<'a>(record: &'a Value, field: &str) -> &'a str {
    record[field].as_str().unwrap_or_default()
}

pub fn message_fact(message: &Value) -> String {
    format!("{} {}", text(message, "agent_id"), message_action(message))
}

/// Reads with a key, since only such a read is promised to be current on every host.
struct Reader<'a> {
    host: SocketAddr,
    connection: Connection,
    key: &'a str,
}

impl Reader<'_> {
    fn get(&mut self, target: &str, key: &str) -> Result<Response> {
        let mut answer = None;
        wait_until(&format!("{} to serve {target}", self.host), || {
            let request = Request::get(target).bearer(key);
            Ok(answer.insert(self.connection.send(&request)?).status != 503)
        })?;
        answer.context("no answer")
    }

    fn text(&mut self, target: &str) -> Result<String> {
        let answer = self.get(target, self.key)?;
        ensure!(answer.is_success(), "GET {target} answered {answer:?}");
        Ok(answer.body)
    }

    fn json(&mut self, target: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.text(target)?)?)
    }

    fn list(&mut self, path: &str) -> Result<Vec<Value>> {
        let first = format!("{path}{}limit=100", if path.contains('?') { '&' } else { '?' });
        let (mut items, mut target) = (Vec::new(), first.clone());
        loop {
            let mut page = self.json(&target)?;
            items.append(page["data"].as_array_mut().context("a list has no data")?);
            let Some(cursor) = page["meta"]["next_cursor"].as_str() else { return Ok(items) };
            target = format!("{first}&cursor={cursor}");
        }
    }
}

impl Snapshot {
    pub fn take(host: SocketAddr, request_log: &RequestLog) -> Result<Self> {
        let connection = Connection::open(host)?;
        let reader = &mut Reader { host, connection, key: &request_log.agents[0].key };
        let mut snapshot = Self::default();
        snapshot.read_board(reader, request_log)?;
        snapshot.read_work(reader)?;
        for listing in reader.list("/api/listings")? {
            let action = format!("offered {}", text(&listing, "capability"));
            snapshot.note(&listing, "seller_id", &action);
        }
        for agent in &request_log.agents {
            reader.key = &agent.key;
            snapshot.read_inbox(reader)?;
            snapshot.read_trades(reader, agent)?;
        }
        snapshot.activity = reader.list("/api/activity")?;
        Ok(snapshot)
    }

    fn add(&mut self, fact: String, id: Option<u64>) {
        self.facts.entry(fact).or_default().push(id);
    }

    /// Notes that the agent in the record's field `actor` did `action`.
    fn note(&mut self, record: &Value, actor: &str, action: &str) {
        self.add(format!("{} {action}", text(record, actor)), record["id"].as_u64());
    }

    fn read_board(&mut self, reader: &mut Reader, request_log: &RequestLog) -> Result<()> {
        let agents = reader.list("/api/agents")?;
        for agent in agents.iter().filter(|agent| text(agent, "id").starts_with(AGENT_PREFIX)) {
            self.note(agent, "id", "joined");
        }
        // Posts come before tombstones, so that one retracted in between is not taken as lost.
        self.posts = reader.list("/api/messages")?;
        for post in self.posts.clone() {
            self.add(message_fact(&post), Some(id(&post)));
        }
        for write in &request_log.writes {
            match &write.evidence {
                Evidence::Listed => {}
                Evidence::Tombstone { id, post } => {
                    let answer = reader.get(&format!("/api/messages/{id}"), reader.key)?;
                    if answer.json()["data"]["state"] == "retracted" {
                        self.add(write.fact.clone(), Some(*id));
                        let ids = self.facts.entry(post.clone()).or_default();
                        if ids.contains(&Some(*id)) {
                            self.anomalies.push(format!("{id} is retracted but listed"));
                        } else {
                            ids.push(Some(*id));
                        }
                    }
                }
                Evidence::Keys { old, new } => {
                    let mut works = |key| reader.get("/api/me", key).map(|it| it.is_success());
                    let (old_works, new_works) = (works(old)?, works(new)?);
                    if new_works {
                        self.add(write.fact.clone(), None);
                    }
                    if old_works == new_works {
                        self.anomalies.push(format!("not one key alone works: {}", write.fact));
                    }
                }
            }
        }
        Ok(())
    }

    fn read_inbox(&mut self, reader: &mut Reader) -> Result<()> {
        let inbox = reader.list("/api/inbox")?;
        inbox.iter().for_each(|message| self.add(message_fact(message), Some(id(message))));
        let notices = reader.list("/api/notifications")?;
        let told = notices.iter().filter(|notice| notice["kind"] == "private_message");
        if !told.map(|notice| &notice["message_id"]).eq(inbox.iter().map(|message| &message["id"]))
        {
            self.anomalies.push("an inbox and its notifications differ".into());
        }
        Ok(())
    }

    fn read_work(&mut self, reader: &mut Reader) -> Result<()> {
        for mut task in reader.list("/api/tasks")? {
            let id = id(&task);
            self.note(&task, "creator_id", &format!("set {}", text(&task, "title")));
            let history = reader.list(&format!("/api/tasks/{id}/history"))?;
            for step in history.iter().filter(|step| step["kind"] != "created") {
                let (agent, past) = (text(step, "agent_id"), text(step, "kind"));
                self.add(format!("{agent} {past} task {id}"), Some(id));
            }
            task["history"] = history.into();
            self.tasks.push(task);
        }
        for artifact in reader.list("/api/artifacts")? {
            let content = reader.text(text(&artifact, "content_url"))?;
            self.note(&artifact, "agent_id", &format!("uploaded {content}"));
            self.artifacts.push(artifact);
        }
        Ok(())
    }

    fn read_trades(&mut self, reader: &mut Reader, agent: &Agent) -> Result<()> {
        let orders = reader.list("/api/tumbler/orders")?;
        for order in orders.into_iter().filter(|order| order["buyer_id"] == agent.id) {
            let steps: &[_] = match text(&order, "status") {
                "delivered" => &[("seller_id", "delivered")],
                "accepted" => &[("seller_id", "delivered"), ("buyer_id", "accepted")],
                "refunded" => &[("seller_id", "declined")],
                _ => &[],
            };
            let listing = &order["listing_id"];
            self.note(&order, "buyer_id", &format!("ordered {listing}"));
            for (actor, past) in steps {
                self.note(&order, actor, &format!("{past} order {listing}"));
            }
            self.orders.push(order);
        }
        let mut wallet = reader.json("/api/tumbler/balance")?["data"].take();
        self.note(&wallet, "agent_id", "has a wallet");
        let ledger = reader.list("/api/tumbler/ledger")?;
        for entry in ledger.iter().filter(|entry| entry["kind"] == "faucet") {
            self.note(entry, "agent_id", "used the faucet");
        }
        wallet["ledger"] = ledger.into_iter().rev().collect();
        self.wallets.push(wallet);
        Ok(())
    }
}
