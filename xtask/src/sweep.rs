//! `cargo xtask sweep`: every operation through every transport, timed on a small and a large board.
//!
//! The cases are in `sweep/cases.txt`, and what the boards hold is in `sweep/contents.txt`.

mod board;
mod check;
mod coverage;
mod report;
mod round;
mod script;
mod timing;
mod transport;

use anyhow::{Result, ensure};
use clap::Args;

use self::board::{Board, SMALL, Sizes};
use self::report::Report;
use self::round::Vocabulary;
use crate::bench::data::{Data, Source};

const CASES: &str = include_str!("sweep/cases.txt");

#[derive(Args)]
pub struct Options {
    /// A large board of a tenth of the size
    #[arg(long)]
    quick: bool,
    /// Time only the cases whose line holds this text
    #[arg(long, value_name = "SUBSTRING", default_value = "", hide_default_value = true)]
    only: String,
    #[command(flatten)]
    source: Source,
    #[command(flatten, next_help_heading = "The large board")]
    large: Sizes,
}

pub fn run(options: Options) -> Result<()> {
    let cases = script::parse(CASES)?;
    let is_chosen = |name: &str| name.contains(&options.only);
    let chosen = cases.iter().filter(|case| case.steps.iter().any(|step| is_chosen(&step.line)));
    let chosen: Vec<_> = chosen.collect();
    ensure!(!chosen.is_empty(), "no line of xtask/src/sweep/cases.txt holds {:?}", options.only);

    let data = Data::open(options.source, &["--release"])?;
    let vocabulary = Vocabulary::of(&data.text)?;
    let small = Board::scratch(&data, &vocabulary, SMALL)?;
    coverage::require_cases(&small.running, &cases)?;
    let large = Board::scratch(&data, &vocabulary, options.large)?;

    let (mut report, mut failures) = (Report::default(), 0);
    for scenario in chosen {
        eprintln!("== {}", scenario.steps[0].line);
        for (side, board) in [&small.running, &large.running].into_iter().enumerate() {
            match timing::measure(board, scenario) {
                Ok(samples) => samples
                    .into_iter()
                    .filter(|sample| is_chosen(&sample.case))
                    .for_each(|sample| report.add(side, sample)),
                Err(error) => {
                    eprintln!("Failed on the board of {}: {error:#}", board.sizes);
                    failures += 1;
                }
            }
        }
    }
    print!("{}", report.markdown(options.large, &data.text.origin));
    ensure!(failures == 0, "{failures} scenarios failed, and the table leaves them out");
    Ok(())
}
