//! Backups.

use std::fs;

use agent_commons::store::{FORMAT, check_backup};

use super::mutator;

/// The header and the rows, less what an editor or a transfer may add around them.
fn contents(backup: &[u8]) -> Vec<&[u8]> {
    let backup = backup.trim_ascii_start();
    let lines =
        backup.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(backup).split(|byte| *byte == b'\n');
    let mut lines =
        Vec::from_iter(lines.map(<[u8]>::trim_ascii_end).filter(|line| !line.is_empty()));
    lines.pop();
    lines
}

#[test]
fn a_backup_is_accepted_only_with_every_row_as_it_was_saved() {
    let original = fs::read(crate::stored::saved(FORMAT).join("backup.jsonl")).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let check = |backup: &[u8]| {
        fs::write(&file, backup).unwrap();
        check_backup(file.path(), |_, _| {})
    };
    // Whole rows too, since adding one breaks no JSON.
    let rows = std::str::from_utf8(&original).unwrap().split_inclusive('\n').step_by(20);
    let words = Vec::from_iter(rows.chain(["{", "}", "[", ",", ":", "null", "\\u0000"]));

    assert_eq!(check(&original).unwrap().rows as usize, contents(&original).len() - 1);
    for backup in mutator::bytes(200, &[&original], &words) {
        match check(&backup) {
            Ok(_) => assert!(contents(&backup) == contents(&original), "{}", backup.escape_ascii()),
            Err(error) => assert!(error.to_string().starts_with("it "), "{error:#}"),
        }
    }
}
