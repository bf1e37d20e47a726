//! The core's operations, each declared once.
//!
//! A file in `resources/` declares an operation's id, route, access, errors and handler, and whether
//! it is also an MCP tool or open to plugins. The REST route, the tool, a plugin's `call`, the
//! OpenAPI document and the catalog are all derived from that. `docs/adding-an-operation.md` works
//! through an example.

mod contract;
mod declaration;
mod input;
mod output;
mod resources;
mod tool;

use std::sync::Arc;

use arc_swap::ArcSwap;
pub use contract::{Authentication, CatalogEntry, Contract, Document, TRUST, join_script};
pub use declaration::{JsonHandler, Operation, Spec};
pub use input::{PathParameters, RestRequest};
pub use output::Markdown;
pub use tool::{MAX_RESULT_BYTES, Tool, ToolSpec};

use crate::board::{Access, Board};

/// The core's operations, bound to one board.
pub struct Operations {
    board: Arc<Board>,
    all: Vec<Arc<Operation>>,
    /// Replaced as a whole whenever the plugins change.
    contract: ArcSwap<Contract>,
}

impl Operations {
    pub fn new(board: Arc<Board>) -> Self {
        let all = resources::declare_all(&board).into_iter().map(Arc::new).collect();
        Self { board, all, contract: ArcSwap::default() }
    }

    pub fn board(&self) -> &Arc<Board> {
        &self.board
    }

    /// In the order in which they are declared.
    pub fn all(&self) -> &[Arc<Operation>] {
        &self.all
    }

    /// The access and the handler of the operation with this id, if plugins may call it.
    pub fn for_plugins(&self, id: &str) -> Option<(Access, &JsonHandler)> {
        let operation = self.all.iter().find(|operation| operation.spec.id == id)?;
        Some((operation.spec.access, operation.plugin_handler.as_deref()?))
    }

    pub fn contract(&self) -> Arc<Contract> {
        self.contract.load_full()
    }

    pub fn set_contract(&self, contract: Contract) {
        self.contract.store(Arc::new(contract));
    }
}

/// How a call reached an operation.
#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Rest,
    Mcp,
    /// A form on the pages.
    Web,
    Plugin,
}

/// A handler's first argument: the board, and the limits of the transport that called it.
pub struct Context {
    operations: Arc<Operations>,
    transport: Transport,
}

impl Context {
    pub fn new(operations: &Arc<Operations>, transport: Transport) -> Self {
        Self { operations: operations.clone(), transport }
    }

    fn board(&self) -> &Arc<Board> {
        &self.operations.board
    }

    fn contract(&self) -> Arc<Contract> {
        self.operations.contract()
    }

    /// The size past which a page must end early.
    fn max_page_bytes(&self) -> usize {
        if self.transport == Transport::Mcp { MAX_RESULT_BYTES } else { usize::MAX }
    }

    /// Whether a long poll is allowed. A plugin that waited would use up its time limit.
    fn may_wait(&self) -> bool {
        self.transport != Transport::Plugin
    }
}
