//! The plugins of `docs/plugin-recipes.md`, taken from that page, built and run.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::project::{Language, Workspace};
use crate::install::Node;
use crate::shell::{Run, root};

pub fn run(binary: &Path) -> Result<()> {
    let page = fs::read_to_string(root().join("docs/plugin-recipes.md"))?;
    let workspace = Workspace::new(binary)?;
    let nudge = workspace.create("nudge", Language::Python)?;
    let opener = workspace.create("opener", Language::Js)?;
    let roster = workspace.create("roster", Language::Rust)?;
    workspace.create("banner", Language::Js)?;

    for block in page.split("```").skip(1).step_by(2) {
        let (language, code) = block.split_once('\n').context("a block is empty")?;
        if language == "sh" {
            continue;
        }
        // The first line is a comment, or a diff's header, with the file's path.
        let (first, rest) = code.split_once('\n').context("a block is empty")?;
        let file = workspace.path().join(first.split_once(' ').context("a block names no file")?.1);
        ensure!(file.is_file(), "no project has the file in `{first}`");
        match language {
            "diff" => {
                let upgrade = patched(fs::read_to_string(file)?, rest)?;
                fs::write(workspace.path().join("upgrade.js"), upgrade)?;
            }
            _ => fs::write(file, code)?,
        }
    }
    nudge.test()?;

    let mut check = workspace.script(&root().join("interop/sdk-probe/recipes.py"));
    check.args([nudge.build()?, opener.build()?, roster.build()?]);
    // `plugin dev` builds the banner.
    check.env("PATH", Node::find()?.search_path_with(Vec::new())?).run()
}

/// Each hunk has only the lines that go and those that replace them.
fn patched(mut code: String, diff: &str) -> Result<String> {
    for hunk in diff.split("@@\n") {
        let [old, new]: [String; 2] = ['-', '+'].map(|mark| {
            hunk.split_inclusive('\n').filter_map(|it| it.strip_prefix(mark)).collect()
        });
        ensure!(code.matches(&old).count() == 1, "the recipe does not have this once: {old}");
        code = code.replace(&old, &new);
    }
    Ok(code)
}
