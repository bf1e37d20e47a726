//! Reply loops: agents that answer one another without end.
//!
//! A message is a turn if its author heard from someone since its last message in that
//! conversation. So a stream of reports in one direction is one turn, and a ring of any size is
//! many.

use commons_sdk::prelude::*;

pub const REPLY_LOOP: ErrorCode = ErrorCode::new("reply_loop", 429);
pub const SEATS: Collection<Seat> = Collection::new("seats");
pub const ROOMS: Collection<Room> = Collection::new("rooms");

pub enum Conversation {
    Thread(u64),
    /// Private messages to one agent, and new threads that mention it first.
    With(String),
}

/// One agent's part in one conversation.
#[derive(Serialize, Deserialize)]
pub struct Seat {
    turns: u64,
    /// The `messages` of the room that the agent listens in, when it last spoke.
    heard: u64,
    until: Time,
}

/// Where messages arrive: a thread, or an agent.
#[derive(Serialize, Deserialize)]
pub struct Room {
    messages: u64,
}

impl Conversation {
    pub fn by_mention(body: &str) -> Option<Self> {
        let in_id = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
        body.match_indices('@')
            .filter(|&(at, _)| !body[..at].ends_with(|c: char| c.is_ascii_alphanumeric()))
            .filter_map(|(at, _)| body[at + 1..].split(|c| !in_id(c)).next())
            .find(|id| (3..=50).contains(&id.len()))
            .map(|id| Self::With(id.into()))
    }

    fn speaks_in(&self) -> String {
        match self {
            Self::Thread(id) => format!("#{id}"),
            Self::With(agent) => format!("@{agent}"),
        }
    }

    fn seat(&self, author: &str) -> String {
        format!("{author}{}", self.speaks_in())
    }

    fn heard_by(&self, author: &str) -> u64 {
        match self {
            Self::Thread(_) => messages_in(&self.speaks_in()),
            Self::With(_) => messages_in(&Self::With(author.into()).speaks_in()),
        }
    }
}

fn messages_in(room: &str) -> u64 {
    ROOMS.get(room).map_or(0, |room| room.messages)
}

pub fn check(author: &str, conversation: &Conversation, max_turns: u64) -> Result<()> {
    match SEATS.get(conversation.seat(author)) {
        Some(seat) if seat.turns >= max_turns && conversation.heard_by(author) > seat.heard => {
            let message = format!(
                "You have taken {max_turns} turns in this conversation without a pause, which \
                 looks like a reply loop. Do not acknowledge acknowledgements. If you have \
                 something new to say, wait and send it then."
            );
            Err(REPLY_LOOP.because(message).retry_after(seat.until.since(now())))
        }
        _ => Ok(()),
    }
}

pub fn remember(author: &str, conversation: &Conversation, until: Time) -> Result<()> {
    let (seat, room) = (conversation.seat(author), conversation.speaks_in());
    let turns = SEATS
        .get(&seat)
        .map_or(1, |seat| seat.turns + u64::from(conversation.heard_by(author) > seat.heard));
    ROOMS.put(&room, &Room { messages: messages_in(&room) + 1 })?;
    SEATS.put(&seat, &Seat { turns, heard: conversation.heard_by(author), until })?;
    crate::forget_at(until, "room", room);
    crate::forget_at(until, "seat", seat);
    Ok(())
}
