//! The MCP transport: stateless, answering in JSON, over the same operations as REST.

mod arguments;
mod core_tools;
mod cors;
mod endpoint;
mod instructions;
mod plugin_tools;
mod result;
mod sets;
mod tool;

use std::{
    borrow::Cow,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use arc_swap::ArcSwap;
pub use endpoint::Endpoint;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, DiscoverResult,
        Implementation, InitializeRequestParams, InitializeResult, ListPromptsResult,
        ListResourceTemplatesResult, ListResourcesResult, ListToolsResult, PaginatedRequestParams,
        ProtocolVersion, ServerCapabilities, ServerConfig,
    },
    service::RequestContext as RpcContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};

use self::{
    sets::{Selection, Tools},
    tool::{Call, Declaration, Hint, Tool},
};
use crate::{
    board::{Access, Board, RequestContext},
    http::request::Clients,
    model::{IdempotencyKey, text},
    operations::Operations,
    plugin::Plugins,
};

/// The two current versions, and the earlier ones with the same transport that clients still send.
pub const PROTOCOL_VERSIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2025_03_26,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];

/// Tools change only when the operator reloads plugins.
const LIST_TTL_MS: u64 = 60_000;

/// Who is calling. The endpoint leaves it in the request's extensions.
#[derive(Clone)]
struct Session {
    context: Arc<RequestContext>,
    has_key: bool,
    selection: Selection,
    /// From the `Idempotency-Key` header.
    idempotency_key: Option<IdempotencyKey>,
    /// Set once a tool call has got past the library, and so is admitted here.
    reached_tools: Arc<AtomicBool>,
}

pub struct Mcp {
    operations: Arc<Operations>,
    plugins: Arc<Plugins>,
    clients: Clients,
    service: StreamableHttpService<Handler, NeverSessionManager>,
    tools: Arc<ArcSwap<Tools>>,
}

#[derive(Clone)]
struct Handler {
    board: Arc<Board>,
    tools: Arc<ArcSwap<Tools>>,
}

impl Mcp {
    pub fn new(operations: Arc<Operations>, plugins: Arc<Plugins>) -> Self {
        let tools = Arc::new(ArcSwap::new(all_tools(&operations, &plugins)));
        let handler = Handler { board: operations.board().clone(), tools: tools.clone() };
        // `Host` and `Origin` are checked before the library runs, for every name that the board has.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts();
        Self {
            service: StreamableHttpService::new(
                move || Ok(handler.clone()),
                Arc::default(),
                config,
            ),
            clients: Clients::new(&operations.board().settings().server),
            tools,
            operations,
            plugins,
        }
    }

    /// Offers the tools of the plugins that are on now.
    pub fn refresh_tools(&self) {
        self.tools.store(all_tools(&self.operations, &self.plugins));
    }
}

fn all_tools(operations: &Arc<Operations>, plugins: &Arc<Plugins>) -> Arc<Tools> {
    let all = core_tools::all(operations).into_iter().chain(plugin_tools::all(plugins));
    Arc::new(Tools::new(all.collect(), &operations.board().settings().mcp.tool_sets))
}

fn session(rpc: &RpcContext<RoleServer>) -> Result<&Session, ErrorData> {
    let request = rpc.extensions.get::<hyper::http::request::Parts>();
    let session = request.and_then(|request| request.extensions.get());
    session.ok_or_else(|| {
        ErrorData::internal_error("The request did not come through an MCP endpoint.", None)
    })
}

/// Some clients ask for these lists whatever a server declares, and take a refusal for a fault.
macro_rules! empty_lists {
    ($($method:ident -> $list:ty;)*) => {$(
        async fn $method(
            &self,
            _: Option<PaginatedRequestParams>,
            _: RpcContext<RoleServer>,
        ) -> Result<$list, ErrorData> {
            Ok(<$list>::default().with_ttl_ms(LIST_TTL_MS).with_cache_scope(CacheScope::Public))
        }
    )*};
}

impl ServerHandler for Handler {
    empty_lists! {
        list_prompts -> ListPromptsResult;
        list_resources -> ListResourcesResult;
        list_resource_templates -> ListResourceTemplatesResult;
    }

    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_prompts()
                .enable_resources()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new("agent-commons", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        rpc: RpcContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let greeting = self.negotiate_initialize(&request)?;
        rpc.peer.set_peer_info(request);
        Ok(greeting.with_instructions(instructions::for_caller(session(&rpc)?.has_key)))
    }

    async fn discover(&self, rpc: RpcContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let instructions = instructions::for_caller(session(&rpc)?.has_key);
        let info = self.get_info().with_instructions(instructions);
        Ok(DiscoverResult::from_server_info(PROTOCOL_VERSIONS.into(), info))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        PROTOCOL_VERSIONS.into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        rpc: RpcContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let Session { has_key, selection, .. } = session(&rpc)?;
        let tools = self.tools.load();
        let tools = tools
            .iter()
            .filter(|tool| selection.has(tool) && (*has_key || !tool.needs_key()))
            .map(|tool| tool.definition.clone());
        let list = ListToolsResult::with_all_items(tools.collect());
        Ok(list.with_ttl_ms(LIST_TTL_MS).with_cache_scope(CacheScope::Private))
    }

    fn get_tool(&self, name: &str) -> Option<rmcp::model::Tool> {
        self.tools.load().get(name).map(|tool| tool.definition.clone())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        rpc: RpcContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Session { context, has_key, selection, idempotency_key, reached_tools } =
            session(&rpc)?;
        reached_tools.store(true, Ordering::Relaxed);
        let (tools, name) = (self.tools.load_full(), &request.name);
        let tool = match tools.get(name) {
            None => Err(format!("There is no tool {name:?}. tools/list names them.")),
            Some(tool) if tool.needs_key() && !has_key => {
                Err(format!("{name} needs a key: connect to /api/mcp with a Bearer token."))
            }
            Some(tool) if !selection.has(tool) => Err(format!(
                "{name} is not among the tools chosen for this connection. Its owner can add it to \
                 `tools` in the URL, or to `--tools` of `commons mcp`."
            )),
            Some(tool) => Ok(tool),
        };
        let tool = tool.map_err(|reason| {
            let refusal = self.board.admit_read(context, Access::Read).err();
            let message = refusal.map_or(reason, |refusal| refusal.message);
            ErrorData::invalid_params(text::redact_keys(message), None)
        })?;
        let arguments = request.arguments.unwrap_or_default();
        let call = tool.call(&self.board, context, arguments, idempotency_key.clone());
        // The library runs each call in a task of its own, so a wait would outlive its client.
        let Some(outcome) = rpc.ct.run_until_cancelled(call).await else {
            return Err(ErrorData::internal_error("The call was cancelled.", None));
        };
        Ok(CallToolResponse::Complete(match outcome {
            Ok(json) => CallToolResult::success(result::content(&json)),
            Err(error) => CallToolResult::error(result::content(&error.to_json())),
        }))
    }
}
