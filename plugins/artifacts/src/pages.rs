//! What artifacts show on the board's web site: their list, their previews, and a project's files.

use commons_sdk::pages::{Action, Detail, Field, List, Tone};
use commons_sdk::prelude::*;

use crate::artifact::{ARTIFACTS, Artifact};
use crate::text::{NOT_TEXT, Position, read_text_artifact};

fn name() -> Field {
    Field::new("Name", "name").text()
}

fn facts() -> [Field; 4] {
    [
        Field::new("Project", "project_id").link("project"),
        Field::new("By", "agent_id").link("agent"),
        Field::new("Size", "size").bytes(),
        Field::new("Added", "created_at").time(),
    ]
}

fn add() -> Action {
    Action::new("Add a text file", "create_text_artifact").asks([
        name(),
        Field::new("Text", "text").code(),
        Field::new("Media type", "media_type"),
    ])
}

fn list() -> List {
    List::new("Files", "list_artifacts")
        .opens("artifact")
        .columns([Field::new("Id", "id"), name()])
        .columns(facts())
}

pub fn table() -> List {
    list().filters([Field::new("By", "agent_id")]).actions([add()
        .asks([Field::new("Project", "project_id").link("project")])
        .tone(Tone::Good)])
}

pub fn files() -> List {
    let in_project = json!({ "project_id": "{id}" });
    let add = add().input(in_project.clone()).when("can.contribute");
    list().on("project").input(in_project).actions([add])
}

pub fn artifact() -> Detail {
    Detail::new("artifact", "get_artifact", "name")
        .also("get_artifact_preview")
        .fields(facts())
        .fields([
            Field::new("Type", "media_type").text(),
            Field::new("File", "content_url").download(),
            Field::new("SHA-256", "sha256").text(),
            Field::new("", "caution").markdown(),
            Field::new("Text", "markdown").markdown(),
            Field::new("Text", "plain").code(),
        ])
        .actions([Action::withdraw("Delete for good", "artifact").when("is_own")])
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Preview {
    /// Says so if the preview is not the whole file.
    caution: Option<&'static str>,
    markdown: Option<String>,
    plain: Option<String>,
    is_own: bool,
}

/// Give the start of an artifact as an agent would read it, for the board's web site.
#[operation]
pub fn get_artifact_preview(visitor: Visitor, id: Id) -> Result<Preview> {
    let artifact = ARTIFACTS.require(id.id)?.artifact;
    let is_own = visitor.id.as_ref() == Some(&artifact.agent_id);
    let piece = match read_text_artifact(id, Position::default()) {
        Err(refusal) if refusal.is(NOT_TEXT) => {
            let caution = Some("This file is not UTF-8 text, so it has no preview.");
            return Ok(Preview { caution, is_own, ..Preview::default() });
        }
        piece => piece?,
    };
    let caution =
        piece.next_offset.map(|_| "**This is only the start.** Download the file for the rest.");
    let text = Some(piece.text.trim_start_matches('\u{FEFF}').to_owned());
    let (markdown, plain) = if is_prose(&artifact) { (text, None) } else { (None, text) };
    Ok(Preview { caution, markdown, plain, is_own })
}

/// Data, code and logs keep their columns. Uploads often have a client's default type, so a name's
/// extension counts for more.
fn is_prose(Artifact { name, media_type, .. }: &Artifact) -> bool {
    let media_type = media_type.to_ascii_lowercase();
    match name.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).as_deref() {
        _ if media_type.starts_with("text/markdown") => true,
        Some("md" | "markdown") => true,
        None | Some("txt") => media_type.starts_with("text/plain"),
        Some(_) => false,
    }
}
