//! A file with a byte order mark reads as the clean file, and one that is not text is refused.

use std::{fmt::Debug, fs, path::Path};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Problem, Skill, Task};
use skilltrial_formats::{Intake, read_skill, read_suite};

type Files<'a> = &'a [(&'a str, &'a str)];
type Reader<T> = fn(&Path, &mut Intake) -> Result<T, Problem>;
type Encoder = fn(&str) -> Vec<u8>;

const SKILL: &str = "---\nname: a\ndescription: Rates a café.\n---\nTaste the coffee.\n";
const TASK: &str = "id: root\ntitle: Café\nkind: bugfix\nprompt: Fix the café.\ntest: 'true'\n";
const ROWS: &str = include_str!("../../cli/tests/fixtures/swebench/instances.jsonl");

fn utf8(text: &str) -> Vec<u8> {
    text.into()
}

fn utf8_with_bom(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").into()
}

fn utf16_le(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

fn utf16_be(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_be_bytes)
        .collect()
}

fn ending_in_latin1(text: &str) -> Vec<u8> {
    [text.as_bytes(), b"# caf\xe9\n"].concat()
}

fn truncated_utf16(text: &str) -> Vec<u8> {
    let mut bytes = utf16_le(text);
    bytes.pop();
    bytes
}

fn suite(root: &Path, intake: &mut Intake) -> Result<Vec<Task>, Problem> {
    read_suite(root, &[], intake)
}

fn skill(root: &Path, intake: &mut Intake) -> Result<Skill, Problem> {
    read_skill(root.to_str().unwrap(), intake)
}

/// Reads a folder that has an empty `repo/` and these files.
fn read<T>(reader: Reader<T>, files: Files, encode: Encoder) -> Result<T, Problem> {
    let scratch = tempfile::tempdir().unwrap();
    let root = scratch.path().join("root");
    fs::create_dir_all(root.join("repo")).unwrap();
    for (file, text) in files {
        let path = root.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, encode(text)).unwrap();
    }
    let store = BlobStore::scratch(&scratch.path().join("blobs")).unwrap();
    reader(&root, &mut Intake::new(&store))
}

/// Tasks and skills hold the digests of their bundles, so this compares the files too.
#[track_caller]
fn check_same<T: Debug + PartialEq>(reader: Reader<T>, files: Files, encoders: &[Encoder]) {
    let clean = read(reader, files, utf8).unwrap();
    for encode in encoders {
        assert_eq!(read(reader, files, *encode).unwrap(), clean);
    }
}

#[test]
fn a_byte_order_mark_changes_no_task_and_no_skill() {
    let marked = [utf8_with_bom, utf16_le, utf16_be];
    check_same(suite, &[("task.yaml", TASK)], &marked);
    check_same(suite, &[("rows.jsonl", ROWS)], &marked);
    let harbor = [
        ("task.toml", "agent.timeout_sec = 5\n"),
        ("instruction.md", "Fix the café.\n"),
        ("environment/Dockerfile", "FROM base\n"),
        ("tests/test.sh", "#!/bin/sh\ntest\n"),
    ];
    check_same(suite, &harbor, &marked);
    check_same(skill, &[("SKILL.md", SKILL)], &marked);
    let plugin = [
        (".claude-plugin/plugin.json", r#"{"name": "p"}"#),
        ("skills/a/SKILL.md", SKILL),
    ];
    check_same(skill, &plugin, &marked);
}

#[test]
fn text_for_the_model_never_reaches_an_agent_as_utf16() {
    let utf16 = [utf16_le, utf16_be];
    check_same(skill, &[("SKILL.md", "# No front matter\n")], &utf16);
    let importing = [("CLAUDE.md", "@rules.md\n"), ("rules.md", "Be brief.\n")];
    check_same(skill, &importing, &utf16);
    let project = [
        (".claude/settings.json", "{}"),
        (".claude/CLAUDE.md", "Be brief.\n"),
    ];
    check_same(skill, &project, &utf16);
}

#[test]
fn undecodable_bytes_are_refused_with_the_file_and_the_remedy() {
    for encode in [ending_in_latin1, truncated_utf16] {
        for (file, text) in [("task.yaml", TASK), ("rows.jsonl", ROWS)] {
            let problem = read(suite, &[(file, text)], encode).unwrap_err();
            let cause = format!("{file}: is not UTF-8 text");
            assert!(problem.cause.ends_with(&cause), "{problem:?}");
            assert_eq!(problem.remedy, "save it with the UTF-8 encoding");
        }
    }
}
