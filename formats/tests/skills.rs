//! Skills as people really lay them out and write them.

use std::{fs, path::Path};

use regex::Regex;
use serde_json::{Value, json};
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
        let text = if file.ends_with(".json") {
            "\u{feff}{\"name\": \"p\", \"skills\": [\"./more/listed/\"]}"
        } else {
            "---\ndescription: Does a thing.\n---\nSee @docs/imported.md.\n"
        };
        fs::write(path, text).unwrap();
    }
    let store = BlobStore::scratch(&scratch.path().join("blobs")).unwrap();
    let source = scratch.path().join("my-skill").join(argument);
    let skill = read_skill(source.to_str().unwrap(), &mut Intake::new(&store)).unwrap();
    let bundle = store.tree(skill.bundle.as_ref().unwrap()).unwrap();
    let files = bundle
        .iter()
        .filter(|(_, node)| node.content().is_some())
        .map(|(path, _)| path.to_owned());
    (skill, files.collect())
}

#[track_caller]
fn check(argument: &str, files: &[&str], expected: &[&str]) {
    assert_eq!(read(argument, files).1, expected);
}

/// The paths of the skill's folders, each of which is in its bundle.
fn paths(argument: &str, files: &[&str]) -> Vec<String> {
    let (skill, bundle) = read(argument, files);
    let mut paths = Vec::new();
    for folder in skill.folders {
        assert!(bundle.contains(&format!("{}/SKILL.md", folder.path)));
        paths.push(folder.path);
    }
    paths
}

#[test]
fn the_first_match_decides_the_kind() {
    let in_order = [
        (".claude-plugin/plugin.json", SkillKind::Plugin),
        ("SKILL.md", SkillKind::SkillsDir),
        ("skills/a/SKILL.md", SkillKind::SkillsDir),
        (".claude/commands/c.md", SkillKind::Project),
        (".claude/skills/b/SKILL.md", SkillKind::SkillsDir),
        (".mcp.json", SkillKind::Project),
        ("CLAUDE.md", SkillKind::Instructions),
        ("AGENTS.md", SkillKind::Instructions),
    ];
    for (first, (file, kind)) in in_order.iter().enumerate() {
        let files: Vec<_> = in_order[first..].iter().map(|(file, _)| *file).collect();
        let (skill, _) = read("", &files);
        assert_eq!((skill.kind, &*skill.id), (*kind, "my-skill"), "{file}");
    }
}

