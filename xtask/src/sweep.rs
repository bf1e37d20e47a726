//! `cargo xtask sweep`.

#[derive(clap::Args)]
pub struct Options {}

pub fn run(_: Options) -> anyhow::Result<()> {
    anyhow::bail!("this task is not built yet")
}
