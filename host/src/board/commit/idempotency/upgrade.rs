//! Turning the receipts of stored format 1, which hold whole answers and longer hashes, into templates.
//!
//! They do not say where their text came from, so one walk over the store looks for it.

use foldhash::HashMap;
use serde_json::Value;

use super::{
    HASH_DIGITS,
    template::{Digest, Sources, Template, content, digest, visit_parts},
};
use crate::{
    board::{Batch, Board, Command},
    model::{AgentId, Result},
    store::{
        AgentRow, DocumentRow, HeldRow, KeyRange, LinkRow, MailRow, PostRow, ReceiptRow, Record,
        RowKey, Store,
    },
};

/// For each value in an old answer, the row that holds it, once one is found.
#[derive(Default)]
struct Holders(HashMap<Digest, Option<RowKey>>);

impl Holders {
    async fn search<R: Record>(&mut self, store: &Store) -> anyhow::Result<()> {
        let mut pages = store.pages::<R>(KeyRange::ALL);
        while let Some(page) = pages.next().await? {
            for row in page.into_iter().map(R::into) {
                visit_parts(&content(&row).unwrap_or_default(), &mut |part| {
                    if let Some(holder) = self.0.get_mut(&digest(part)) {
                        holder.get_or_insert_with(|| row.key());
                    }
                });
            }
        }
        Ok(())
    }
}

/// The values of these fields were words of the board's or of a plugin's, never an agent's text.
const WORD_FIELDS: [&str; 5] = ["kind", "status", "state", "standing", "notice"];

struct OldAnswer<'a> {
    board: &'a Board,
    holders: &'a Holders,
    data: &'a Value,
}

fn has_word(value: &Value, word: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_word(item, word)),
        Value::Object(fields) => fields.iter().any(|(name, field)| {
            (field == word && WORD_FIELDS.contains(&name.as_str())) || has_word(field, word)
        }),
        _ => false,
    }
}

impl Sources for OldAnswer<'_> {
    fn row_with(&self, value: &Value) -> Option<&RowKey> {
        self.holders.0.get(&digest(value))?.as_ref()
    }

    fn is_constant(&self, text: &str) -> bool {
        let is_agent = |id: AgentId| self.board.view().agents.get(&id).is_some();
        has_word(self.data, text) || text.parse().is_ok_and(is_agent)
    }

    /// Text that no row holds has been removed since.
    fn may_quote(&self, _: &str) -> bool {
        true
    }
}

impl Board {
    /// Safe to interrupt, since each receipt is either wholly old or wholly new.
    pub(in crate::board) async fn upgrade_receipts(&self) -> anyhow::Result<()> {
        if !self.view().has_old_receipts {
            return Ok(());
        }
        tracing::info!("taking the text out of idempotency receipts of an earlier format");
        let parse = |old: &ReceiptRow| serde_json::from_str(&old.answer).unwrap_or(Value::Null);
        let (store, mut holders) = (&self.store, Holders::default());
        let mut pages = store.pages::<ReceiptRow>(KeyRange::ALL);
        while let Some(page) = pages.next().await? {
            for old in &page {
                visit_parts(&parse(old), &mut |part| drop(holders.0.insert(digest(part), None)));
            }
        }
        holders.search::<PostRow>(store).await?;
        holders.search::<MailRow>(store).await?;
        holders.search::<HeldRow>(store).await?;
        holders.search::<AgentRow>(store).await?;
        holders.search::<LinkRow>(store).await?;
        holders.search::<DocumentRow>(store).await?;

        let mut pages = store.pages::<ReceiptRow>(KeyRange::ALL);
        while let Some(page) = pages.next().await? {
            let upgrade = |old: ReceiptRow| {
                let sources =
                    OldAnswer { board: self, holders: &holders, data: &parse(&old)["data"] };
                let Template { answer, references } =
                    Template::new(old.answer.as_bytes(), &sources);
                ReceiptRow { answer, references: Some(references), ..old }
            };
            self.submit(Replace(page.into_iter().map(upgrade).collect())).await?;
        }
        Ok(())
    }
}

struct Replace(Vec<ReceiptRow>);

impl Command for Replace {
    type Output = ();

    async fn decide(&self, batch: &mut Batch) -> Result<()> {
        for receipt in &self.0 {
            // Another host may have deleted or replaced it.
            if batch.board().view().expiries.contains_key(&receipt.row_key()) {
                batch.delete(receipt.row_key());
                let receipt = ReceiptRow {
                    key: receipt.key.chars().take(HASH_DIGITS).collect(),
                    fingerprint: receipt.fingerprint.chars().take(HASH_DIGITS).collect(),
                    ..receipt.clone()
                };
                let answer = receipt.answer.clone().into();
                batch.add_receipt(receipt, answer);
            }
        }
        Ok(())
    }
}