#[test]
fn a_bundle_holds_what_its_kind_installs() {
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
    let project = [
        ".claude/settings.json",
        ".claude/settings.local.json",
        "claude.md",
        "src/x",
    ];
    check("", &project, &[".claude/settings.json", "CLAUDE.md"]);
    check(
        "",
        &[
            "SKILL.md",
            "results/run/results.jsonl",
            "results/run/meta.json",
        ],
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
    let names: Vec<_> = read("", &files)
        .0
        .folders
        .into_iter()
        .map(|folder| folder.name)
        .collect();
    assert_eq!(names, ["listed", "a"]);
}

#[test]
fn hidden_and_grouped_skills_end_up_where_agents_look() {
    let hidden = [
        "skills/.curated/a/SKILL.md",
        "skills/.d/SKILL.md",
        "skills/b/b/SKILL.md",
    ];
    assert_eq!(paths("", &hidden), ["a", "d", "b"]);
    assert_eq!(paths("skills", &hidden), ["a", "d", "b"]);
    assert_eq!(paths("skills/.curated", &hidden), ["a"]);
    assert_eq!(paths("", &[".agents/skills/a/SKILL.md"]), ["a"]);
    let project = [".claude/settings.json", ".claude/skills/group/a/SKILL.md"];
    assert_eq!(paths("", &project), [".claude/skills/a"]);
    let listing = [
        ".claude-plugin/plugin.json",
        "more/listed/SKILL.md",
        "skills/old/a/SKILL.md",
    ];
    assert_eq!(paths("", &listing), ["more/listed"]);
}

/// The text of `file` in the bundle of the skill in `folder`, and the caveats.
fn bundled(folder: &Path, file: &str) -> Result<(String, Vec<String>), String> {
    let scratch = tempfile::tempdir().unwrap();
    let store = BlobStore::scratch(&scratch.path().join("blobs")).unwrap();
    let mut intake = Intake::new(&store);
    let skill =
        read_skill(folder.to_str().unwrap(), &mut intake).map_err(|problem| problem.cause)?;
    let bundle = store.tree(&skill.bundle.unwrap()).unwrap();
    Ok((
        bundle.content(file).unwrap().text().unwrap(),
        intake
            .caveats
            .into_iter()
            .map(|caveat| caveat.message)
            .collect(),
    ))
}

#[test]
fn a_mended_file_keeps_its_body() {
    let scratch = tempfile::tempdir().unwrap();
    let text = "---\nname:\ndescription: Two passes: rows,\n  then columns.\n---\nBody\n\n";
    fs::create_dir(scratch.path().join("a")).unwrap();
    fs::write(scratch.path().join("a/SKILL.md"), text).unwrap();
    assert_eq!(
        bundled(&scratch.path().join("a"), "a/SKILL.md").unwrap().0,
        "---\nname: \"a\"\ndescription: \"Two passes: rows, then columns.\"\n---\nBody\n\n"
    );
}

/// What `file` in `folder` parses to, in the form of a sample's `expected.json`.
fn parsed(text: &str, folder: &str, file: &str) -> Value {
    let skill = match parse_skill_file(text) {
        Ok(skill) => skill,
        Err(Flaw::NoFrontMatter) => return json!({"error": "no_frontmatter"}),
        Err(flaw) => panic!("no sample {flaw}"),
    };
    let specified = "name description license compatibility metadata allowed-tools";
    let specified: Vec<_> = specified.split(' ').collect();
    let name = skill.name.as_deref().unwrap_or_default();
    let valid_name = Regex::new("^[a-z0-9]+(-[a-z0-9]+)*$").unwrap();
    let mut warnings = Vec::new();
    if file != "SKILL.md" {
        warnings.push("lowercase_filename");
    }
    if text.starts_with('\u{feff}') {
        warnings.push("bom");
    }
    if skill.needs_quotes {
        warnings.push("unquoted_colon");
    }
    if skill.keys.iter().any(|key| !specified.contains(&&**key)) {
        warnings.push("non_spec_field");
    }
    if !valid_name.is_match(name) {
        warnings.push("invalid_name");
    }
    if name != folder {
        warnings.push("name_mismatch");
    }
    json!({"name": name, "description": skill.description, "warnings": warnings})
}

#[test]
fn every_sample_gives_its_expected_result_and_only_flawed_ones_are_mended() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/skill-samples");
    let forms: Vec<_> = skilltrial_bundle::entries_of(&samples)
        .filter(|path| path.is_dir())
        .collect();
    assert_eq!(forms.len(), 14);
    for form in forms {
        let name = form.file_name().unwrap().to_str().unwrap();
        let file = if name == "lowercase-filename" {
            "skill.md"
        } else {
            "SKILL.md"
        };

        let mut expected: Value =
            serde_json::from_slice(&fs::read(form.join("expected.json")).unwrap()).unwrap();
        let text = fs::read_to_string(form.join(file)).unwrap();
        assert_eq!(parsed(&text, name, file), expected, "{name}");

        // Claude Code loads each of these, even those that the specification calls errors.
        match bundled(&form, &format!("{name}/SKILL.md")).unwrap() {
            (mended, notes) if ["bom", "lowercase-filename", "unquoted-colon"].contains(&name) => {
                expected["warnings"] = json!([]);
                assert_eq!(
                    (parsed(&mended, name, "SKILL.md"), notes.len()),
                    (expected, 1),
                    "{name}"
                );
            }
            kept => assert_eq!(kept, (text, Vec::new()), "{name}"),
        }
    }
}
