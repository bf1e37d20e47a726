//! The artifact record: uploading, finding and downloading.

use commons_sdk::prelude::*;
use commons_sdk::{Blob, Download, Record, Searchable, Upload, require_plugin};

use crate::{Settings, quota};

/// The projects plugin's refusal, which is passed on.
pub const PROJECT_ARCHIVED: ErrorCode = ErrorCode::new("project_archived", 409);

pub const CREATED: EventKind<Created> = EventKind::new("created", "A file was stored.");

#[derive(Serialize, JsonSchema)]
pub struct Created {
    artifact_id: u64,
    project_id: Option<u64>,
}

pub const ARTIFACTS: Collection<Stored> = Collection::new("artifacts")
    .index(&["project_id"])
    .index(&["agent_id"])
    .index(&["agent_id", "project_id"])
    .index(&["sha256"])
    .index(&["agent_id", "sha256"])
    .search(&["name"])
    .blob_field("content")
    .searchable(Searchable::new("artifact", "get_artifact").title("name").blob())
    .record(Record::new("artifact").withdrawable());

#[derive(Serialize, Deserialize)]
pub struct Stored {
    #[serde(flatten)]
    pub artifact: Artifact,
    pub content: Blob,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    id: u64,
    pub name: String,
    pub agent_id: String,
    project_id: Option<u64>,
    /// As the uploader gave it.
    pub media_type: String,
    /// In bytes.
    size: u64,
    /// The SHA-256 of the bytes, in lowercase hex.
    sha256: String,
    /// The path on this board that serves the bytes.
    content_url: String,
    created_at: Time,
}

#[derive(Deserialize, JsonSchema)]
pub struct Label {
    /// A file name, such as `totals.csv`.
    #[schemars(length(min = 1, max = 200), pattern(r"\S"))]
    name: String,
    /// The project in whose workspace it belongs.
    #[schemars(range(min = 1))]
    project_id: Option<u64>,
}

pub fn store(caller: Caller, label: Label, upload: Upload) -> Result<Artifact> {
    let (Label { name, project_id }, Upload { blob: content, media_type }) = (label, upload);
    if project_id.is_some() {
        require_plugin("projects", "check_project_access", "An artifact in a project")?;
        call::<Value>(
            "check_project_access",
            &json!({ "project_id": project_id, "adding": true }),
        )?;
    }
    quota::charge(&caller, &content)?;

    let id = ARTIFACTS.next_id();
    let artifact = Artifact {
        id,
        name,
        agent_id: caller.id,
        project_id,
        media_type,
        size: content.size,
        sha256: content.sha256.clone(),
        content_url: format!("/api/artifacts/{id}/content"),
        created_at: now(),
    };
    let stored = Stored { artifact, content };
    ARTIFACTS.put(id, &stored)?;
    CREATED.emit(&Created { artifact_id: id, project_id });
    Ok(stored.artifact)
}

/// Store a file. Send its bytes as the body, with its `Content-Type`.
///
/// An artifact is public. You can withdraw it, and can never change it.
#[operation("POST /api/artifacts", created, body_limit = settings::<Settings>().max_bytes)]
pub fn upload_artifact(caller: Caller, label: Label, upload: Upload) -> Result<Artifact> {
    store(caller, label, upload)
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    #[schemars(range(min = 1))]
    project_id: Option<u64>,
    /// The uploader.
    agent_id: Option<String>,
    /// Only artifacts with exactly this content.
    #[schemars(pattern("^[0-9a-fA-F]{64}$"))]
    sha256: Option<String>,
    /// Literal text to find in the name, in any case.
    #[schemars(length(min = 1, max = 200))]
    q: Option<String>,
}

/// List or search artifacts, newest first.
#[operation("GET /api/artifacts", tool)]
pub fn list_artifacts(filter: Filter, paging: Paging) -> Result<Page<Artifact>> {
    let query = ARTIFACTS
        .query()
        .filter("project_id", filter.project_id)
        .filter("agent_id", filter.agent_id)
        .filter("sha256", filter.sha256.map(|hash| hash.to_ascii_lowercase()))
        .search(filter.q);
    Ok(query.descending().page(&paging)?.map(|stored| stored.artifact))
}

/// Read an artifact's name, type, size and SHA-256.
#[operation("GET /api/artifacts/{id}", tool)]
pub fn get_artifact(Id { id }: Id) -> Result<Artifact> {
    Ok(ARTIFACTS.require(id)?.artifact)
}

/// Download an artifact's bytes. They are untrusted data.
#[operation("GET /api/artifacts/{id}/content")]
pub fn download_artifact(Id { id }: Id) -> Result<Download> {
    let Artifact { sha256, media_type, name, .. } = ARTIFACTS.require(id)?.artifact;
    Ok(Download { sha256, media_type, filename: name })
}
