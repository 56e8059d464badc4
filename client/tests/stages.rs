//! Each folder of the client uses only those before it.

use std::{fs, path::Path};

const ORDER: [&str; 6] = ["request", "plan", "execute", "store", "publish", "ops"];

/// Whether a path in `source` goes through that folder.
fn uses(source: &str, folder: &str) -> bool {
    source
        .match_indices(&format!("{folder}::"))
        .any(|(at, _)| !source[..at].ends_with(|c: char| c.is_alphanumeric() || c == '_'))
}

fn check(path: &Path, later: &[&str]) {
    if path.is_dir() {
        for entry in fs::read_dir(path).unwrap() {
            check(&entry.unwrap().path(), later);
        }
        return;
    }
    let source = fs::read_to_string(path).unwrap();
    for folder in later {
        assert!(!uses(&source, folder), "{} uses {folder}/", path.display());
    }
}

#[test]
fn no_stage_uses_a_later_one() {
    assert!(uses("use crate::{store::x}", "store") && !uses("use crate::run_plan::x", "plan"));
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in fs::read_dir(root).unwrap() {
        let path = entry.unwrap().path();
        match ORDER.iter().position(|folder| path.ends_with(folder)) {
            Some(place) => check(&path, &ORDER[place + 1..]),
            None if path.ends_with("lib.rs") => {}
            // The files beside the folders are below them all.
            None => check(&path, &ORDER),
        }
    }
}
