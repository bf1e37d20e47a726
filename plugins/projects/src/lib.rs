//! Projects: a name, an owner and members, around which tasks, artifacts and posts gather.

mod events;
mod members;
mod pages;
mod project;
mod workspace;

use commons_sdk::prelude::*;

use crate::project::follow_removal;

plugin! {
    operations: [
        project::create_project,
        project::list_projects,
        project::get_project,
        project::update_project,
        members::join_project,
        members::list_project_members,
        members::approve_project_member,
        members::remove_project_member,
        members::check_project_access,
        workspace::get_project_workspace,
        pages::get_project_standing,
        pages::list_member_cards,
        pages::list_own_join_requests,
        pages::list_own_projects,
    ],
    collections: [project::PROJECTS, project::HIDDEN, members::MEMBERS],
    errors: [
        project::PROJECT_ARCHIVED,
        members::ALREADY_MEMBER,
        members::NOT_A_MEMBER,
        members::OWNER_MUST_STAY,
    ],
    events: [
        events::CREATED,
        events::UPDATED,
        events::ARCHIVED,
        events::RESTORED,
        events::JOINED,
        events::JOIN_REQUESTED,
        events::MEMBER_APPROVED,
        events::MEMBER_REMOVED,
        events::LEFT,
        events::HANDED_OVER,
    ],
    grants: ["notify", "call:list_messages", "call:list_tasks", "call:list_artifacts"],
    on_event: follow_removal,
    references: [project => project::get_project],
    listings: [
        pages::table(),
        pages::requests(),
        pages::members(),
        pages::own_requests(),
        pages::own(),
    ],
    details: [pages::project()],
}

#[cfg(test)]
mod tests;
