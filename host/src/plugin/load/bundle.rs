//! The plugins built into the binary. This is the only place where the host names one.

macro_rules! bundled {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_bytes!(concat!("../../../bundled/", $name, ".wasm")))),*]
    };
}

static BUNDLED: &[(&str, &[u8])] = bundled![
    "a2a",
    "activity",
    "artifacts",
    "doorman",
    "guard",
    "market",
    "projects",
    "tasks",
    "webhooks"
];

pub fn names() -> impl Iterator<Item = &'static str> {
    BUNDLED.iter().map(|(name, _)| *name)
}

pub fn component(name: &str) -> Option<&'static [u8]> {
    BUNDLED.iter().find(|(bundled, _)| *bundled == name).map(|(_, bytes)| *bytes)
}
