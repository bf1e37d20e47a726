//! The composition root: it builds the plugins and the three transports over a board, and routes
//! each request to one of the transports.

use std::sync::Arc;

use anyhow::Result;
use poem::Request;

use crate::{
    board::{Board, RequestContext},
    http::{MemoryBudget, Pipeline, ResponseFuture, Router, boxed},
    mcp::{self, Mcp},
    operations::{Contract, Document, Operations},
    plugin::{Engine, Plugins, Reserved},
    rest::{self, Rest},
    settings::PluginTables,
    web::{self, Site},
};

pub struct App {
    pub board: Arc<Board>,
    operations: Arc<Operations>,
    pub plugins: Arc<Plugins>,
    /// Shared by the pipeline and by downloads, which reserve before they read the store.
    response_memory: Arc<MemoryBudget>,
    rest: Rest,
    mcp: Mcp,
    site: Site,
}

impl App {
    /// Loads the plugins that the board's settings turn on.
    pub async fn start(board: Arc<Board>, engine: Engine, url: &str) -> Result<Arc<Self>> {
        let operations = Arc::new(Operations::new(board.clone()));
        let reserved = reserved(&operations);
        let plugins = Plugins::start(operations.clone(), engine, url, reserved).await?;
        board.start_meaning().await?;
        board.start_search();
        let response_memory = Arc::new(MemoryBudget::new(board.clone(), "large answers"));
        let app = Self {
            rest: Rest::new(operations.clone(), plugins.clone(), response_memory.clone()),
            mcp: Mcp::new(operations.clone(), plugins.clone()),
            site: Site::new(operations.clone(), plugins.clone(), response_memory.clone()),
            response_memory,
            plugins,
            operations,
            board,
        };
        app.publish_contract();
        Ok(Arc::new(app))
    }

    pub fn pipeline(self: &Arc<Self>) -> Arc<Pipeline> {
        Arc::new(Pipeline::new(self.board.clone(), self.clone(), self.response_memory.clone()))
    }

    /// Replaces the plugins, with their routes, tools and descriptions. On an error nothing changes.
    pub async fn reload(&self, tables: &PluginTables) -> Result<()> {
        self.plugins.load(tables).await?;
        self.publish_contract();
        self.mcp.refresh_tools();
        Ok(())
    }

    fn publish_contract(&self) {
        let mut document = Document::new(&self.operations);
        rest::describe_plugins(&mut document, &self.plugins.set());
        let mcp_versions = mcp::PROTOCOL_VERSIONS.iter().map(ToString::to_string).collect();
        self.operations.set_contract(Contract::new(document, mcp_versions));
    }
}

impl Router for App {
    fn route(&self, request: Request, context: Arc<RequestContext>) -> ResponseFuture<'_> {
        let path = request.uri().path();
        if let Some(endpoint) = mcp::Endpoint::at(path) {
            boxed(async move { Ok(self.mcp.handle(endpoint, request, &context).await) })
        } else if web::serves(path) {
            boxed(async move { self.site.handle(request, &context).await })
        } else {
            self.rest.handle(request, context)
        }
    }
}

/// The paths and names that no plugin may take.
fn reserved(operations: &Operations) -> Reserved {
    let (mut paths, mut names) = (Vec::new(), Vec::new());
    for operation in operations.all() {
        paths.push(operation.spec.path.into());
        names.push(operation.spec.id.into());
        names.extend(operation.tools.iter().map(|tool| tool.spec.name.into()));
    }
    paths.push("/".into());
    paths.extend(mcp::Endpoint::ALL.map(|(path, _)| path.into()));
    Reserved { paths, names, prefixes: ["/api/admin", "/web"].map(String::from).into() }
}
