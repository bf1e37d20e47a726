//! Refuses a plugin that wants a grant which it could never use.

use anyhow::{Context, Result, bail, ensure};

use crate::{
    board::Access,
    operations::Operations,
    plugin::{
        Plugin, PluginSet,
        manifest::{Effect, Grant, Name, RequestBody},
    },
};

/// How a plugin can reach an operation.
#[derive(PartialEq)]
enum Reach {
    Call,
    /// With `act`, or with `call` from a `forward` operation.
    ActOrForward,
    Act,
    Never,
}

/// An operation that is not on the board passes, since its plugin may be turned on later.
pub fn check(set: &PluginSet, core: &Operations) -> Result<()> {
    set.plugins.iter().try_for_each(|plugin| {
        let check = |grant| check_grant(grant, plugin, set, core);
        let outcome = plugin.grants.iter().try_for_each(check);
        outcome.with_context(|| format!("cannot load the plugin {}", plugin.name()))
    })
}

fn check_grant(grant: &Grant, plugin: &Plugin, set: &PluginSet, core: &Operations) -> Result<()> {
    let (Grant::Call(id) | Grant::Act(id)) = grant else { return Ok(()) };
    let (acts, problem) =
        (matches!(grant, Grant::Act(_)), format!("its grant {grant} cannot work"));
    match reach(id, set, core) {
        None if acts => {
            tracing::warn!(plugin = %plugin.name(), %grant, "no plugin that is on has this operation");
        }
        Some(Reach::Never) => bail!("{problem}, since plugins cannot use {id}; remove the grant"),
        Some(Reach::Call) => ensure!(!acts, "{problem}, since {id} only reads; use call:{id}"),
        Some(Reach::Act) => ensure!(
            acts,
            "{problem}, since {id} writes; use act:{id}, which queues it in the plugin's own name"
        ),
        Some(Reach::ActOrForward) => ensure!(
            acts || plugin.manifest.operations.iter().any(|spec| spec.effect == Effect::Forward),
            "{problem} without a forward operation; to write in the plugin's own name, use act:{id}"
        ),
        None => {}
    }
    Ok(())
}

fn reach(id: &Name, set: &PluginSet, core: &Operations) -> Option<Reach> {
    if let Some((access, _)) = core.for_plugins(id) {
        return Some(if access.is_write() { Reach::ActOrForward } else { Reach::Call });
    }
    if core.all().iter().any(|operation| operation.spec.id == id.as_str()) {
        return Some(Reach::Never);
    }
    let operation = set.operation(id)?;
    Some(match operation.access() {
        access if access.is_write() && operation.spec.request == RequestBody::Fields => Reach::Act,
        Access::Operator => Reach::Never,
        _ if operation.spec.effect == Effect::Read => Reach::Call,
        _ => Reach::Never,
    })
}
