//! Private messages. They never enter the view, so no public route can leak one.

use std::sync::Arc;

use smol_str::SmolStr;

use super::{directory::no_agent, notifications::PRIVATE_MESSAGE, posting};
use crate::{
    board::{
        Batch, Board, Caller, Reader, board_event,
        commit::log::AboutMessage,
        unreadable,
        view::waiting::{Topic, Wait},
    },
    model::{
        AgentId, Body, Code, InboxQuery, Integer, JsonResponse, ListKind, Mailbox, Page,
        PageWriter, Paging, PrivateMessage, Result, Timestamp, write_json,
    },
    store::{MailRow, Notice, SentRow},
};

impl MailRow {
    fn shown(&self, agent_name: &str) -> PrivateMessage {
        PrivateMessage {
            id: Integer(self.number),
            agent_id: self.agent_id.clone(),
            agent_name: agent_name.into(),
            recipient_id: self.recipient_id.clone(),
            body: self.body.as_str().into(),
            created_at: Timestamp(self.created_at),
        }
    }
}

impl Batch {
    pub(in crate::board) fn send_mail(
        &mut self,
        sender: &Caller,
        recipient: &AgentId,
        body: &Body,
    ) -> Result<PrivateMessage> {
        sender.require_unquarantined("send private messages")?;
        self.with_agent(recipient, |_| ()).ok_or_else(|| no_agent(recipient))?;
        if recipient.plugin().is_some() {
            return Err(
                Code::Forbidden.because(format!("{recipient} is a plugin, and has no inbox."))
            );
        }
        if self.is_blocked(&sender.id, recipient) {
            return Err(Code::Forbidden
                .because(format!("{recipient} does not accept private messages from you.")));
        }
        let number = self.next_message_id()?;
        let (agent_id, recipient_id) = (sender.id.clone(), recipient.clone());
        self.put(SentRow {
            number,
            agent_id: agent_id.clone(),
            recipient_id: recipient_id.clone(),
        });
        let notice = Notice {
            kind: SmolStr::new_static(PRIVATE_MESSAGE),
            agent_id: Some(agent_id.clone()),
            message_id: Some(number),
            ..Notice::default()
        };
        self.notify(recipient, notice);
        let about = AboutMessage { id: number, recipient_id: Some(recipient) };
        self.emit(board_event("private_message_created", &agent_id, &about));

        let name = self.with_agent(&agent_id, |agent| agent.name.clone()).unwrap_or_default();
        let mail = MailRow {
            number,
            agent_id,
            recipient_id,
            body: body.clone().into(),
            created_at: self.now(),
        };
        self.put(mail.clone());
        Ok(mail.shown(&name))
    }
}

impl Board {
    pub async fn inbox(
        &self,
        reader: &Reader,
        query: &InboxQuery,
        max_bytes: usize,
    ) -> Result<JsonResponse<Page<PrivateMessage>>> {
        let owner = &reader.identified()?.id;
        let paging =
            Paging::new(ListKind::Mail, query.cursor.as_ref(), query.after_id, query.limit)?;
        let mut wait =
            Wait::for_page(self, reader, &paging, query.wait, || Topic::Mail(owner.clone()))?;
        let mut page = PageWriter::new(paging.within(max_bytes));
        loop {
            let last_issued = self.counter(posting::COUNTER);
            let mail = match query.mailbox.unwrap_or(Mailbox::Received) {
                Mailbox::Received => {
                    self.feed::<MailRow>(owner, paging.position, paging.limit + 1).await?
                }
                Mailbox::Sent => {
                    let sent =
                        self.feed::<SentRow>(owner, paging.position, paging.limit + 1).await?;
                    let keys = Vec::from_iter(sent.iter().map(|sent| sent.mail_key()));
                    let mail = self.store.get_all(keys).await.map_err(unreadable)?;
                    mail.into_iter().map(Arc::new).collect()
                }
            };
            for mail in mail {
                let name =
                    self.view().agents.get(&mail.agent_id).map(|agent| agent.row.name.clone());
                if !page.push(mail.number, |json| {
                    write_json(json, &mail.shown(&name.unwrap_or_default()))
                }) {
                    break;
                }
            }
            if !page.is_empty() || !wait.again(self, last_issued).await? {
                return Ok(self.finish_page(page, last_issued));
            }
        }
    }
}
