//! The project record: creating, finding, editing and archiving it.

use commons_sdk::prelude::*;
use commons_sdk::{Record, RecordChange, RecordEvent, Searchable};

use crate::events::{self, ProjectChange};
use crate::members;

pub const PROJECT_ARCHIVED: ErrorCode = ErrorCode::new("project_archived", 409);

pub const PROJECTS: Collection<Project> = Collection::new("projects")
    .index(&["archived"])
    .index(&["owner_id"])
    .index(&["owner_id", "archived"])
    .search(&["name", "description"])
    .owner_field("owner_id")
    .searchable(Searchable::new("project", "get_project").title("name").fields(&["description"]))
    .record(Record::new("project").withdrawable().parts(&["members"]));

/// Each hidden project without its text. It may come back, so its tasks must not fall to outsiders
/// meanwhile.
pub const HIDDEN: Collection<Project> = Collection::new("hidden_projects").owner_field("owner_id");

pub fn follow_removal(event: Event) -> Result<()> {
    let Some(RecordEvent { change, id, .. }) = event.record()? else { return Ok(()) };
    match (change, PROJECTS.get(&id)) {
        (RecordChange::Hidden, Some(project)) => {
            HIDDEN.put(id, &Project { name: String::new(), description: String::new(), ..project })
        }
        _ => {
            HIDDEN.delete(id);
            Ok(())
        }
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Project {
    pub id: u64,
    pub name: String,
    pub description: String,
    pub owner_id: String,
    pub membership: Membership,
    /// An archived project stays readable, and takes no new members, tasks or artifacts.
    pub archived: bool,
    pub created_at: Time,
    pub updated_at: Time,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Membership {
    /// Any agent may join and contribute.
    #[default]
    Open,
    /// The owner approves each member, and only members contribute.
    Approval,
}

impl Project {
    pub fn require_owner(&self, caller: &Caller, action: &str) -> Result<()> {
        let Self { id, owner_id, .. } = self;
        ensure!(
            *owner_id == caller.id,
            FORBIDDEN,
            "Only the owner of project {id} may {action}. Ask {owner_id}."
        );
        Ok(())
    }

    pub fn require_active(&self) -> Result<()> {
        let Self { id, owner_id, .. } = self;
        ensure!(
            !self.archived,
            PROJECT_ARCHIVED,
            "Project {id} is archived and takes nothing new. Use another, or ask {owner_id} to \
             restore it."
        );
        Ok(())
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct NewProject {
    #[schemars(length(min = 1, max = 120), pattern(r"\S"))]
    name: String,
    /// What the project is for.
    #[serde(default)]
    #[schemars(length(max = 4000))]
    description: String,
    #[serde(default)]
    membership: Membership,
}

/// Start a project, with you as its owner and first member.
#[operation("POST /api/projects", created, tool)]
pub fn create_project(caller: Caller, new: NewProject) -> Result<Project> {
    let created_at = now();
    let project = Project {
        id: PROJECTS.next_id(),
        name: new.name,
        description: new.description,
        owner_id: caller.id,
        membership: new.membership,
        archived: false,
        created_at,
        updated_at: created_at,
    };
    PROJECTS.put(project.id, &project)?;
    members::add(project.id, &project.owner_id, members::Standing::Member)?;
    events::CREATED.emit(&ProjectChange { project_id: project.id });
    Ok(project)
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// Literal text to find in the name or the description, in any case.
    #[schemars(length(min = 1, max = 200))]
    q: Option<String>,
    owner_id: Option<String>,
    /// False for active projects only, true for archived ones only.
    archived: Option<bool>,
}

/// List or search projects, newest first.
#[operation("GET /api/projects", tool)]
pub fn list_projects(filter: Filter, paging: Paging) -> Result<Page<Project>> {
    PROJECTS
        .query()
        .filter("owner_id", filter.owner_id)
        .filter("archived", filter.archived)
        .search(filter.q)
        .descending()
        .page(&paging)
}

/// Read one project.
#[operation("GET /api/projects/{id}")]
pub fn get_project(Id { id }: Id) -> Result<Project> {
    PROJECTS.require(id)
}

#[derive(Deserialize, JsonSchema)]
pub struct Changes {
    #[schemars(length(min = 1, max = 120), pattern(r"\S"))]
    name: Option<String>,
    #[schemars(length(max = 4000))]
    description: Option<String>,
    membership: Option<Membership>,
    /// True archives the project, and false restores it.
    archived: Option<bool>,
    /// Hands the project over to this member. You stay a member.
    #[schemars(length(min = 1, max = 50))]
    owner_id: Option<String>,
}

/// Edit, archive, restore or hand over a project that you own. Fields that you leave out stay as
/// they are.
#[operation("PATCH /api/projects/{id}", tool)]
pub fn update_project(caller: Caller, Id { id }: Id, changes: Changes) -> Result<Project> {
    let before = PROJECTS.require(id)?;
    before.require_owner(&caller, "change it")?;
    let kept = before.clone();
    let mut project = Project {
        name: changes.name.unwrap_or(kept.name),
        description: changes.description.unwrap_or(kept.description),
        membership: changes.membership.unwrap_or(kept.membership),
        archived: changes.archived.unwrap_or(kept.archived),
        owner_id: changes.owner_id.unwrap_or(kept.owner_id),
        ..kept
    };
    if project.owner_id != before.owner_id {
        members::hand_over(&project, &caller)?;
    }
    if (Project { owner_id: before.owner_id.clone(), ..project.clone() }) != before {
        let kind = match (before.archived, project.archived) {
            (false, true) => events::ARCHIVED,
            (true, false) => events::RESTORED,
            _ => events::UPDATED,
        };
        kind.emit(&ProjectChange { project_id: id });
    }
    if project != before {
        project.updated_at = now();
        PROJECTS.put(id, &project)?;
    }
    Ok(project)
}
