//! Seeded damage to the files of a stopped board, which must never end in a wrong answer.

mod fault;
mod outcome;

use std::collections::BTreeMap;
use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::fault::Fault;
use self::outcome::{COLUMNS, Outcome};
use super::audit::Audit;
use super::dataset::{Dataset, Kind, RecordId, Size};
use super::{folder_bytes, in_parallel, megabytes};
use crate::chaos::SMALL_MEMTABLE;
use crate::hosts::{Host, Testbed};

/// Several batches, so that each kind of record is in old tables, in new ones and in the log.
const BATCHES: usize = 4;
const BATCH: Size = Size { posts: 400, artifacts: 6, artifact_bytes: 40_000 };
/// No write that is older than this at a kill may be lost without notice.
const MAX_HIDDEN_AGE: Duration = Duration::from_secs(2);
/// Posts written just before the kill.
const LAST_POSTS: usize = 10;
const SALVAGE_ONE_IN: usize = 5;

/// A stopped board that each trial copies.
struct Sample {
    host: Host,
    how_stopped: &'static str,
    last_posts: Vec<RecordId>,
}

struct Experiment<'a> {
    testbed: Testbed<'a>,
    dataset: Dataset,
    samples: [Sample; 2],
}

/// What a board did on a damaged folder.
struct Served {
    outcome: Outcome,
    /// Whether it served every record as it was written.
    is_intact: bool,
    details: String,
    log: String,
}

struct Trial {
    file_kind: String,
    outcome: Outcome,
    log_names_file: bool,
    verify_found_damage: bool,
    /// How many records a salvage lost, if one was tried and saved anything.
    salvage_loss: Option<usize>,
    failures: Vec<String>,
}

pub fn run(testbed: Testbed, seed: u64, count: usize, jobs: usize) -> Result<()> {
    let experiment = Experiment::prepare(testbed, &mut Rng::with_seed(seed))?;
    let mut rng = Rng::with_seed(!seed);
    let seeds: Vec<u64> = (0..count).map(|_| rng.u64(..)).collect();
    let trials = in_parallel(
        count,
        jobs,
        || Ok(()),
        |(), number| {
            let trial = experiment.trial(number, &mut Rng::with_seed(seeds[number]));
            trial.with_context(|| format!("trial {number} could not be run"))
        },
    )?;
    experiment.report(&trials);
    let failed = trials.iter().filter(|trial| !trial.failures.is_empty()).count();
    ensure!(failed == 0, "{failed} of {count} trials failed");
    Ok(())
}

/// Whether the command succeeded, and all that it printed.
fn output(command: &mut Command) -> Result<(bool, String)> {
    let output = command.output()?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    Ok((output.status.success(), text))
}

impl<'a> Experiment<'a> {
    fn prepare(testbed: Testbed<'a>, rng: &mut Rng) -> Result<Self> {
        let mut killed = testbed.portable_host("sample-killed", SMALL_MEMTABLE)?;
        let board = killed.start()?;
        let mut dataset = Dataset::new(board)?;
        (0..BATCHES).try_for_each(|_| dataset.write(board, BATCH, rng))?;
        sleep(MAX_HIDDEN_AGE);
        let last_posts =
            (0..LAST_POSTS).map(|_| dataset.post(board, rng)).collect::<Result<_>>()?;
        killed.kill()?;

        let mut clean = testbed.copy_of(&killed, "sample-clean", SMALL_MEMTABLE)?;
        Audit::of(clean.start()?, &dataset)?.ensure_intact().context("before any damage")?;
        clean.stop()?;

        let samples = [
            Sample { host: killed, how_stopped: "killed", last_posts },
            Sample { host: clean, how_stopped: "stopped", last_posts: Vec::new() },
        ];
        for Sample { host, how_stopped, .. } in &samples {
            let mut copy = testbed.copy_of(host, "undamaged", SMALL_MEMTABLE)?;
            let (is_sound, text) = output(&mut copy.commons("verify"))?;
            ensure!(is_sound, "`verify` refused an undamaged board that was {how_stopped}: {text}");
            Audit::of(copy.start()?, &dataset)?.ensure_intact().context("after `verify`")?;
            copy.remove()?;
        }
        Ok(Self { testbed, dataset, samples })
    }

    fn trial(&self, number: usize, rng: &mut Rng) -> Result<Trial> {
        let sample = &self.samples[number % 2];
        let fault = Fault::choose(&sample.host.data_folder(), rng)?;
        let damaged_copy = |purpose: &str| {
            let name = format!("trial-{number}-{purpose}");
            let copy = self.testbed.copy_of(&sample.host, &name, SMALL_MEMTABLE)?;
            fault.apply(&copy.data_folder()).map(|()| copy)
        };
        let mut failures = Vec::new();

        let mut host = damaged_copy("serve")?;
        // Half run it on the folder that is served next, where it must not cover up the damage.
        let separate = rng.bool().then(|| damaged_copy("verify")).transpose()?;
        let verified = output(&mut separate.as_ref().unwrap_or(&host).commons("verify"))?;
        separate.map(Host::remove).transpose()?;
        let Served { outcome, is_intact, details, log } = self.serve(&mut host, sample, &fault)?;
        if !outcome.is_acceptable() {
            failures.push(format!("{}: {details}", COLUMNS[outcome.column()]));
        }
        match &verified {
            (true, _) if !is_intact && !matches!(outcome, Outcome::HiddenLoss { .. }) => {
                failures.push(format!("`verify` passed a damaged store: {details}"));
            }
            (false, text) if !fault.is_named_in(text) => {
                failures.push(format!("`verify` failed without naming the damage: {text}"));
            }
            _ => {}
        }

        let mut salvage_loss = None;
        if number.is_multiple_of(SALVAGE_ONE_IN) {
            match self.salvage(damaged_copy("salvage")?, number, &fault) {
                Ok(loss) => salvage_loss = loss,
                Err(error) => failures.push(format!("salvage: {error:#}")),
            }
        }

        for failure in &failures {
            let (how_stopped, failure) = (sample.how_stopped, failure.trim());
            eprintln!("Trial {number}, {how_stopped}, {fault}\n  {failure:.600}");
        }
        if failures.is_empty() {
            host.remove()?;
        }
        let verify_found_damage = !verified.0;
        Ok(Trial {
            file_kind: fault.file_kind(),
            outcome,
            log_names_file: fault.is_file_named_in(&log),
            verify_found_damage,
            salvage_loss,
            failures,
        })
    }

