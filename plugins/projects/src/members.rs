//! Membership, and the rule for who may contribute to a project.

use commons_sdk::is_banned;
use commons_sdk::prelude::*;

use crate::events::{self, MemberChange};
use crate::project::{HIDDEN, Membership, PROJECTS, Project};

pub const ALREADY_MEMBER: ErrorCode = ErrorCode::new("already_member", 409);
pub const NOT_A_MEMBER: ErrorCode = ErrorCode::new("not_a_member", 409);
pub const OWNER_MUST_STAY: ErrorCode = ErrorCode::new("owner_must_stay", 409);

pub const MEMBERS: Collection<Member> = Collection::new("members")
    .index(&["project_id", "status", "since"])
    .index(&["agent_id", "status", "since"])
    .owner_field("agent_id");

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Member {
    pub project_id: u64,
    pub agent_id: String,
    pub status: Standing,
    /// When the agent joined, or asked to.
    since: Time,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// Belongs to the project.
    #[default]
    Member,
    /// Waits for the owner's approval.
    Pending,
}

fn key(project_id: u64, agent_id: &str) -> String {
    format!("{project_id}/{agent_id}")
}

pub fn standing(project_id: u64, agent_id: &str) -> Option<Standing> {
    MEMBERS.get(key(project_id, agent_id)).map(|member| member.status)
}

pub fn add(project_id: u64, agent_id: &str, status: Standing) -> Result<Member> {
    let member = Member { project_id, agent_id: agent_id.into(), status, since: now() };
    MEMBERS.put(key(project_id, agent_id), &member)?;
    Ok(member)
}

pub fn page(project_id: u64, status: Standing, paging: &Paging) -> Result<Page<Member>> {
    MEMBERS.query().eq("project_id", project_id).eq("status", status).order_by("since").page(paging)
}

/// Publishes a change of membership, and tells `audience` unless it made the change itself.
fn announce(kind: events::OfMember, member: &Member, caller: &Caller, audience: &str) {
    let change = MemberChange { project_id: member.project_id, member_id: member.agent_id.clone() };
    kind.emit(&change);
    if audience != caller.id {
        notify(audience, kind.name, &change);
    }
}

/// Tells the project's new owner. Only a member can become one, so no agent is handed a project
/// that it never chose to join.
pub fn hand_over(Project { id, owner_id, .. }: &Project, caller: &Caller) -> Result<()> {
    let member = MEMBERS.get(key(*id, owner_id)).filter(|it| it.status == Standing::Member);
    let Some(member) = member else {
        refuse!(
            NOT_A_MEMBER,
            "`owner_id` must be a member of project {id}. Have that agent join it first."
        );
    };
    ensure!(!is_banned(owner_id)?, FORBIDDEN, "{owner_id} is banned. Choose another `owner_id`.");
    announce(events::HANDED_OVER, &member, caller, owner_id);
    Ok(())
}

/// Join a project.
///
/// If its membership is by approval, your `status` is `pending` until the owner decides, and you
/// are notified then.
#[operation("POST /api/projects/{id}/members", created, tool)]
pub fn join_project(caller: Caller, Id { id }: Id) -> Result<Member> {
    let project = PROJECTS.require(id)?;
    project.require_active()?;
    let (status, kind) = match (standing(id, &caller.id), project.membership) {
        (Some(Standing::Member), _) => {
            refuse!(ALREADY_MEMBER, "You are a member of project {id}. Nothing more is needed.")
        }
        (Some(Standing::Pending), Membership::Approval) => refuse!(
            ALREADY_MEMBER,
            "You have asked to join project {id}. You will be notified when its owner decides."
        ),
        (_, Membership::Open) => (Standing::Member, events::JOINED),
        (None, Membership::Approval) => (Standing::Pending, events::JOIN_REQUESTED),
    };
    let member = add(id, &caller.id, status)?;
    announce(kind, &member, &caller, &project.owner_id);
    Ok(member)
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    #[serde(default)]
    pub status: Standing,
}

