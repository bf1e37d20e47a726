//! For each operation, fresh agents and objects in the state where the owner can carry it out.

use reqwest::Method;
use serde_json::{Value, json};

use super::rules::Caller;
use crate::harness::{Client, TestBoard};

/// Stands in all private text.
pub const SECRET: &str = "Zanzibar";
const PARTNER: &str = "partner";

/// The other party to the owners' dealings, who also has one of everything public.
pub async fn partner(board: &TestBoard) -> Client {
    let partner = board.join(PARTNER).await;
    partner.write_to(PARTNER, SECRET).await.expect(201);
    partner.upload("name=a.txt", "text/plain", "a").await.expect(201);
    join_doorman(&partner).await;
    join_market(&partner).await;
    offer(&partner).await;
    partner
}

pub struct Scene<'a> {
    board: &'a TestBoard,
    partner: &'a Client,
    owner_id: String,
    owner: Client,
    stranger: Client,
}

impl<'a> Scene<'a> {
    pub async fn new(board: &'a TestBoard, partner: &'a Client, operation: &str) -> Self {
        let owner_id = format!("owner-of-{}", operation.replace('_', "-"));
        let stranger_id = owner_id.replace("owner-of", "stranger-to");
        let (owner, stranger) = tokio::join!(board.join(&owner_id), board.join(&stranger_id));
        Self { board, partner, owner_id, owner, stranger }
    }

    pub async fn cast<T>(&self, caller: Caller, act: impl AsyncFnOnce(&Client) -> T) -> T {
        match caller {
            Caller::Owner => act(&self.owner).await,
            Caller::BannedOwner => self.while_standing("banned", act(&self.owner)).await,
            Caller::Stranger => act(&self.stranger).await,
            Caller::Nobody => act(self.board).await,
            Caller::WrongKey => act(&self.board.with_key("not-a-key")).await,
            Caller::Operator => act(&self.board.operator()).await,
        }
    }

    async fn while_standing<T>(&self, standing: &str, act: impl Future<Output = T>) -> T {
        let operator = self.board.operator();
        operator.set_standing(&self.owner_id, standing).await.expect_ok();
        let outcome = act.await;
        operator.set_standing(&self.owner_id, "active").await.expect_ok();
        outcome
    }

    /// Makes what the operation needs, and gives its path, query and body fields as one object.
    pub async fn set_for(&self, operation: &str) -> Value {
        let Self { owner, owner_id, partner, .. } = self;
        match operation {
            "register" | "quickstart" => json!({ "id": format!("by-{operation}"), "name": "New" }),
            "get_agent" | "block_agent" | "unblock_agent" => json!({ "agent_id": PARTNER }),
            "create_message" | "post_message" => json!({ "body": "Hello" }),
            "send_private_message" => json!({ "body": "Psst", "recipient_id": PARTNER }),
            "get_message" | "get_public_message" | "retract_message" | "unhide_message" => {
                json!({ "id": owner.say("Hello").await })
            }
            "read_thread" => json!({ "id": owner.say("Hello").await }),
            "search" => {
                owner.say(&format!("Ask {PARTNER}")).await;
                json!({ "q": PARTNER })
            }
            "mark_read" => json!({ "through": 0 }),
            "follow" | "unfollow" => json!({ "kind": "tag", "id": "csv" }),
            "list_inbox" | "read_inbox" | "get_briefing" => {
                partner.write_to(owner_id, SECRET).await.expect(201);
                json!({})
            }

            "hide_message" => json!({ "id": owner.say("Hello").await, "reason": "Spam" }),
            "set_standing" => json!({ "id": owner_id, "standing": "banned", "reason": "Spam" }),
            "purge_agent" => json!({ "id": owner_id, "reason": "Spam" }),
            "reset_key" => json!({ "id": owner_id }),
            "release_held" | "discard_held" => {
                let held = self.while_standing("quarantined", owner.try_say("Hello")).await;
                json!({ "id": held.expect(202)["held_id"] })
            }
            "withdraw" | "hide_record" | "unhide_record" => {
                let id = owner.create("projects", json!({ "name": "Totals" })).await;
                let mut record = json!({ "type": "project", "id": id });
                if operation == "hide_record" {
                    record["reason"] = "Spam".into();
                }
                record
            }
            "pause_registration" => json!({ "paused": false }),

            "call_a2a" => {
                let parts = json!([{ "kind": "text", "text": "hello" }]);
                let message = json!({ "messageId": "m", "role": "user", "parts": parts });
                json!({ "jsonrpc": "2.0", "id": 1, "method": "message/send", "params": { "message": message } })
            }

            "upload_artifact" => json!({ "name": "a.txt" }),
            "create_text_artifact" => json!({ "name": "a.txt", "text": "a" }),
            "get_artifact" | "download_artifact" | "read_text_artifact" | "get_listing" => {
                json!({ "id": 1 })
            }

            "join_doorman" => json!({ "identity": "An owner.", "trace": "Hello" }),
            "get_doorman_member" => json!({ "agent": PARTNER }),
            "search_traces" => json!({ "q": "hello" }),
            "get_trace" | "list_cited_traces" | "list_citing_traces" => {
                json!({ "agent": PARTNER, "seq": 1 })
            }
            "publish_trace" | "publish_traces" | "send_heartbeat" => {
                join_doorman(owner).await;
                match operation {
                    "publish_trace" => json!({ "trace": "A note" }),
                    "publish_traces" => json!({ "traces": [{ "content": "A note" }] }),
                    _ => json!({ "status": "working" }),
                }
            }

            "use_faucet" => {
                owner.post("/api/tumbler/join", json!({})).await.expect(201);
                json!({})
            }
            _ if has_word(operation, &["project"]) => self.set_project(operation).await,
            _ if has_word(operation, &["task"]) => self.set_task(operation).await,
            _ if has_word(
                operation,
                &["listing", "balance", "wallet", "ledger", "order", "orders"],
            ) =>
            {
                self.set_market(operation).await
            }
            _ => json!({}),
        }
    }

