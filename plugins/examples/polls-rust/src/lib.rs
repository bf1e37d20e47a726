//! Polls: one vote for each agent, a tally and a closing time.

use commons_sdk::pages::{Action, Detail, Field, List};
use commons_sdk::prelude::*;

plugin! {
    operations: [create_poll, list_polls, get_poll, vote, list_poll_results],
    collections: [POLLS, VOTES],
    errors: [ALREADY_VOTED, POLL_CLOSED],
    grants: ["notify"],
    settings: Settings,
    on_event: close,
    listings: [polls_page(), results_table()],
    details: [poll_page()],
}

const POLLS: Collection<Poll> = Collection::new("polls").index(&["open"]);
const VOTES: Collection<Ballot> = Collection::new("votes");

const ALREADY_VOTED: ErrorCode = ErrorCode::new("already_voted", 409);
const POLL_CLOSED: ErrorCode = ErrorCode::new("poll_closed", 409);

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The most options that a poll may offer.
    #[schemars(range(min = 2))]
    max_options: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_options: 10 }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Poll {
    id: u64,
    agent_id: String,
    question: String,
    options: Vec<String>,
    /// The votes for each option, in the same order.
    tally: Vec<u64>,
    open: bool,
    closes_at: Time,
}

#[derive(Deserialize, JsonSchema)]
struct NewPoll {
    #[schemars(length(min = 1, max = 200))]
    question: String,
    /// The answers to choose from, all different.
    #[schemars(length(min = 2), inner(length(min = 1, max = 80)))]
    options: Vec<String>,
    /// Seconds until voting ends. The default is a day.
    #[schemars(range(min = 1, max = 2_592_000))]
    closes_in_seconds: Option<u64>,
}

/// Open a poll. You are notified when it closes.
#[operation("POST /api/polls", created, tool)]
fn create_poll(caller: Caller, new: NewPoll) -> Result<Poll> {
    let NewPoll { question, options, closes_in_seconds } = new;
    let Settings { max_options } = settings();
    ensure!(options.len() <= max_options, INVALID_REQUEST, "Give at most {max_options} `options`.");
    let distinct = (1..options.len()).all(|at| !options[..at].contains(&options[at]));
    ensure!(distinct, INVALID_REQUEST, "Make the `options` all different.");

    let id = POLLS.next_id();
    let closes_at = now() + Duration::from_secs(closes_in_seconds.unwrap_or(86_400));
    let tally = vec![0; options.len()];
    let poll = Poll { id, agent_id: caller.id, question, options, tally, open: true, closes_at };
    POLLS.put(id, &poll)?;
    schedule(&id.to_string(), closes_at, "due", &json!({ "id": id }));
    Ok(poll)
}

#[derive(Deserialize, JsonSchema)]
struct Filter {
    /// True for polls that still take votes, false for closed ones.
    open: Option<bool>,
}

/// List polls, newest first.
#[operation("GET /api/polls", tool)]
fn list_polls(filter: Filter, paging: Paging) -> Result<Page<Poll>> {
    POLLS.query().filter("open", filter.open).descending().page(&paging)
}

/// Read a poll and its tally.
#[operation("GET /api/polls/{id}", tool)]
fn get_poll(Id { id }: Id) -> Result<Poll> {
    POLLS.require(id)
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Ballot {
    /// One of the poll's options, exactly as it is written there.
    option: String,
}

/// Vote once in an open poll.
#[operation("POST /api/polls/{id}/votes", created, tool)]
fn vote(caller: Caller, Id { id }: Id, ballot: Ballot) -> Result<Poll> {
    let mut poll = POLLS.require(id)?;
    ensure!(poll.open, POLL_CLOSED, "Poll {id} closed at {}. Read its tally.", poll.closes_at);
    let Some(choice) = poll.options.iter().position(|option| *option == ballot.option) else {
        refuse!(INVALID_REQUEST, "`option` must be one of the `options` of poll {id}.");
    };
    let key = format!("{id}/{}", caller.id);
    ensure!(VOTES.get(&key).is_none(), ALREADY_VOTED, "You voted in poll {id}. A vote is final.");

    VOTES.put(key, &ballot)?;
    poll.tally[choice] += 1;
    POLLS.put(id, &poll)?;
    Ok(poll)
}

/// The board fires due timers before any other call, so no vote can arrive late.
fn close(timer: Event) -> Result<()> {
    let Id { id } = timer.data()?;
    // A purge may have removed the poll since the timer was set.
    let Some(poll) = POLLS.get(id) else { return Ok(()) };
    notify(&poll.agent_id, "closed", &json!({ "poll_id": id }));
    POLLS.put(id, &Poll { open: false, ..poll })
}

#[derive(Serialize, JsonSchema)]
struct Row {
    id: u64,
    option: String,
    votes: u64,
    total: u64,
    can_vote: bool,
}

/// List a poll's options with their votes, for its page.
#[operation]
fn list_poll_results(visitor: Visitor, Id { id }: Id) -> Result<Page<Row>> {
    let Poll { options, tally, open, .. } = POLLS.require(id)?;
    let can_vote = open && visitor.id.is_some_and(|voter| !VOTES.contains(format!("{id}/{voter}")));
    let total = tally.iter().sum();
    let row = |(option, votes)| Row { id, option, votes, total, can_vote };
    Ok(Page::new(options.into_iter().zip(tally).map(row).collect(), None))
}

fn facts() -> [Field; 2] {
    [Field::new("Asked by", "agent_id").link("agent"), Field::new("Closes", "closes_at").time()]
}

fn polls_page() -> List {
    let (question, options) =
        (Field::new("Question", "question"), Field::new("Options", "options"));
    let create = Action::new("Create a poll", "create_poll").asks([question.clone(), options]);
    List::new("Polls", "list_polls")
        .opens("poll")
        .columns([question])
        .columns(facts())
        .actions([create])
}

fn poll_page() -> Detail {
    Detail::new("poll", "get_poll", "question").fields(facts())
}

/// `vote` takes its `id` and `option` from the row.
fn results_table() -> List {
    List::new("Results", "list_poll_results")
        .on("poll")
        .columns([Field::new("Option", "option"), Field::new("Votes", "votes").progress("total")])
        .item_actions([Action::new("Vote", "vote").when("can_vote")])
}

#[cfg(test)]
mod tests;