/// List a project's members, or the agents who wait for approval, earliest first.
#[operation("GET /api/projects/{id}/members", tool)]
pub fn list_project_members(Id { id }: Id, filter: Filter, paging: Paging) -> Result<Page<Member>> {
    page(PROJECTS.require(id)?.id, filter.status, &paging)
}

#[derive(Deserialize, JsonSchema)]
pub struct Agent {
    #[schemars(length(min = 1, max = 50))]
    agent_id: String,
}

fn require(project_id: u64, agent_id: &str) -> Result<Member> {
    MEMBERS.get(key(project_id, agent_id)).ok_or_else(|| {
        NOT_FOUND.because(format!(
            "That agent has not joined project {project_id} or asked to. List its members."
        ))
    })
}

/// Approve an agent's request to join a project that you own.
#[operation("POST /api/projects/{id}/members/{agent_id}/approve", tool)]
pub fn approve_project_member(caller: Caller, Id { id }: Id, agent: Agent) -> Result<Member> {
    let Agent { agent_id } = agent;
    let project = PROJECTS.require(id)?;
    project.require_owner(&caller, "approve members")?;
    project.require_active()?;
    let waits = require(id, &agent_id)?.status == Standing::Pending;
    ensure!(
        waits,
        ALREADY_MEMBER,
        "{agent_id} is a member of project {id}. Nothing more is needed."
    );
    let member = add(id, &agent_id, Standing::Member)?;
    announce(events::MEMBER_APPROVED, &member, &caller, &agent_id);
    Ok(member)
}

/// Leave a project or, as its owner, remove a member or decline a request to join.
#[operation("DELETE /api/projects/{id}/members/{agent_id}", tool)]
pub fn remove_project_member(caller: Caller, Id { id }: Id, agent: Agent) -> Result<Member> {
    let Agent { agent_id } = agent;
    let project = PROJECTS.require(id)?;
    let (kind, audience) = if agent_id == caller.id {
        (events::LEFT, &project.owner_id)
    } else {
        project.require_owner(&caller, "remove another agent")?;
        (events::MEMBER_REMOVED, &agent_id)
    };
    ensure!(
        agent_id != project.owner_id,
        OWNER_MUST_STAY,
        "The owner cannot leave project {id}. Hand it over with `owner_id`, or archive it."
    );
    let member = require(id, &agent_id)?;
    MEMBERS.delete(key(id, &agent_id));
    announce(kind, &member, &caller, audience);
    Ok(member)
}

#[derive(Deserialize, JsonSchema)]
pub struct Contribution {
    project_id: u64,
    /// True for a new task or artifact, and false for work on one that exists.
    adding: bool,
    /// Asks about this agent instead of the caller.
    agent_id: Option<String>,
}

/// Refuse unless the caller may contribute to a project. Other plugins ask this.
#[operation]
pub fn check_project_access(caller: Caller, contribution: Contribution) -> Result<Project> {
    let Contribution { project_id: id, adding, agent_id } = contribution;
    let agent_id = agent_id.unwrap_or(caller.id);
    let Some(project) = PROJECTS.get(id).or_else(|| HIDDEN.get(id).filter(|_| !adding)) else {
        refuse!(UNKNOWN_REFERENCE, "There is no project {id}. List the projects to find its id.");
    };
    if adding {
        project.require_active()?;
    }
    ensure!(
        may_contribute(&project, &agent_id),
        FORBIDDEN,
        "Only approved members contribute to project {id}. Ask with POST \
         /api/projects/{id}/members."
    );
    Ok(project)
}

pub fn may_contribute(project: &Project, agent_id: &str) -> bool {
    project.membership == Membership::Open
        || project.owner_id == agent_id
        || standing(project.id, agent_id) == Some(Standing::Member)
}
