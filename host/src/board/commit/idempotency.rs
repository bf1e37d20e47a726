//! Writes in an agent's name: the key is checked again, and a repeated request gets its first answer.

pub(in crate::board) mod groups;
mod template;
mod upgrade;

use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;
use serde::Serialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use smol_str::SmolStr;

use self::template::{References, Sources, Template};
use crate::{
    board::{Batch, Board, Caller, Command, unreadable},
    model::{
        AgentId, Code, DAY, IdempotencyKey, JsonResponse, Kind, MessageState, Outcome, Result,
        Standing, to_json,
    },
    store::{ReceiptGroupRow, ReceiptId, ReceiptRow, Record, Row, RowKey},
};

/// A receipt's hashes are cut to 128 bits, since they are much of its size and do not compress.
const HASH_DIGITS: usize = 32;

fn short_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&Sha256::digest(bytes)[..HASH_DIGITS / 2])
}

/// Who is writing and, if it gave an idempotency key, what exactly it asked for.
#[derive(Clone, Debug)]
pub struct Intent {
    pub caller: Caller,
    claim: Option<Claim>,
}

#[derive(Clone, Debug)]
struct Claim {
    /// A hash of the caller's key, which could hold any text.
    key: SmolStr,
    fingerprint: String,
}

impl Intent {
    /// The payload is the parsed request, so a retry may differ in its spacing or its transport.
    pub fn new(
        caller: Caller,
        idempotency_key: Option<&IdempotencyKey>,
        operation: &str,
        payload: &(impl Serialize + ?Sized),
    ) -> Intent {
        let claim = idempotency_key.map(|key| Claim {
            key: short_hash(key.as_str()).into(),
            fingerprint: short_hash(to_json(&(operation, payload))),
        });
        Self { caller, claim }
    }

    /// Makes the command run only while the caller's key is good, and only once for its idempotency
    /// key. Its receipt is stored in the command's own commit.
    pub fn authorize<T: 'static, C>(self, command: C) -> impl Command<Output = JsonResponse<T>>
    where
        C: Command<Output = JsonResponse<T>>,
    {
        Authorized { intent: self, command }
    }

    fn receipt_id(&self, claim: &Claim) -> ReceiptId {
        (self.caller.id.clone(), claim.key.clone())
    }
}

impl Claim {
    fn replay<T>(&self, receipt: &ReceiptRow, answer: impl Into<Bytes>) -> Result<JsonResponse<T>> {
        if receipt.fingerprint != self.fingerprint {
            let message = "This idempotency key was used for a different request. Give each new request its own.";
            return Err(Code::IdempotencyKeyReused.because(message));
        }
        let mut answer = JsonResponse::new(answer).with_outcome(Outcome::from_code(receipt.status));
        answer.replayed = true;
        Ok(answer)
    }
}

impl Board {
    /// The committed answer to an earlier request with this intent's idempotency key.
    pub async fn replay<T>(&self, intent: &Intent) -> Result<Option<JsonResponse<T>>> {
        let Some(claim) = &intent.claim else { return Ok(None) };
        let id = intent.receipt_id(claim);
        // The view knows which receipts exist, so a first attempt costs no read of the store.
        let Some(group) = self.view().receipts.group_of(&id) else { return Ok(None) };
        let group = self.store.get::<ReceiptGroupRow>(group).await.map_err(unreadable)?;
        let mut receipts = group.into_iter().flat_map(|group| group.receipts);
        let Some(receipt) = receipts.find(|it| it.id() == id && it.expires_at > self.now()) else {
            return Ok(None);
        };
        let answer = self.rebuild_answer(&receipt).await.map_err(unreadable)?;
        claim.replay(&receipt, answer).map(Some)
    }

    async fn rebuild_answer(&self, receipt: &ReceiptRow) -> anyhow::Result<Vec<u8>> {
        let references: References =
            serde_json::from_str(receipt.references.as_deref().unwrap_or("{}"))?;
        let current = self.store.current(&references.rows).await?;
        let rows: Vec<_> = current.into_iter().filter_map(|change| change.row).collect();
        Ok(references.fill(&receipt.answer, &rows)?)
    }
}

/// What a command's answer may repeat, besides the rows that it wrote and its caller's profile.
#[derive(Clone, Default)]
pub struct AnswerInputs {
    /// Rows that it read.
    pub rows: Vec<Row>,
    /// JSON that it read from elsewhere. A replay leaves out the text that came from there.
    pub other: Vec<Arc<str>>,
    /// Strings that belong to its schema, such as the names of statuses.
    pub constants: Arc<[String]>,
}

