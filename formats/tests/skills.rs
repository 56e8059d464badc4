//! Skills as people really lay them out and write them.

use std::{fs, path::Path};

use serde_json::Value;
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Skill, SkillKind};
use skilltrial_formats::{
    Intake,
    front_matter::{Flaw, parse_skill_file},
    read_skill,
};

/// Reads `argument` in a folder with these files, and returns the skill and its bundle's files.
fn read(argument: &str, files: &[&str]) -> (Skill, Vec<String>) {
    let scratch = tempfile::tempdir().unwrap();
    for file in files {
        let path = scratch.path().join("my-skill").join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = match file.ends_with(".json") {
            true => "\u{feff}{\"name\": \"p\", \"skills\": [\"./more/listed/\"]}",
            false => "---\ndescription: Does a thing.\n---\nSee @docs/imported.md.\n",
        };
        fs::write(path, text).unwrap();
    }
    let store = BlobStore::scratch(&scratch.path().join("blobs")).unwrap();
    let source = scratch.path().join("my-skill").join(argument);
    let skill = read_skill(source.to_str().unwrap(), &mut Intake::new(&store)).unwrap();
    let bundle = store.tree(skill.bundle.as_ref().unwrap()).unwrap();
    let files =
        bundle.iter().filter(|(_, node)| node.content().is_some()).map(|(path, _)| path.to_owned());
    (skill, files.collect())
}

#[test]
fn the_first_match_decides_the_kind() {
    let in_order = [
        (".claude-plugin/plugin.json", SkillKind::Plugin),
        ("SKILL.md", SkillKind::SkillsDir),
        (".claude/commands/c.md", SkillKind::Project),
        ("CLAUDE.md", SkillKind::Instructions),
        ("AGENTS.md", SkillKind::Instructions),
        ("skills/a/SKILL.md", SkillKind::SkillsDir),
        (".claude/skills/b/SKILL.md", SkillKind::SkillsDir),
    ];
    for (first, (file, kind)) in in_order.iter().enumerate() {
        let files: Vec<_> = in_order[first..].iter().map(|(file, _)| *file).collect();
        let (skill, _) = read("", &files);
        assert_eq!((skill.kind, &*skill.id), (*kind, "my-skill"), "{file}");
    }
}

#[test]
fn a_bundle_holds_what_its_kind_installs() {
    let check =
        |argument, files: &[&str], expected: &[&str]| assert_eq!(read(argument, files).1, expected);
    check(
        "Draft-skill.md",
        &["Draft-skill.md", "run.sh", ".env"],
        &["my-skill/SKILL.md", "my-skill/run.sh"],
    );
    check(
        "rules.md",
        &["rules.md", "docs/imported.md", "docs/other.md"],
        &["CLAUDE.md", "docs/imported.md"],
    );
    check(
        "",
        &["skills/a/skill.md", "skills/group/b/SKILL.md", "src/x"],
        &["a/SKILL.md", "b/SKILL.md"],
    );
    let project = [".claude/settings.json", ".claude/settings.local.json", "claude.md", "src/x"];
    check("", &project, &[".claude/settings.json", "CLAUDE.md"]);
    check(
        "",
        &["SKILL.md", "results/run/results.jsonl", "results/run/meta.json"],
        &["my-skill/SKILL.md"],
    );
}

#[test]
fn a_plugin_has_its_default_and_its_listed_skills() {
    let files = [
        ".claude-plugin/plugin.json",
        "skills/a/SKILL.md",
        "more/listed/SKILL.md",
        "more/unlisted/SKILL.md",
    ];
    let names: Vec<_> = read("", &files).0.folders.into_iter().map(|folder| folder.name).collect();
    assert_eq!(names, ["listed", "a"]);
}

#[test]
fn every_sample_gives_its_expected_description_or_flaw() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/skill-samples");
    let forms: Vec<_> = samples
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.is_dir())
        .collect();
    assert_eq!(forms.len(), 14);
    for form in forms {
        let expected: Value =
            serde_json::from_slice(&fs::read(form.join("expected.json")).unwrap()).unwrap();
        let text = fs::read_to_string(form.join("SKILL.md"))
            .or_else(|_| fs::read_to_string(form.join("skill.md")));
        match parse_skill_file(&text.unwrap()) {
            Ok(file) => assert!(
                expected["description"] == file.description
                    && expected["name"] == file.name.unwrap(),
                "{form:?}"
            ),
            Err(flaw) => assert_eq!(
                (flaw, expected["error"].as_str()),
                (Flaw::NoFrontMatter, Some("no_frontmatter"))
            ),
        }
    }
}
