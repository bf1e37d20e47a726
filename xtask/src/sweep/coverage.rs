//! Refuses to sweep while the board offers anything that no case uses.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};

use super::board::Board;
use super::script::{Action, Scenario};
use super::transport::tool_name;
use crate::http::Request;
use crate::shell::{Run, command};

/// All but `help` run until they are stopped, and `cargo xtask bench` times the start of `serve`.
const UNTIMED_COMMANDS: &[&str] = &["serve", "plugin dev", "mcp", "work", "help"];

pub fn require_cases(board: &Board, cases: &[Scenario]) -> Result<()> {
    let front_page = Request::get("/web").text(board.server.address)?;
    let offered = (board.routes.keys().map(|id| format!("operation {id}")))
        .chain(board.tools.iter().map(|name| format!("tool {name}")))
        .chain(menu(&front_page).map(|path| format!("page {path}")))
        .chain(commands(&board.data.binary, "")?.into_iter().map(|it| format!("command {it}")));
    require(offered, cases)
}

fn require(offered: impl Iterator<Item = String>, cases: &[Scenario]) -> Result<()> {
    let used: BTreeSet<String> =
        cases.iter().flat_map(|case| &case.steps).flat_map(|step| uses(&step.action)).collect();
    let missing: Vec<String> = offered.filter(|entry| !used.contains(entry)).collect();
    ensure!(
        missing.is_empty(),
        "add cases to xtask/src/sweep/cases.txt for: {}",
        missing.join(", ")
    );
    Ok(())
}

fn uses(action: &Action) -> Vec<String> {
    match action {
        Action::Operation { id, arguments } => {
            vec![format!("operation {id}"), format!("tool {}", tool_name(id, arguments))]
        }
        Action::Page(target) => vec![format!("page {target}")],
        Action::Command(words) => {
            (1..=words.len()).map(|end| format!("command {}", words[..end].join(" "))).collect()
        }
    }
}

/// The pages and assets that every page links to: those before its main part.
fn menu(page: &str) -> impl Iterator<Item = &str> {
    let frame = page.split("<main").next().unwrap_or_default();
    frame.split(['"', '?']).filter(|piece| piece.starts_with("/web"))
}

/// Every command below `parent`, as the help lists them.
fn commands(binary: &Path, parent: &str) -> Result<Vec<String>> {
    let help = command(binary).args(parent.split_whitespace()).arg("-h").read()?;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let mut found = Vec::new();
    for name in listed.map_while(|line| line.split_whitespace().next()) {
        let path = format!("{parent} {name}").trim().to_owned();
        if !UNTIMED_COMMANDS.iter().any(|untimed| [name, &path].contains(untimed)) {
            found.extend(commands(binary, &path)?);
            found.push(path);
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::super::{CASES, script};
    use super::*;
    use crate::shell::root;

    #[test]
    fn every_operation_in_the_published_contract_has_a_case() {
        let contract = fs::read_to_string(root().join("schemas/openapi.json")).unwrap();
        let ids = contract.split(r#""operationId": ""#).skip(1);
        let ids: Vec<_> = ids.map(|rest| rest.split('"').next().unwrap()).collect();

        assert!(ids.contains(&"create_task"));
        let offered = ids.iter().map(|id| format!("operation {id}"));
        require(offered, &script::parse(CASES).unwrap()).unwrap();
    }

    #[test]
    fn whatever_has_no_case_is_named() {
        let cases = script::parse("hub get_me => id=hub\nhub commons admin hide 1 => ~1").unwrap();
        let offered = ["tool whoami", "tool vote", "command admin hide", "command admin held"];

        let error = require(offered.map(String::from).into_iter(), &cases).unwrap_err();

        assert!(error.to_string().ends_with("for: tool vote, command admin held"), "{error}");
    }
}
