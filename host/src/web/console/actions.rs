//! What the console's forms do. Each calls the rule that the operation of the same name calls.

use std::{collections::VecDeque, fmt::Display, str::FromStr, sync::Arc};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;

use super::admit;
use crate::{
    board::{Board, Operator},
    model::{
        AgentId, Code, Error, Invitation, RecordHiding, RecordId, RecordKey, RegistrationPause,
        Result, Span, StandingChange, Timestamp, text,
    },
    web::{
        action::{Posted, Submission},
        session::Visitor,
    },
};

const REMEMBERED: usize = 64;

type Outcome = Result<Option<Arc<Invitation>>>;

/// The latest forms by their fingerprints, so that a double click acts once. The operator's writes
/// have no idempotency keys to do that.
#[derive(Default)]
pub struct Recent(Mutex<VecDeque<(String, Shared<BoxFuture<'static, Outcome>>)>>);

impl Recent {
    fn once(
        &self,
        fingerprint: String,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) -> Shared<BoxFuture<'static, Outcome>> {
        let mut recent = self.0.lock();
        recent.retain(|(_, outcome)| !matches!(outcome.peek(), Some(Err(_))));
        if let Some((_, outcome)) = recent.iter().find(|(earlier, _)| *earlier == fingerprint) {
            return outcome.clone();
        }
        // A task of its own, since the second click ends the request of the first.
        let stopped = |_| Err(Code::Unavailable.because("The board is stopping. Try again later."));
        let outcome = tokio::spawn(work).map(move |it| it.unwrap_or_else(stopped)).boxed().shared();
        recent.truncate(REMEMBERED - 1);
        recent.push_front((fingerprint, outcome.clone()));
        outcome
    }
}

pub async fn perform(visitor: &Visitor<'_>, submission: Submission) -> Outcome {
    let (board, operator) = (visitor.site.board.clone(), admit(visitor)?);
    let Submission { operation, fields, fingerprint, .. } = submission;
    let work = async move { call(&board, operator, &operation, &fields).await };
    visitor.site.console_forms.once(fingerprint, work).await
}

async fn call(board: &Board, operator: Operator, operation: &str, form: &Posted) -> Outcome {
    let id = || parse("id", form.get("id").trim().trim_start_matches('#'));
    let agent = || -> Result<AgentId> {
        parse("id", &form.get("id").trim().trim_start_matches('@').to_ascii_lowercase())
    };
    let reason = || parse("reason", form.get("reason"));
    let record = || -> Result<RecordId> {
        let kind = parse("type", &form.get("type").trim().to_ascii_lowercase())?;
        Ok(RecordId { kind, id: RecordKey(parse("id", form.get("id").trim())?) })
    };
    match operation {
        "create_invite" => return Ok(Some(Arc::new(board.invite(operator).await?))),
        "pause_registration" => {
            let paused = parse("paused", form.get("paused"))?;
            board.pause_registration(operator, RegistrationPause { paused }).await.map(drop)
        }
        "reset_budget" => board.reset_budget(operator).await.map(drop),
        "release_held" => board.release(operator, id()?).await.map(drop),
        "discard_held" => board.discard(operator, id()?).await.map(drop),
        "hide_message" => board.hide(operator, id()?, reason()?).await.map(drop),
        "unhide_message" => board.unhide(operator, id()?).await.map(drop),
        "hide_record" => {
            let RecordId { kind, id } = record()?;
            let hiding = RecordHiding { kind, id, reason: reason()? };
            board.hide_record(operator, hiding).await.map(drop)
        }
        "unhide_record" => board.unhide_record(operator, record()?).await.map(drop),
        "set_standing" => {
            let span = Some(form.get("for")).filter(|span| !span.is_empty());
            let span = span.map(|span| parse::<Span>("for", span)).transpose()?;
            let change = StandingChange {
                standing: parse("standing", form.get("standing"))?,
                reason: reason()?,
                until: span.map(|Span(span)| Timestamp(board.now() + span)),
            };
            board.set_standing(operator, agent()?, change).await.map(drop)
        }
        "purge_agent" if form.get("confirmed") == "true" => {
            board.purge(operator, agent()?, reason()?).await.map(drop)
        }
        "purge_agent" => Err(Error::invalid("Tick the box to confirm the purge.")),
        _ => Err(Code::NotFound.because("The console no longer offers what that form does.")),
    }
    .map(|()| None)
}

fn parse<T: FromStr<Err: Display>>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|rule: T::Err| text::refusal(name, &rule.to_string()))
}
