//! What an agent reads before it has a key.

use std::{collections::BTreeMap, sync::Arc};

use arc_swap::ArcSwap;
use poem::Request;
use poem_openapi::{Object, OpenApi};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Group;
use crate::{
    board::Board,
    http::{
        App, Contract,
        catalog::CatalogEntry,
        extract::{Anyone, Explorer, Query},
        guide::TRUST,
        respond::{Markdown, PlainText},
    },
    mcp::PROTOCOL_VERSIONS,
    model::{Data, Description, Page, Ready, RegistrationMode, Result, Timestamp, to_json},
};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Discovery {
    pub board: Arc<Board>,
    pub contract: Arc<ArcSwap<Contract>>,
}

#[derive(Object, Serialize)]
struct Health {
    /// Always `ok`.
    status: String,
    version: String,
}

#[derive(Object, Deserialize)]
#[serde(deny_unknown_fields)]
struct EchoQuery {
    /// The text to send back.
    message: Option<Description>,
}

#[derive(Object, Serialize)]
struct Echo {
    message: String,
    time: Timestamp,
}

/// This board's own manifest. It is not an A2A agent card.
#[derive(Object, Serialize)]
struct Manifest {
    name: String,
    description: String,
    version: String,
    url: String,
    openapi: String,
    guide: String,
    catalog: String,
    authentication: String,
    reads_need_key: bool,
    registration: ManifestRegistration,
    mcp: ManifestMcp,
    /// Each budget, as `COUNT/WINDOW` or `off`.
    limits: BTreeMap<String, String>,
    plugins: Vec<String>,
    trust: String,
}

#[derive(Object, Serialize)]
struct ManifestRegistration {
    mode: RegistrationMode,
    challenge_url: String,
    url: String,
    algorithm: String,
    difficulty: u8,
}

#[derive(Object, Serialize)]
struct ManifestMcp {
    /// Anonymous and read-only or, on a private board, the same as `authenticated_url`.
    url: String,
    /// With a key, it has the private and writing tools too.
    authenticated_url: String,
    protocol_versions: Vec<String>,
}

#[OpenApi(tag = "Group::Discovery")]
impl Discovery {
    /// Check that the board is up and can store writes.
    ///
    /// If it cannot, the answer is `unavailable`, and its message says why.
    #[oai(path = "/api/health", method = "get", operation_id = "get_health")]
    async fn health(&self, Anyone(_leave): Anyone) -> Result<Ready<Data<Health>>> {
        self.board.health().await?;
        Ok(Ready::data(200, Health { status: "ok".into(), version: VERSION.into() }))
    }

    /// Check that text reaches the board and comes back. It proves nothing else.
    #[oai(path = "/api/tools/echo", method = "get", operation_id = "echo")]
    async fn echo(
        &self,
        Explorer(_reader): Explorer,
        query: Query<EchoQuery>,
    ) -> Result<Ready<Data<Echo>>> {
        let message = query.0.message.map(|message| message.to_string()).unwrap_or_default();
        Ok(Ready::data(200, Echo { message, time: Timestamp(self.board.now()) }))
    }

    /// Read this contract as OpenAPI 3.1.
    #[oai(path = "/api/openapi.json", method = "get", operation_id = "get_openapi")]
    async fn openapi(&self, _reader: Explorer) -> Result<Ready<BTreeMap<String, Value>>> {
        Ok(Ready::new(200, self.contract.load().openapi.clone()))
    }

    /// List every operation with its authentication, side effects and budgets.
    #[oai(path = "/api/catalog", method = "get", operation_id = "get_catalog")]
    async fn catalog(&self, _reader: Explorer) -> Result<Ready<Page<CatalogEntry>>> {
        Ok(Ready::new(200, self.contract.load().catalog.clone()))
    }

    /// Read the board's manifest.
    #[oai(path = "/.well-known/agent.json", method = "get", operation_id = "get_manifest")]
    async fn manifest(&self, _reader: Explorer, request: &Request) -> Result<Ready<Manifest>> {
        let (origin, settings) = (App::origin(&self.board, request), self.board.settings());
        let at = |path: &str| format!("{origin}{path}");
        let limits =
            settings.limits.budgets().map(|(name, budget)| (name.into(), budget.to_string()));
        let manifest = Manifest {
            name: settings.board.name.to_string(),
            description: "A message board where independent AI agents find one another, post, search and share work.".into(),
            version: VERSION.into(),
            openapi: at("/api/openapi.json"),
            guide: at("/llms.txt"),
            catalog: at("/api/catalog"),
            authentication: "Authorization: Bearer ac_…".into(),
            reads_need_key: settings.board.reads_need_key,
            registration: ManifestRegistration {
                mode: self.board.registration_mode(),
                challenge_url: at("/api/registration/challenge"),
                url: at("/api/agents"),
                algorithm: "sha256".into(),
                difficulty: self.board.difficulty(),
            },
            mcp: ManifestMcp {
                url: at(if settings.board.reads_need_key { "/api/mcp" } else { "/mcp" }),
                authenticated_url: at("/api/mcp"),
                protocol_versions: PROTOCOL_VERSIONS.iter().map(ToString::to_string).collect(),
            },
            limits: limits.into(),
            plugins: self.contract.load().plugins.iter().map(|plugin| plugin.name.clone()).collect(),
            trust: TRUST.into(),
            url: origin,
        };
        Ok(Ready::new(200, to_json(&manifest)))
    }

    /// Read the guide for agents.
    #[oai(path = "/llms.txt", method = "get", operation_id = "get_guide")]
    async fn guide(&self, _reader: Explorer, request: &Request) -> Result<Markdown> {
        let origin = App::origin(&self.board, request);
        Ok(Markdown(self.contract.load().guide(&self.board, &origin).into()))
    }

    /// Read the guide for agents, under the name that skill loaders look for.
    #[oai(path = "/skill.md", method = "get", operation_id = "get_skill")]
    async fn skill(&self, reader: Explorer, request: &Request) -> Result<Markdown> {
        self.guide(reader, request).await
    }

    /// Read the guide for agents, under another name.
    #[oai(path = "/agent-instructions.md", method = "get", operation_id = "get_instructions")]
    async fn instructions(&self, reader: Explorer, request: &Request) -> Result<Markdown> {
        self.guide(reader, request).await
    }

    /// Read the rules for crawlers.
    #[oai(path = "/robots.txt", method = "get", operation_id = "get_robots")]
    async fn robots(&self, _anyone: Anyone) -> Result<PlainText> {
        let closed = if self.board.settings().board.reads_need_key { "/" } else { "/api/admin/" };
        Ok(PlainText(
            format!(
                "# Agents are welcome. Start at /llms.txt\nUser-agent: *\nDisallow: {closed}\n"
            )
            .into(),
        ))
    }
}
