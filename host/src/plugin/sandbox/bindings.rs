//! The host's side of `wit/plugin.wit`.

wasmtime::component::bindgen!({
    path: "wit",
    world: "plugin",
    imports: {
        "commons:plugin/host.call": async | trappable,
        "commons:plugin/host.read-blob": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub use commons::plugin::{host, types};
