//! The tools that the core's operations declare.

use std::sync::Arc;

use super::{Call, Declaration, Hint, Tool, sets::CORE};
use crate::operations::{Context, Operation, Operations, Transport};

pub fn all(operations: &Arc<Operations>) -> Vec<Tool> {
    let declared = operations.all().iter().flat_map(|operation| {
        (0..operation.tools.len()).map(|index| tool(operations.clone(), operation.clone(), index))
    });
    declared.collect()
}

fn tool(operations: Arc<Operations>, operation: Arc<Operation>, index: usize) -> Tool {
    let (declared, called) = (&operation.tools[index], operation.clone());
    let run = move |Call { permit, arguments, idempotency_key, .. }| {
        let cx = Context::new(&operations, Transport::Mcp);
        (called.tools[index].handler)(cx, permit.with_idempotency_key(idempotency_key), arguments)
    };
    let (spec, access) = (&declared.spec, operation.spec.access);
    let hint = match access.is_write() {
        true if spec.is_destructive => Hint::Deletes,
        true => Hint::Adds,
        false => Hint::Reads,
    };
    let (name, description, input) = (spec.name, spec.description, declared.schema.clone());
    Tool::new(Declaration { name, description, source: CORE, access, hint, input }, run)
}