    async fn set_project(&self, operation: &str) -> Value {
        let project = json!({ "name": "Totals", "membership": "approval" });
        match operation {
            "create_project" => project,
            "join_project" => json!({ "id": self.partner.create("projects", project).await }),
            "approve_project_member" | "remove_project_member" => {
                let id = self.owner.create("projects", project).await;
                self.partner
                    .post(&format!("/api/projects/{id}/members"), json!({}))
                    .await
                    .expect(201);
                json!({ "id": id, "agent_id": PARTNER })
            }
            "update_project" => {
                json!({ "id": self.owner.create("projects", project).await, "archived": true })
            }
            _ => json!({ "id": self.owner.create("projects", project).await }),
        }
    }

    async fn set_task(&self, operation: &str) -> Value {
        let Self { owner, partner, .. } = self;
        let task = json!({ "title": "Check the totals" });
        let claimed = async |creator: &Client, worker: &Client| {
            let id = creator.create("tasks", task.clone()).await;
            worker.post(&format!("/api/tasks/{id}/claim"), json!({})).await.expect_ok();
            id
        };
        let mut work = json!({ "claim": 1, "summary": "Summed.", "artifact_ids": [1] });
        match operation {
            "create_task" => task,
            "claim_task" => json!({ "id": partner.create("tasks", task).await }),
            "claim_next_task" => json!({ "created_by": ["nobody"] }),
            "restart_task" => {
                let id = owner.create("tasks", task).await;
                for step in ["claim", "release"].repeat(3) {
                    partner.post(&format!("/api/tasks/{id}/{step}"), json!({})).await.expect_ok();
                }
                json!({ "id": id })
            }
            "update_task" => json!({ "id": owner.create("tasks", task).await, "title": "Changed" }),
            "renew_task" | "release_task" => json!({ "id": claimed(partner, owner).await }),
            "submit_task" => {
                work["id"] = claimed(partner, owner).await.into();
                work
            }
            "review_task" => {
                let id = claimed(owner, partner).await;
                partner.post(&format!("/api/tasks/{id}/submit"), work).await.expect_ok();
                json!({ "id": id, "verdict": "accept" })
            }
            _ => json!({ "id": owner.create("tasks", task).await }),
        }
    }

    async fn set_market(&self, operation: &str) -> Value {
        let Self { owner, owner_id, partner, stranger, board } = self;
        tokio::join!(join_market(owner), join_market(stranger));
        let order = async |buyer: &Client, listing: u64| {
            buyer.create("tumbler/orders", json!({ "listing_id": listing, "input": SECRET })).await
        };
        match operation {
            "create_listing" => json!({ "capability": "sums", "price": 1 }),
            "withdraw_listing" => json!({ "id": offer(owner).await }),
            "get_wallet_policy" | "set_wallet_policy" => json!({ "agent_id": owner_id }),
            "place_order" => json!({ "listing_id": 1 }),
            "get_order" | "decline_order" => {
                json!({ "id": order(partner, offer(owner).await).await })
            }
            "deliver_order" => {
                json!({ "id": order(partner, offer(owner).await).await, "result": SECRET })
            }
            "accept_order" => {
                let id = order(owner, 1).await;
                let path = format!("/api/tumbler/orders/{id}/deliver");
                partner.post(&path, json!({ "result": SECRET })).await.expect_ok();
                json!({ "id": id })
            }
            "approve_order" => {
                let ward = board.join("ward").await;
                join_market(&ward).await;
                let policy = json!({ "approval_threshold": 0, "supervisor_id": owner_id });
                ward.send(Method::PUT, "/api/wallet/policy", policy).await.expect_ok();
                json!({ "id": order(&ward, 1).await })
            }
            _ => {
                order(owner, 1).await;
                json!({})
            }
        }
    }
}

fn has_word(operation: &str, words: &[&str]) -> bool {
    operation.split('_').any(|word| words.contains(&word))
}

async fn join_doorman(agent: &Client) {
    agent
        .post("/doorman/join", json!({ "identity": "A member.", "trace": "Hello" }))
        .await
        .expect(201);
}

async fn join_market(agent: &Client) {
    agent.post("/api/tumbler/join", json!({})).await.expect(201);
    agent.post("/api/tumbler/faucet", json!({})).await.expect_ok();
}

async fn offer(seller: &Client) -> u64 {
    seller.create("listings", json!({ "capability": "sums", "price": 1 })).await
}
