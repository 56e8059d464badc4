//! The `aggregate-result.json` of `claude plugin eval`, as rows.

use std::collections::HashSet;

use serde_json::Value;
use skilltrial_domain::{BASELINE, Caveat, CaveatCode, Grade, Group, Limit, Problem, json::items};

use crate::{Results, Row, Status, results_file};

const USE_THE_ORIGINAL: &str = "use the file as `claude plugin eval` wrote it";

pub(crate) fn read(document: &Value) -> Result<Results, Problem> {
    if document["schemaVersion"] != 1 {
        let cause = format!(
            "has schemaVersion {}, and only 1 is known",
            document["schemaVersion"]
        );
        return Err(Problem::new(
            cause,
            "check that it is an aggregate-result.json, or upgrade skilltrial",
        ));
    }
    let skill = arm_name(document);
    let model = document["suite"]["modelOverride"].as_str();
    let mut results = Results::default();
    let mut names = HashSet::new();
    for case in items(&document["cases"]) {
        let name = case["name"].as_str().unwrap_or_default();
        // Two cases in different folders may share a name.
        let task = if names.insert(name) {
            name.to_owned()
        } else {
            format!("{name} ({})", case["dir"])
        };
        for (side, arm) in [("with", &*skill), ("without", BASELINE)] {
            for (trial, run) in (1..).zip(items(&case["arms"][side])) {
                let row = read_run(run, case).ok_or_else(|| {
                    Problem::new(
                        format!("run {trial} of `{task}` has no `passed`"),
                        USE_THE_ORIGINAL,
                    )
                })?;
                results_file::check(&row).map_err(|cause| {
                    Problem::new(
                        format!("run {trial} of `{task}`: {cause}"),
                        USE_THE_ORIGINAL,
                    )
                })?;
                results.rows.push(Row {
                    skill: arm.to_owned(),
                    task: task.clone(),
                    trial,
                    model: model.map(str::to_owned),
                    ..row
                });
            }
        }
    }
    if document["partial"] == true {
        results.partial = true;
        let message = "THE RUN IS INCOMPLETE: `claude plugin eval` marks it as partial.";
        results
            .caveats
            .push(Caveat::new(CaveatCode::Incomplete, message));
    }
    Ok(results)
}

/// The name of the arm that had the plugins.
fn arm_name(document: &Value) -> String {
    let plugins: Vec<_> = items(&document["suite"]["plugins"])
        .filter_map(|plugin| plugin["name"].as_str())
        .collect();
    let name = plugins.join("+");
    if name.is_empty() || name == BASELINE {
        "with".to_owned()
    } else {
        name
    }
}

fn read_grade(found: &Value, case: &Value) -> Grade {
    let defined = items(&case["graders"]).find(|grader| grader["name"] == found["name"]);
    let watches_tools = defined
        .and_then(|grader| grader["type"].as_str())
        .is_some_and(|kind| kind.starts_with("tool_"));
    Grade {
        name: found["name"].as_str().unwrap_or_default().to_owned(),
        pass: found["passed"] == true,
        scored: found["scored"] != false,
        weight: found["weight"].as_f64().unwrap_or(1.0),
        group: if watches_tools {
            Group::Process
        } else {
            Group::Outcome
        },
        evidence: found["explanation"].as_str().unwrap_or_default().to_owned(),
    }
}

fn read_run(run: &Value, case: &Value) -> Option<Row> {
    let graders: Vec<_> = items(&run["graders"])
        .map(|found| read_grade(found, case))
        .collect();
    let error = run["error"].as_str();
    // That tool scores an API or set-up error as 0. A run that hit a limit has an error too, but is graded.
    let is_fault = (error.is_some() && graders.is_empty() && run["aborted"].is_null())
        || run["skippedPaidGraders"] == true;
    let pass = run["passed"].as_bool()? && !is_fault;
    let judge_cost = run["judgeCostUsd"].as_f64();
    let limit = if is_fault {
        None
    } else {
        error.and_then(limit_in)
    };
    let status = if is_fault {
        Status::Fault
    } else if pass {
        Status::Passed
    } else {
        Status::Failed
    };
    let error = if is_fault {
        let cause = error.unwrap_or("its paid graders were skipped");
        Some(format!("harness: {cause}"))
    } else if limit.is_none() {
        error.map(|error| format!("agent error: {error}"))
    } else {
        None
    };
    Some(Row {
        agent: Some("claude-code".to_owned()),
        status: Some(status),
        error,
        timed_out: limit == Some(Limit::Time),
        score: run["score"].as_f64().map(|score| score.clamp(0.0, 1.0)),
        cost_usd: run["costUsd"]
            .as_f64()
            .map(|total| agent_cost(total, judge_cost)),
        judge_cost_usd: judge_cost,
        turns: run["turns"].as_u64().map(|turns| turns as u32),
        duration_ms: run["durationSeconds"]
            .as_f64()
            .map(|seconds| seconds * 1000.0),
        pass,
        limit,
        graders,
        ..Row::default()
    })
}

/// That tool's cost includes the judge's. A negative one is kept, for the range check to refuse.
fn agent_cost(total: f64, judge_cost: Option<f64>) -> f64 {
    if total < 0.0 {
        return total;
    }
    // Rounding can put the judge's part just above the total.
    (total - judge_cost.unwrap_or(0.0)).max(0.0)
}

/// That tool tells of a limit only in its own words for it. The rest of an error may be anyone's.
fn limit_in(error: &str) -> Option<Limit> {
    if error.contains("Reached maximum number of turns") {
        Some(Limit::Turns)
    } else if error.starts_with("timed out") {
        Some(Limit::Time)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read_one(run: Value) -> Result<Results, Problem> {
        read(&json!({"schemaVersion": 1, "cases": [{"name": "c", "arms": {"with": [run]}}]}))
    }

    #[test]
    fn a_cost_or_time_out_of_range_is_refused() {
        for key in ["costUsd", "judgeCostUsd", "durationSeconds"] {
            for amount in [-1.0, 1e15] {
                let problem = read_one(json!({"passed": true, key: amount})).unwrap_err();
                assert_eq!(
                    problem.cause, "run 1 of `c`: a cost, time or score is out of range",
                    "{key}: {amount}"
                );
            }
        }
    }

    #[test]
    fn rounding_never_makes_a_cost_negative() {
        let run = json!({"passed": true, "costUsd": 0.3, "judgeCostUsd": 0.1 + 0.2});
        assert_eq!(read_one(run).unwrap().rows[0].cost_usd, Some(0.0));
    }

    #[test]
    fn only_a_limit_is_read_as_one() {
        for (error, limit) in [
            ("timed out after 2s", Some(Limit::Time)),
            (
                "exit 1: Reached maximum number of turns (1)",
                Some(Limit::Turns),
            ),
            ("runtime error in a hook", None),
            ("exit 1: the tool returns nothing", None),
            ("exit 1: API Error: Request timed out", None),
        ] {
            let run = json!({"passed": false, "error": error, "graders": [{"name": "g"}]});
            let row = read_run(&run, &json!({})).unwrap();
            assert_eq!(
                (row.limit, row.agent_error().is_some()),
                (limit, limit.is_none()),
                "{error}"
            );
        }
    }
}
