//! The three forms of a report.

use serde_json::json;

use super::*;

fn report() -> LintReport {
    let folder = write(&[(
        FILE,
        with_more("[a](a.md) [b](b.md)\n\nNever fail to sign."),
    )]);
    let mut report = lint_path(folder.path());
    report.skills[0].path = "my skills/SKILL.md".to_owned();
    report
}

#[test]
fn a_terminal_gets_each_fix_once() {
    let expected = "\
my skills/SKILL.md: 8.5 of 10, about 101 tokens
    11  warning  broken-link: `a.md` does not exist.
                 fix: Correct the path, which starts from this file's folder, or add the file.
    11  warning  broken-link: `b.md` does not exist.
    13  note     double-negative: \"Never fail to\" is easily read as its opposite.
                 fix: State it positively.

1 file: 0 errors, 2 warnings, 1 note
";
    assert_eq!(report().terminal(), expected);
}

#[test]
fn json_has_findings_and_predictions() {
    let json = serde_json::to_value(report()).unwrap();
    let skill = &json["skills"][0];
    assert_eq!(
        (&json["formatVersion"], &skill["name"]),
        (&json!(1), &json!("notes"))
    );
    assert_eq!(skill["findings"][0]["severity"], "warning");
    assert_eq!(skill["findings"][0]["dimension"], "D2");
    let prediction = json!({
        "requirement": "Never fail to sign.", "line": 13, "failureMode": "F4", "probability": 0.7,
        "severity": "high", "reason": "\"Never fail to\" is easily read as its opposite.",
        "recommendation": "State it positively.", "checkName": "double-negative",
    });
    assert_eq!(skill["predictions"], json!([prediction]));
}

#[test]
fn a_sarif_result_points_to_its_rule_and_line() {
    let sarif = report().sarif();
    let run = &sarif["runs"][0];
    let result = &sarif["runs"][0]["results"][0];
    let rule = &run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize];
    assert_eq!([&rule["id"], &result["ruleId"]], ["broken-link"; 2]);
    let place = json!({
        "artifactLocation": { "uri": "my%20skills/SKILL.md" },
        "region": { "startLine": 11, "endLine": 11 },
    });
    assert_eq!(result["locations"][0]["physicalLocation"], place);
}

#[test]
fn the_table_of_rules_has_a_row_for_each() {
    let table = skilltrial_lint::rules_table();
    assert!(table.starts_with("Specification\n  front-matter  "));
    let rows = table.lines().filter(|line| line.starts_with("  "));
    assert_eq!(rows.count(), skilltrial_lint::rules().len());
}
