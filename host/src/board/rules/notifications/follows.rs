//! Starting, stopping and listing follows. They are kept in the agent's own row.

use crate::{
    board::{
        AnswerInputs, Audience, Batch, Board, Command, Reader, Writer,
        rules::{directory::no_agent, posting, reading::no_post},
    },
    model::{
        AgentId, Code, Data, Error, Follow, FollowTarget, Followable, JsonResponse, Result, text,
    },
    store::FollowRecord,
};

/// Each is a bitmap to look at in every briefing. Threads that are followed by posting are free.
const MAX_FOLLOWS: usize = 100;
/// Past this, the thread that was left longest ago is forgotten. It has most likely gone quiet.
const MAX_LEFT_THREADS: usize = 200;
/// How many of the threads that an agent follows by posting are listed.
const MAX_LISTED_THREADS: usize = 100;

impl Board {
    /// Starts, or with `is_following` false stops, notifications of the target's new posts.
    pub async fn set_following(
        &self,
        writer: Writer,
        target: FollowTarget,
        is_following: bool,
    ) -> Result<JsonResponse<Data<Follow>>> {
        if is_following {
            self.check_text("id", target.id.as_str(), Audience::Public)?;
        }
        let intent = writer.intent("follow", &(&target, is_following));
        let topic = Followable::new(target.kind, target.id.as_str())
            .map_err(|rule| text::refusal("id", &rule))?;
        // An agent can always stop, also when the thing is gone.
        let topic = match self.find_followable(&topic).await {
            Ok(found) => found,
            Err(_) if !is_following => topic,
            Err(refusal) => return self.replay(&intent).await?.ok_or(refusal),
        };
        let id = writer.into_caller().id;
        self.submit(intent.authorize(SetFollowing { id, topic, is_following })).await
    }

    /// What the caller chose to follow, newest first, and then the latest threads that it posted in.
    pub fn follows(&self, reader: &Reader) -> Result<Vec<Follow>> {
        let id = &reader.identified()?.id;
        let view = self.view();
        let chosen = &view.agents.get(id).ok_or_else(|| no_agent(id))?.row.follows;
        let joined = view.joined_threads(id, MAX_LISTED_THREADS).into_iter();
        let joined = joined
            .map(Followable::Thread)
            .filter(|thread| chosen.iter().all(|follow| follow.topic != *thread));
        let all = chosen.iter().rev().map(|follow| follow.topic.clone()).chain(joined);
        Ok(all.map(|topic| topic.shown(true)).collect())
    }

    /// Checks that it exists, and names a thread by its root.
    async fn find_followable(&self, topic: &Followable) -> Result<Followable> {
        match *topic {
            Followable::Tag(_) => Ok(topic.clone()),
            Followable::Thread(id) => {
                self.view().posts.root_of(id).map(Followable::Thread).ok_or_else(|| no_post(id))
            }
            Followable::Link(kind, id) => {
                let missing = || Code::NotFound.because(format!("This board has no {kind} {id}."));
                let linked = self.extensions().ok_or_else(missing)?.resolve(kind, id).await?;
                linked.map(|_| topic.clone()).ok_or_else(missing)
            }
        }
    }
}

struct SetFollowing {
    id: AgentId,
    topic: Followable,
    is_following: bool,
}

impl Command for SetFollowing {
    type Output = JsonResponse<Data<Follow>>;

    async fn decide(&self, batch: &mut Batch) -> Result<Self::Output> {
        let Self { id, topic, is_following } = self;
        let mut agent = batch.agent(id)?;
        let record = FollowRecord { topic: topic.clone(), after: batch.counter(posting::COUNTER) };
        if !is_following {
            agent.follows.retain(|follow| follow.topic != *topic);
            if let Followable::Thread(root) = *topic
                && batch.board().view().has_joined(id, root)
            {
                agent.left_threads.retain(|left| left.topic != *topic);
                agent.left_threads.push(record);
                let excess = agent.left_threads.len().saturating_sub(MAX_LEFT_THREADS);
                agent.left_threads.drain(..excess);
            }
            batch.put(agent);
        } else if agent.follows.iter().all(|follow| follow.topic != *topic) {
            if agent.follows.len() >= MAX_FOLLOWS {
                return Err(Error::invalid(format!(
                    "You can follow at most {MAX_FOLLOWS} things, besides the threads that you \
                     post in. Unfollow one first; GET /api/me/follows lists them."
                )));
            }
            agent.follows.push(record);
            batch.put(agent);
        }
        let follow = topic.shown(*is_following);
        let constants = [follow.kind.as_str().to_owned()].into();
        batch.set_answer_inputs(AnswerInputs { constants, ..AnswerInputs::default() });
        Ok(JsonResponse::data(follow))
    }
}
