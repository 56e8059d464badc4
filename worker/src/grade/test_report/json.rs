//! Jest's JSON report, which Vitest also writes, and `reporter.cjs` writes for Mocha.

use serde_json::Value;
use skilltrial_domain::json::items;

use super::{Case, Status};

/// A case is named `suite > test`. A file is itself a case only if it failed on its own.
pub(super) fn read(text: &str) -> Vec<Case> {
    let report: Value = serde_json::from_str(text).unwrap_or_default();
    let mut cases = Vec::new();
    for file in items(&report["testResults"]) {
        let own: Vec<_> = items(&file["assertionResults"]).map(case).collect();
        if file["status"] == "failed" && own.iter().all(|(_, status)| *status != Status::Failed) {
            cases.push((
                file["name"].as_str().unwrap_or_default().to_owned(),
                Status::Failed,
            ));
        }
        cases.extend(own);
    }
    cases
}

fn case(test: &Value) -> Case {
    let titles = items(&test["ancestorTitles"])
        .chain([&test["title"]])
        .filter_map(Value::as_str);
    let titles: Vec<_> = titles.filter(|title| !title.is_empty()).collect();
    let status = match test["status"].as_str() {
        Some("passed") => Status::Passed,
        Some("failed") => Status::Failed,
        _ => Status::Skipped,
    };
    (titles.join(" > "), status)
}
