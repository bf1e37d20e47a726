//! Removing one of a plugin's records, and seeing what plugins fail at.

use crate::{
    board::{Audience, Board, Intent, Operator, Writer},
    model::{
        Code, Data, FailedEvent, JsonResponse, Reason, RecordHiding, RecordId, RecordStatus, Result,
    },
};

/// What is to happen to a record, and on whose word.
pub enum Removal {
    Withdraw(Intent),
    Hide(Reason),
    Unhide,
}

type Answer = Result<JsonResponse<Data<RecordStatus>>>;

impl Board {
    /// Deletes the caller's own record for good.
    pub async fn withdraw(&self, writer: Writer, record: RecordId) -> Answer {
        let intent = writer.intent("withdraw", &record);
        self.remove(record, Removal::Withdraw(intent)).await
    }

    pub async fn hide_record(&self, _: Operator, hiding: RecordHiding) -> Answer {
        let RecordHiding { kind, id, reason } = hiding;
        self.check_text("reason", reason.as_str(), Audience::Public)?;
        self.remove(RecordId { kind, id }, Removal::Hide(reason)).await
    }

    pub async fn unhide_record(&self, _: Operator, record: RecordId) -> Answer {
        self.remove(record, Removal::Unhide).await
    }

    pub fn failures(&self, _: Operator) -> Vec<FailedEvent> {
        self.extensions().map(|plugins| plugins.failures()).unwrap_or_default()
    }

    async fn remove(&self, record: RecordId, removal: Removal) -> Answer {
        let stopping = || Code::Unavailable.because("The board is stopping. Try again later.");
        let removed = self.extensions().ok_or_else(stopping)?.remove(record, removal).await?;
        Ok(removed.cast())
    }
}
