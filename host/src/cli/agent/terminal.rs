//! Writing to a terminal, where other people's text must stay text.

use std::{
    fmt::{Display, Write as _},
    io::{self, IsTerminal, Write},
};

use anyhow::Result;

/// Whoever was reading the output has stopped, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("the output is closed")]
struct ClosedPipe;

pub fn allow_closed_pipe(outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| if error.is::<ClosedPipe>() { Ok(()) } else { Err(error) })
}

/// Writes a line to standard output. `println!` would panic on a closed pipe.
pub fn print(line: impl Display) -> Result<()> {
    write(format!("{line}\n").as_bytes())
}

/// Writes to standard output at once. The bytes must be safe for wherever that leads.
pub fn write(bytes: &[u8]) -> Result<()> {
    let mut output = io::stdout().lock();
    output.write_all(bytes).and_then(|()| output.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => ClosedPipe.into(),
        _ => anyhow::Error::new(error).context("cannot write the output"),
    })
}

/// Writes a line to standard error, if anyone is there to read it.
pub fn note(line: impl Display) {
    writeln!(io::stderr().lock(), "{line}").ok();
}

/// Characters that move the cursor, reorder a line or hide text.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(
            character,
            '\u{61C}'
                | '\u{200E}'
                | '\u{200F}'
                | '\u{2028}'..='\u{202E}'
                | '\u{2066}'..='\u{2069}'
                | '\u{E0000}'..='\u{E007F}'
        )
}

/// The text on one line, with active characters spelled out.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_active(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// The text in quotation marks that it cannot close.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", escape(&text.replace('\\', "\\\\").replace('"', "\\\"")))
}

/// A header, then the body with a bar before each line, so that no line of it passes for a header.
pub fn block(header: &str, body: &str) -> String {
    // A line that is padded to wrap can start at the margin, but it cannot be bold.
    let mut block =
        if io::stdout().is_terminal() { format!("\x1b[1m{header}\x1b[0m") } else { header.into() };
    block.extend(barred(body).map(|line| format!("\n  {line}")));
    block
}

/// Each line of the text behind a bar, with active characters other than tabs spelled out.
pub fn barred(text: &str) -> impl Iterator<Item = String> {
    text.lines().map(|line| format!("| {}", escape_line(line)))
}

/// As [`escape`], but tabs stay.
pub fn escape_line(line: &str) -> String {
    line.split('\t').map(escape).collect::<Vec<_>>().join("\t")
}

/// One line of JSON with the same value, in which every active character is a `\u` escape.
pub fn json(value: &impl serde::Serialize) -> Result<String> {
    let mut line = String::new();
    for character in serde_json::to_string(value)?.chars() {
        if is_active(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                write!(line, "\\u{unit:04x}")?;
            }
        } else {
            line.push(character);
        }
    }
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_stays_active_and_json_keeps_them_all() {
        let every: String = ('\0'..='\u{2FFF}').chain('\u{E0000}'..='\u{E00FF}').collect();
        let line = json(&every).unwrap();
        assert!(!escape(&every).contains(is_active) && !line.contains(is_active));
        assert_eq!(serde_json::from_str::<String>(&line).unwrap(), every);
    }
}