    fn serve(&self, host: &mut Host, sample: &Sample, fault: &Fault) -> Result<Served> {
        let board = match host.start() {
            Ok(board) => board,
            Err(error) => {
                let log = error.to_string();
                let is_named = fault.is_named_in(&log);
                let outcome =
                    if is_named { Outcome::RefusedToStart } else { Outcome::UnexplainedRefusal };
                return Ok(Served { outcome, is_intact: false, details: log.clone(), log });
            }
        };
        let audit = Audit::of(board, &self.dataset)?;
        let log = host.running()?.log();
        host.kill()?;
        let outcome = Outcome::of(&audit, fault, &sample.last_posts, &log);
        Ok(Served { outcome, is_intact: audit.has_every_record(), details: audit.summary(), log })
    }

    /// Saves what is readable and restores it. Returns how many records that lost, or nothing if
    /// the salvage said that it could save none.
    fn salvage(&self, damaged: Host, number: usize, fault: &Fault) -> Result<Option<usize>> {
        let backup = damaged.data_folder().with_file_name("salvaged.jsonl");
        let (succeeded, text) = output(damaged.commons("backup").arg("--salvage").arg(&backup))?;
        if !backup.exists() {
            ensure!(!succeeded && fault.is_named_in(&text), "it saved nothing, and said: {text}");
            return damaged.remove().map(|()| None);
        }
        let mut restored = self.testbed.portable_host(&format!("trial-{number}-restored"), "")?;
        let (is_restored, refusal) = output(restored.commons("restore").arg(&backup))?;
        ensure!(is_restored, "`restore` refused the salvaged backup: {refusal}");
        let audit = Audit::of(restored.start()?, &self.dataset)?;
        // An agent whose row is lost comes back with a blank profile, and the salvage must name it.
        let notice = text.lines().find(|line| line.contains("reset-key")).unwrap_or_default();
        let is_announced = |(kind, id): &RecordId| *kind == Kind::Agent && notice.contains(&**id);
        let is_honest = audit.altered.iter().all(is_announced) && audit.has_new_epoch;
        ensure!(is_honest, "{}", audit.summary());
        restored.remove()?;
        damaged.remove()?;
        Ok(Some(audit.missing.len() + audit.altered.len() + audit.errors.len()))
    }

    fn report(&self, trials: &[Trial]) {
        let size = megabytes(folder_bytes(&self.samples[0].host.data_folder()));
        let (count, records) = (trials.len(), self.dataset.live.len());
        println!("{count} trials of damage to a store of {records} records in {size:.1} MB\n");

        let mut rows = BTreeMap::<_, [usize; COLUMNS.len()]>::new();
        for trial in trials {
            for row in [(0, format!("`{}`", trial.file_kind)), (1, "All".into())] {
                rows.entry(row).or_default()[trial.outcome.column()] += 1;
            }
        }
        println!("| File | {} |\n|---|{}", COLUMNS.join(" | "), "--:|".repeat(COLUMNS.len()));
        for ((_, name), counts) in rows {
            println!("| {name} | {} |", counts.map(|count| count.to_string()).join(" | "));
        }
        println!();

        let is_refusal = |trial: &&Trial| {
            matches!(trial.outcome, Outcome::RefusedToStart | Outcome::RefusedReads)
        };
        let refusals = trials.iter().filter(is_refusal);
        let named = refusals.clone().filter(|trial| trial.log_names_file).count();
        println!("  {named} of the {} refusals gave the damaged file's own name", refusals.count());
        let hidden = trials.iter().filter_map(|trial| match trial.outcome {
            Outcome::HiddenLoss { posts } => Some(posts),
            _ => None,
        });
        if let Some(posts) = hidden.max() {
            println!("  The largest hidden loss was the last {posts} posts before the kill");
        }
        let found = trials.iter().filter(|trial| trial.verify_found_damage).count();
        println!("  `verify` reported damage in {found} trials");
        let losses: Vec<_> = trials.iter().filter_map(|trial| trial.salvage_loss).collect();
        println!(
            "  Of {} salvages, {} gave a board with nothing wrong in it, and {} of those lost nothing",
            count.div_ceil(SALVAGE_ONE_IN),
            losses.len(),
            losses.iter().filter(|loss| **loss == 0).count(),
        );
    }
}
