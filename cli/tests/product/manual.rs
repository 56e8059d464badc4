//! The manual's links, and the commands of its tutorial.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use serde_json::json;

use crate::{
    needs,
    project::{KEY, Project, Ran},
    provider::Provider,
};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

fn pages() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for folder in ["", "docs", "docs/guides", "docs/concepts", "docs/reference"] {
        let entries = fs::read_dir(Path::new(ROOT).join(folder)).unwrap();
        pages.extend(entries.map(|entry| entry.unwrap().path()));
    }
    pages.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    pages
}

/// A page without its blocks of code.
fn prose_of(page: &Path) -> String {
    let text = fs::read_to_string(page).unwrap();
    text.split("\n```").step_by(2).collect()
}

/// As GitHub makes them of headings.
fn anchors_of(page: &Path) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for line in prose_of(page).lines().filter(|line| line.starts_with('#')) {
        let mut anchor = line.trim_start_matches('#').trim().to_lowercase();
        anchor.retain(|c| c.is_alphanumeric() || " -_".contains(c));
        anchors.insert(anchor.replace(' ', "-"));
    }
    anchors
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in pages() {
        for rest in prose_of(&page).split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            if link.contains("://") {
                continue;
            }
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            if !target.exists() || !(anchor.is_empty() || anchors_of(&target).contains(anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_tutorials_commands_work_as_they_are_written() {
    let Some(claude) = needs::claude() else {
        return;
    };
    let tutorial = fs::read_to_string(format!("{ROOT}/docs/tutorial.md")).unwrap();
    let blocks = tutorial.split("```sh\n").skip(1);
    let script: String = blocks
        .map(|block| block.split("```").next().unwrap())
        .collect();
    let provider = Provider::serving(json!({"rules": [
        {"when": ["changelog-entries"], "replies": [
            {"tool": "Skill", "input": {"skill": "changelog-entries"}},
            {"run": "mkdir -p changes && echo 'Fixed: a fault.' >changes/412.md"},
            {"say": "Done."},
        ]},
        {"replies": [{"run": "echo Fixed a fault. >>CHANGELOG.md"}, {"say": "Done."}]},
    ]}));
    let project = Project::new();
    fs::create_dir(project.path("bin")).unwrap();
    symlink(claude, project.path("bin/claude")).unwrap();
    symlink(
        env!("CARGO_BIN_EXE_skilltrial"),
        project.path("bin/skilltrial"),
    )
    .unwrap();
    project.write("typed", KEY);
    project.write("tutorial.sh", &script);
    let path = format!(
        "{}:{}",
        project.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let project = project
        .with("PATH", &path)
        .with("ANTHROPIC_BASE_URL", &provider.url);

    let mut shell = project.program("bash", "-e tutorial.sh");
    shell.stdin(fs::File::open(project.path("typed")).unwrap());
    Ran::from(shell.output().unwrap())
        .exits(0)
        .says("careful-shell helps")
        .says("Wrote skilltrial.toml")
        .says("changelog-entries helps");
}
