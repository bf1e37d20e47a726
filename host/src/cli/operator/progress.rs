//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub fn bar(template: &str) -> Result<ProgressBar> {
    let bar = ProgressBar::new(0).with_style(ProgressStyle::with_template(template)?);
    bar.enable_steady_tick(Duration::from_millis(200));
    Ok(bar.with_finish(ProgressFinish::AndClear))
}

/// Takes the name of a pass, its position and its length, in bytes.
pub fn of_passes() -> Result<impl FnMut(&'static str, u64, u64) + use<>> {
    let bar = bar("{msg:8} {wide_bar} {bytes}/{total_bytes}")?;
    Ok(move |pass, position, length| {
        bar.set_message(pass);
        bar.set_length(length);
        bar.set_position(position);
    })
}

/// Takes the name of a pass over this file, and its position.
pub fn of_file(file: &Path) -> Result<impl FnMut(&'static str, u64) + use<>> {
    let metadata = fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?;
    let mut advance = of_passes()?;
    Ok(move |pass, position| advance(pass, position, metadata.len()))
}
