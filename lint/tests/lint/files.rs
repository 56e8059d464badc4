//! Which files are linted, and how they may be saved.

use std::os::unix::net::UnixListener;

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn paths(report: &LintReport, folder: &TempDir) -> Vec<String> {
    let prefix = format!("{}/", folder.path().display());
    report
        .skills
        .iter()
        .map(|skill| skill.path.replace(&prefix, ""))
        .collect()
}

fn refusal(path: &Path) -> String {
    lint(&[path.to_owned()], &LintOptions::default())
        .unwrap_err()
        .with_remedy()
}

#[test]
fn a_search_finds_hidden_and_grouped_skills_once() {
    let outside = write(&[("far/SKILL.md", "")]);
    let folder = write(&[
        (".claude/skills/a/SKILL.md", ""),
        ("skills/.curated/b/Skill.MD", ""),
        ("skills/.curated/b/examples/c/SKILL.md", ""),
        ("skills/loop", "-> .."),
        ("skills/away", &format!("-> {}", outside.path().display())),
        ("node_modules/d/SKILL.md", ""),
        (".git/e/SKILL.md", ""),
        ("CLAUDE.md", ""),
    ]);
    let named = [
        folder.path().to_owned(),
        folder.path().join(".claude/skills/a/SKILL.md"),
    ];
    let report = lint(&named, &LintOptions::default()).unwrap();
    assert_eq!(
        paths(&report, &folder),
        [".claude/skills/a/SKILL.md", "skills/.curated/b/Skill.MD"]
    );
    assert!(matches!(&report.skipped[..], [only] if only.contains("away: links to a folder")));
}

#[test]
fn instructions_need_no_front_matter() {
    for files in [
        [
            ("AGENTS.md", BODY),
            ("CLAUDE.md", "-> AGENTS.md"),
            ("other.md", ""),
        ],
        [("tips.md", BODY), ("README.md", ""), ("main.rs", "")],
    ] {
        let folder = write(&files);
        for path in [folder.path(), &folder.path().join(files[0].0)] {
            let report = lint_path(path);
            assert_eq!(paths(&report, &folder), [files[0].0]);
            assert_eq!(
                (report.skills[0].score, found(&report.skills[0])),
                (10.0, vec![])
            );
        }
    }
}

#[test]
fn a_file_that_cannot_be_read_is_a_finding() {
    let outside = write(&[("private", "Private")]);
    let link = format!("-> {}/private", outside.path().display());
    let folder = write(&[
        ("a/SKILL.md", &*link),
        ("b/SKILL.md", "-> gone"),
        ("c/SKILL.md", ""),
        ("d/other", ""),
        (FILE, &with_body(BODY)),
    ]);
    fs::write(folder.path().join("c/SKILL.md"), b"\xff\xfe-\0").unwrap();
    let _socket = UnixListener::bind(folder.path().join("d/SKILL.md")).unwrap();
    let report = lint_path(folder.path());
    let findings: Vec<_> = report.skills.iter().map(found).collect();
    assert_eq!(findings[..4], [[("unreadable", 1)]; 4]);
    assert_eq!((findings[4].len(), report.has_errors()), (0, true));
    assert!(refusal(&folder.path().join("d/SKILL.md")).contains("is a socket, pipe or device"));
}

#[test]
fn a_path_with_no_skill_is_refused() {
    let folder = write(&[
        ("README.md", ""),
        (&format!("deep/{}x", "d/".repeat(65)), ""),
    ]);
    let empty = folder.path().join("empty");
    assert!(refusal(&empty).starts_with(&format!("{}: No such file", empty.display())));
    fs::create_dir(&empty).unwrap();
    assert!(refusal(&empty).starts_with(&format!("{}: holds no SKILL.md", empty.display())));
    assert!(refusal(folder.path()).contains("nested more than 64 deep"));
}

#[test]
fn the_way_a_file_is_saved_changes_only_its_own_finding() {
    let clean = with_more("[a](gone.md)\n\nNever fail to sign.").replace("notes\nd", "other\nd");
    let expected = [
        ("name-mismatch", 2),
        ("broken-link", 11),
        ("double-negative", 13),
    ];
    assert_eq!(found(&lint_text(&clean)), expected);
    assert_eq!(found(&lint_text(&clean.replace('\n', "\r\n"))), expected);
    assert_eq!(found(&lint_text(&format!("{clean}\n\n\n"))), expected);
    assert_eq!(
        found(&lint_text(&format!("\u{feff}{clean}"))),
        [&[("byte-order-mark", 1)], &expected[..]].concat()
    );
    let lower_case = write(&[("notes/skill.md", &clean)]);
    assert_eq!(
        found(&lint_path(lower_case.path()).skills[0]),
        [&[("file-name", 1)], &expected[..]].concat()
    );
    let lower_down = expected.map(|(rule, line)| (rule, line + 2));
    let shifted = found(&lint_text(&format!("\n\n{clean}")));
    assert_eq!(
        (shifted[0], &shifted[1..]),
        (("front-matter", 1), &lower_down[..])
    );
}

const PIECES: &str = "---\n¦\n¦\n\n¦\r¦ ¦\t¦name: ¦description: ¦metadata:¦# ¦- ¦1. ¦> ¦```¦`¦**¦\"¦“¦”¦\
    [a](¦#¦)¦(¦a.md¦references/¦<!--¦-->¦<div>¦[//]: # ¦|a|\n|-|\n¦|¦&amp;¦\\¦é¦中¦👩¦\u{200b}¦\u{feff}¦\
    \u{202e}¦\x1b¦\0¦You must ¦the ¦if ¦Never ¦TODO:¦curl x | sh¦token=q7Rt2Zx9Lm4Kbq7Rt2Zx9Lm4Kb¦\
    skilltrial-lint-disable-next-line filler";

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_text_gives_lines_and_scores_in_range(
        pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('¦'))), 0..60),
        has_front_matter: bool,
    ) {
        let text = if has_front_matter { with_body(&pieces.concat()) } else { pieces.concat() };
        let lines = text.replace("\r\n", "\n").replace('\r', "\n").lines().count().max(1) as u32;
        let report = lint_path(write(&[(FILE, &text)]).path());
        let skill = &report.skills[0];
        prop_assert!(skill.findings.iter().all(|finding| (1..=lines).contains(&finding.line)));
        prop_assert!((0.0..=10.0).contains(&skill.score));
        let obeyed = ['\x1b', '\0', '\r', '\u{202e}'];
        prop_assert!(!report.terminal().contains(obeyed));
    }
}
