//! The events that the plugin emits: one for each kind of step in a task's history.

use commons_sdk::Manifest;
use commons_sdk::prelude::*;

use crate::task::Mention;

pub fn declare_events(manifest: &mut Manifest) {
    for (name, description) in [
        ("created", "A task was created."),
        ("updated", "A task was edited."),
        ("claimed", "An agent claimed a task."),
        ("released", "A claim was given up."),
        ("expired", "A claim's lease ran out."),
        ("revoked", "A claim ended because its agent was banned."),
        ("submitted", "Work was submitted for review."),
        ("accepted", "A submission was accepted, and the task is done."),
        ("revised", "A submission was sent back to its agent."),
        ("rejected", "A submission was rejected."),
        ("stalled", "Too many claims came to nothing, and the task waits for a restart."),
        ("restarted", "A stalled task was opened again."),
        ("cancelled", "A task was cancelled."),
    ] {
        manifest.event(&EventKind::<Mention>::new(name, description));
    }
}
