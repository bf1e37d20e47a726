//! Imports between the host's top-level modules point one way.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Each layer, with the layers that it may import. They must all come after it.
const LAYERS: [(&str, &str); 17] = [
    ("cli", "server plugin board store settings limits model"),
    ("server", "rest mcp web plugin operations http board store settings model"),
    ("rest", "plugin operations http board settings model"),
    ("mcp", "plugin operations http board model"),
    ("web", "plugin operations http board settings search model"),
    ("plugin", "operations board store settings search limits index metrics model"),
    ("operations", "http board settings model"),
    ("http", "board store settings limits model"),
    ("board", "store settings search embedding limits index metrics model"),
    ("store", "settings metrics model"),
    ("settings", "limits model"),
    ("search", ""),
    ("embedding", ""),
    ("limits", "model"),
    ("index", ""),
    ("metrics", ""),
    ("model", ""),
];

#[test]
fn the_table_of_layers_points_one_way() {
    for (position, (layer, imports)) in LAYERS.iter().enumerate() {
        for import in imports.split_whitespace() {
            let is_below = LAYERS[position + 1..].iter().any(|(lower, _)| *lower == import);
            assert!(is_below, "{layer} imports {import}, which is not below it");
        }
    }
}

#[test]
fn every_source_file_imports_only_what_its_layer_may() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host/src");
    let mut violations = Vec::new();
    for file in rust_files(&root) {
        let module = file.strip_prefix(&root).unwrap().with_extension("");
        let layer = module.iter().next().unwrap().to_str().unwrap();
        if matches!(layer, "lib" | "main") {
            continue;
        }
        let row = LAYERS.iter().find(|(name, _)| *name == layer);
        let (_, allowed) = row.unwrap_or_else(|| panic!("add {layer} to the table of layers"));
        let source = fs::read_to_string(&file).unwrap();
        for import in imported_layers(&source, module.iter().count()) {
            if import != layer && !allowed.split_whitespace().any(|name| name == import) {
                violations.push(format!("{}.rs imports {import}", module.display()));
            }
        }
    }
    assert!(violations.is_empty(), "{violations:#?}");
}

#[test]
fn an_import_is_found_however_it_is_written() {
    let source = "
        use crate::{board::{Board, store}, cli, model::text::{self, fold}};
        use super::super::web::Site;
        use super::plugin;
        // A comment may name crate::server.
        fn call() { crate::http::bind() }
    ";

    assert_eq!(imported_layers(source, 2), ["board", "cli", "model", "http", "web"]);
}

fn rust_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(rust_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// The layers that a file's paths from the crate's root start with. `depth` is how many `super`s
/// lead there from the file.
fn imported_layers(source: &str, depth: usize) -> Vec<&'static str> {
    let lines = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code = lines.collect::<Vec<_>>().join("\n");
    let mut layers = Vec::new();
    for root in ["crate::".to_owned(), "super::".repeat(depth)] {
        for (start, _) in code.match_indices(&root) {
            for path in group_members(&code[start + root.len()..]) {
                let name = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                layers.extend(LAYERS.iter().map(|(layer, _)| *layer).filter(|it| *it == name));
            }
        }
    }
    layers
}

/// The text from the start of each member of `{a::{b, c}, d}`, or the text itself if it is no group.
fn group_members(text: &str) -> Vec<&str> {
    if !text.starts_with('{') {
        return vec![text];
    }
    let (mut members, mut depth) = (Vec::new(), 0);
    for (index, character) in text.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth == 1 => break,
            '}' => depth -= 1,
            _ => {}
        }
        if depth == 1 && matches!(character, '{' | ',') {
            members.push(text[index + 1..].trim_start());
        }
    }
    members
}