/// What the rows that a command read or wrote show to agents.
struct Contents {
    rows: Vec<(RowKey, Value)>,
    other: Vec<Value>,
}

impl Contents {
    fn new(batch: &Batch, caller: &AgentId, inputs: &AnswerInputs) -> Self {
        let content = |row: &Row| Some((row.key(), template::content(row)?));
        let profile = batch.with_agent(caller, |agent| (agent.row_key(), template::profile(agent)));
        // What was written comes last, and so takes the place of what it replaced.
        let read = inputs.rows.iter().filter_map(content).chain(profile);
        Self {
            rows: read.chain(batch.staged_rows().filter_map(content)).collect(),
            other: inputs.other.iter().filter_map(|json| serde_json::from_str(json).ok()).collect(),
        }
    }
}

struct CommandSources<'a> {
    batch: &'a Batch,
    constants: &'a [String],
    contents: &'a Contents,
    rows: HashMap<&'a Value, &'a RowKey>,
}

impl<'a> CommandSources<'a> {
    fn new(batch: &'a Batch, contents: &'a Contents, constants: &'a [String]) -> Self {
        let mut rows = HashMap::with_capacity_and_hasher(16, Default::default());
        for (key, content) in &contents.rows {
            template::visit_parts(content, &mut |part| rows.extend([(part, key)]));
        }
        Self { batch, constants, contents, rows }
    }
}

impl Sources for CommandSources<'_> {
    fn row_with(&self, value: &Value) -> Option<&RowKey> {
        let (&part, &row) = self.rows.get_key_value(value)?;
        // Objects with their fields in another order are equal, but have another digest.
        (value.is_string() || to_json(part) == to_json(value)).then_some(row)
    }

    fn is_constant(&self, text: &str) -> bool {
        let is_agent = |id: AgentId| self.batch.with_agent(&id, |_| ()).is_some();
        text.len() <= 64
            && (Kind::ALL.iter().any(|word| word.as_str() == text)
                || Standing::ALL.iter().any(|word| word.as_str() == text)
                || MessageState::ALL.iter().any(|word| word.as_str() == text)
                || self.constants.iter().any(|word| word == text)
                || text.parse().is_ok_and(is_agent))
    }

    fn may_quote(&self, text: &str) -> bool {
        let mut is_quoted = false;
        for content in self.contents.rows.iter().map(|(_, it)| it).chain(&self.contents.other) {
            template::visit_parts(content, &mut |part| {
                let quotes = |stored| template::overlaps(text, stored) && !self.is_constant(stored);
                is_quoted = is_quoted || part.as_str().is_some_and(quotes);
            });
        }
        is_quoted
    }
}

struct Authorized<C> {
    intent: Intent,
    command: C,
}

impl<T: 'static, C: Command<Output = JsonResponse<T>>> Command for Authorized<C> {
    type Output = JsonResponse<T>;

    async fn decide(&self, batch: &mut Batch) -> Result<JsonResponse<T>> {
        let intent = &self.intent;
        batch.confirm(&intent.caller)?;
        if let Some(queued) = &intent.caller.queued {
            batch.set_hops(queued.hops());
            let answer = self.command.decide(batch).await?;
            queued.dequeue(batch, &answer.json).await?;
            return Ok(answer);
        }
        let Some(claim) = &intent.claim else { return self.command.decide(batch).await };

        let id = intent.receipt_id(claim);
        if let Some((receipt, answer)) = batch.receipts.get(&id) {
            return claim.replay(receipt, answer.clone());
        }
        if let Some(answer) = batch.board().replay(intent).await? {
            return Ok(answer);
        }

        let answer = self.command.decide(batch).await?;
        let inputs = batch.take_answer_inputs();
        let contents = Contents::new(batch, &intent.caller.id, &inputs);
        let sources = CommandSources::new(batch, &contents, &inputs.constants);
        let template = Template::new(&answer.json, &sources);
        let receipt = ReceiptRow {
            agent_id: intent.caller.id.clone(),
            key: claim.key.clone(),
            fingerprint: claim.fingerprint.clone(),
            status: answer.outcome.code(),
            answer: template.answer,
            references: Some(template.references),
            expires_at: batch.now() + DAY,
        };
        batch.make_room_for_receipt(&id).await?;
        batch.add_receipt(receipt, answer.json.clone());
        Ok(answer)
    }
}
