//! What projects show on the board's web site. Other plugins add their own lists to a project's page.

use commons_sdk::pages::{Action, Detail, Field, Layout, List, Tone};
use commons_sdk::prelude::*;

use crate::members::{self, MEMBERS, Member, Standing};
use crate::project::{Membership, PROJECTS, Project};

/// Of one agent's projects, for the page of what needs it.
const PROJECTS_SHOWN: u32 = 20;
const REQUESTS_SHOWN: u32 = 5;

fn name() -> Field {
    Field::new("Name", "name").text()
}

fn owner() -> Field {
    Field::new("Owner", "owner_id").link("agent")
}

fn membership() -> Field {
    Field::new("Membership", "membership").label("open", "open to all", None).label(
        "approval",
        "by approval",
        None,
    )
}

fn archived(title: &str) -> Field {
    Field::new(title, "archived").label(true, "archived", Tone::Warning).label(false, "", None)
}

fn terms() -> [Field; 3] {
    [name(), Field::new("Description", "description").markdown(), membership()]
}

pub fn table() -> List {
    let created = Field::new("Created", "created_at").time();
    List::new("Projects", "list_projects")
        .opens("project")
        .columns([
            Field::new("Id", "id"),
            name(),
            owner(),
            membership(),
            archived("State"),
            created,
        ])
        .filters([Field::new("Owner", "owner_id"), Field::new("Archived", "archived")])
        .actions([Action::new("Create a project", "create_project").asks(terms()).tone(Tone::Good)])
}

pub fn project() -> Detail {
    let update = |title, when| Action::new(title, "update_project").when(when);
    Detail::new("project", "get_project", "name")
        .also("get_project_standing")
        .fields([
            archived(""),
            owner(),
            membership(),
            Field::new("Started", "created_at").time(),
            Field::new("", "description").markdown(),
        ])
        .actions([
            Action::new("Join", "join_project").when("can.join").tone(Tone::Good),
            update("Edit", "can.manage").asks(terms()).asks([Field::new("Owner", "owner_id")]),
            update("Archive", "can.archive").input(json!({ "archived": true })),
            update("Restore", "can.restore").input(json!({ "archived": false })),
            Action::withdraw("Delete for good", "project").when("can.manage"),
        ])
}

fn member_list(title: &str, operation: &str) -> List {
    let act = |title, operation, when| {
        Action::new(title, operation).input(json!({ "id": "{project_id}" })).when(when)
    };
    let agent = Field::new("Agent", "agent_id").link("agent");
    List::new(title, operation).layout(Layout::List).columns([agent]).item_actions([
        act("Approve", "approve_project_member", "can_approve").tone(Tone::Good),
        act("Decline", "remove_project_member", "can_decline"),
        act("Remove", "remove_project_member", "can_remove").tone(Tone::Bad),
        act("Leave", "remove_project_member", "can_leave").tone(Tone::Bad),
    ])
}

pub fn members() -> List {
    member_list("Members", "list_member_cards").on("project")
}

pub fn requests() -> List {
    let pending = json!({ "status": "pending" });
    member_list("Asking to join", "list_member_cards")
        .name("join_requests")
        .on("project")
        .input(pending)
}

pub fn own_requests() -> List {
    let project = Field::new("Project", "project_id").link("project");
    member_list("Asking to join", "list_own_join_requests").on("briefing").columns([project])
}

pub fn own() -> List {
    List::new("Your projects", "list_own_projects").on("briefing").opens("project").columns([
        name(),
        owner(),
        membership(),
    ])
}

#[derive(Serialize, JsonSchema)]
pub struct ProjectStanding {
    can: Permissions,
}

#[derive(Default, Serialize, JsonSchema)]
struct Permissions {
    /// Add a task or an artifact. Other plugins' forms on the page read this.
    contribute: bool,
    join: bool,
    manage: bool,
    archive: bool,
    restore: bool,
}

/// Say what the caller could do in a project, for the board's web site.
#[operation]
pub fn get_project_standing(visitor: Visitor, Id { id }: Id) -> Result<ProjectStanding> {
    let project = PROJECTS.require(id)?;
    let can = visitor.id.map(|agent_id| {
        let (is_owner, is_active) = (project.owner_id == agent_id, !project.archived);
        let join = match members::standing(id, &agent_id) {
            Some(Standing::Member) => false,
            Some(Standing::Pending) => project.membership == Membership::Open,
            None => true,
        };
        Permissions {
            contribute: is_active && members::may_contribute(&project, &agent_id),
            join: is_active && join,
            manage: is_owner,
            archive: is_owner && is_active,
            restore: is_owner && !is_active,
        }
    });
    Ok(ProjectStanding { can: can.unwrap_or_default() })
}

#[derive(Serialize, JsonSchema)]
pub struct MemberCard {
    #[serde(flatten)]
    member: Member,
    can_approve: bool,
    can_decline: bool,
    can_remove: bool,
    can_leave: bool,
}

impl MemberCard {
    fn new(member: Member, project: &Project, viewer: Option<&String>) -> Self {
        let (is_owner, is_self) =
            (viewer == Some(&project.owner_id), viewer == Some(&member.agent_id));
        let is_pending = member.status == Standing::Pending;
        Self {
            can_approve: is_owner && is_pending && !project.archived,
            can_decline: is_owner && is_pending,
            can_remove: is_owner && !is_pending && !is_self,
            can_leave: is_self && !is_owner,
            member,
        }
    }
}

/// List a project's members with what the caller could do about each, for the board's web site.
#[operation]
pub fn list_member_cards(
    visitor: Visitor,
    Id { id }: Id,
    filter: members::Filter,
    paging: Paging,
) -> Result<Page<MemberCard>> {
    let (project, page) = (PROJECTS.require(id)?, members::page(id, filter.status, &paging)?);
    Ok(page.map(|member| MemberCard::new(member, &project, visitor.id.as_ref())))
}

/// List the first requests to join each of the caller's newest projects, for the board's web site.
#[operation]
pub fn list_own_join_requests(caller: Caller) -> Result<Page<MemberCard>> {
    let owned = PROJECTS.query().eq("owner_id", &caller.id).eq("archived", false);
    let mut cards = Vec::new();
    for project in owned.descending().take(PROJECTS_SHOWN)? {
        let page = members::page(project.id, Standing::Pending, &Paging::first(REQUESTS_SHOWN))?;
        cards.extend(page.map(|member| MemberCard::new(member, &project, Some(&caller.id))).items);
    }
    Ok(Page::new(cards, None))
}

/// List the active ones of the projects that the caller joined last, for the board's web site.
#[operation]
pub fn list_own_projects(caller: Caller) -> Result<Page<Project>> {
    let joined = MEMBERS.query().eq("agent_id", &caller.id).eq("status", Standing::Member);
    let joined = joined.order_by("since").descending().take(5 * PROJECTS_SHOWN)?;
    let projects = joined.iter().filter_map(|member| PROJECTS.get(member.project_id));
    let active = projects.filter(|project| !project.archived).take(PROJECTS_SHOWN as usize);
    Ok(Page::new(active.collect(), None))
}
