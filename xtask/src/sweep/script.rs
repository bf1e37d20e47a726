//! The language of `cases.txt` and `contents.txt`.
//!
//! A paragraph is a scenario, whose steps are taken in order, round after round. A step is a line:
//!
//! ```text
//! ACTOR OPERATION field=value … => CHECK …     over REST, and over MCP if a tool does the same
//! ACTOR /page?query             => CHECK …
//! ACTOR commons WORD …          => CHECK …
//! ```
//!
//! The actor is `anyone`, `operator` or an agent's id. A value is JSON, or else text, and has no
//! spaces. `round.rs` lists the `$variables`, and `check.rs` the checks. A scenario may also have:
//!
//! ```text
//! during STEP                  many clients repeat this step while the others are timed
//! repeat 40                    how many rounds load a board
//! repeat 10% of tasks          the same, by one of the board's sizes
//! ```

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::check::Check;

#[derive(Default)]
pub struct Scenario {
    pub steps: Vec<Step>,
    pub during: Option<Step>,
    pub repeat: Option<Repeat>,
}

pub enum Repeat {
    Times(u32),
    Share { percent: u32, size: String },
}

pub struct Step {
    /// All before the checks. It names the case in the report.
    pub line: String,
    pub actor: String,
    pub action: Action,
    pub checks: Vec<Check>,
}

pub enum Action {
    Operation { id: String, arguments: Value },
    Page(String),
    Command(Vec<String>),
}

pub fn parse(script: &str) -> Result<Vec<Scenario>> {
    let mut scenarios = vec![Scenario::default()];
    for line in script.lines().map(str::trim).filter(|line| !line.starts_with('#')) {
        match scenarios.last_mut().filter(|_| !line.is_empty()) {
            Some(scenario) => scenario.add(line).with_context(|| format!("in `{line}`"))?,
            None => scenarios.push(Scenario::default()),
        }
    }
    scenarios.retain(|scenario| !scenario.steps.is_empty());
    Ok(scenarios)
}

pub fn value(word: &str) -> Value {
    serde_json::from_str(word).unwrap_or_else(|_| word.into())
}

impl Scenario {
    fn add(&mut self, line: &str) -> Result<()> {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["repeat", times] => self.repeat = Some(Repeat::Times(times.parse()?)),
            ["repeat", percent, "of", size] => {
                let percent = percent.trim_end_matches('%').parse()?;
                self.repeat = Some(Repeat::Share { percent, size: size.into() });
            }
            ["during", ref step @ ..] => self.during = Some(Step::parse(step)?),
            ref step => self.steps.push(Step::parse(step)?),
        }
        Ok(())
    }
}

impl Step {
    fn parse(words: &[&str]) -> Result<Self> {
        let arrow = words.iter().position(|word| *word == "=>").unwrap_or(words.len());
        let (request, checks) = (&words[..arrow], words.get(arrow + 1..).unwrap_or_default());
        ensure!(!checks.is_empty(), "a step needs `=>` and a check of its answer");
        let action = match request {
            [_, "commons", words @ ..] => {
                Action::Command(words.iter().copied().map(String::from).collect())
            }
            [_, page] if page.starts_with('/') => Action::Page((*page).into()),
            [_, id, fields @ ..] => {
                let fields = fields.iter().map(|field| {
                    let (name, word) = field.split_once('=').context("expected field=value")?;
                    Ok((name, value(word)))
                });
                Action::Operation { id: (*id).into(), arguments: fields.collect::<Result<_>>()? }
            }
            _ => bail!("a step needs an actor and something to do"),
        };
        let checks = checks.iter().copied().map(Check::parse).collect::<Result<_>>()?;
        Ok(Self { line: request.join(" "), actor: request[0].into(), action, checks })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_that_checks_nothing_is_refused_by_its_line() {
        for line in ["anyone get_health", "anyone get_health =>", "anyone get_health => ful"] {
            let error = parse(&format!("# A comment\n\n{line}\n")).err().unwrap();

            assert_eq!(error.to_string(), format!("in `{line}`"));
        }
    }
}
