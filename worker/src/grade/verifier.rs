//! Runs the test script of a task that has its own machine, and reads its result.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use skilltrial_domain::{
    Access, Evidence, Grading, Scoring, TEST_SCRIPT, Verifier,
    json::items,
    text::{clip, counted},
};
use tokio::time::Instant;
use tracing::debug;

use super::{
    Finding, MAX_FAILED_NAMES, Subject,
    control::{Doubt, Tested, may_try_again},
    note_failures,
    reward_files::{REWARD_JSON, REWARD_TEXT, RewardFiles},
};
use crate::{error::AttemptError, guest::Command, job::Depth};

/// A verifier that took longer to fail is not run again to see whether it is flaky.
const QUICK: Duration = Duration::from_secs(30);

/// A result row holds this many named rewards at most.
const MAX_REWARDS: usize = 1000;

/// What one run of the test script gave.
struct Run {
    finding: Finding,
    /// Its tests and rewards.
    grading: Grading,
    output: String,
    /// Whether it got as far as a result of its own.
    has_result: bool,
}

/// The job's session must be the verifier's by now.
pub(super) async fn run(
    subject: &Subject<'_>,
    verifier: &Verifier,
    evidence: &mut Evidence,
) -> Result<Tested, AttemptError> {
    let Subject { job, sandbox, .. } = *subject;
    let has_other_processes =
        job.assumes_other_processes || !sandbox.guest.release().await?.is_empty();
    let started = Instant::now();
    let first = run_once(subject, verifier, has_other_processes).await?;
    debug!(
        passed = first.grading.tests_passed,
        failed = first.grading.tests_failed,
        has_result = first.has_result,
        "ran the verifier"
    );
    let may_be_wrong = !first.finding.pass && job.grading != Depth::FilesOnce;
    let is_quick = first.has_result && started.elapsed() < QUICK;

    let started = Instant::now();
    let mut runs = 1;
    let mut is_flaky = false;
    while may_be_wrong && is_quick && !is_flaky && may_try_again(runs, started) {
        is_flaky = run_once(subject, verifier, has_other_processes)
            .await?
            .finding
            .pass;
        runs += 1;
    }
    sandbox.guest.kill_all().await?;

    // Many verifiers download their tools, and write a zero when they can't.
    // And the guard against other processes may not suit a verifier.
    let depends_on_others = job.spec.network_of(&job.task).grading != Access::None
        || job.task.host_variables().next().is_some()
        || has_other_processes;
    let names_a_failure = first.grading.tests_failed > 0 && verifier.scoring == Scoring::Reward;
    let may_be_broken =
        !first.has_result || first.grading.out_of_memory || (depends_on_others && !names_a_failure);
    let doubt = if is_flaky {
        Some(Doubt::Flaky)
    } else if may_be_wrong && may_be_broken {
        Some(Doubt::Broken)
    } else {
        None
    };
    evidence.files.test_output = Some(job.blobs.local().put(first.output.as_bytes())?);
    evidence.grading = Grading {
        flaky: is_flaky,
        isolation: evidence.grading.isolation,
        ..first.grading
    };
    Ok(Tested {
        finding: first.finding,
        doubt,
        had_other_processes: has_other_processes,
    })
}

/// `has_other_processes` says that other processes are alive in the sandbox.
async fn run_once(
    subject: &Subject<'_>,
    verifier: &Verifier,
    has_other_processes: bool,
) -> Result<Run, AttemptError> {
    let Subject { job, sandbox, .. } = *subject;
    let reward_files = RewardFiles::prepare(job, sandbox, verifier, has_other_processes).await?;
    // As under Harbor: the script chooses its interpreter, and one in an image may lack its mode.
    let argv = [
        "bash",
        "-c",
        r#"chmod +x "$0" 2>/dev/null; "$0" 2>&1"#,
        &format!("{}/{TEST_SCRIPT}", verifier.tests_folder),
    ];
    let command = Command {
        argv: argv.map(str::to_owned).into(),
        env: [job.env(sandbox), job.expand(&verifier.env)].concat(),
        folder: job.workdir(sandbox),
        ..Command::default()
    };
    let finished = sandbox
        .guest
        .run(command, Duration::from_secs(verifier.timeout_sec))
        .await?;
    let mut run = Run {
        finding: Finding::fail("the tests ran out of time"),
        grading: Grading {
            rewards: (verifier.scoring == Scoring::Reward).then(BTreeMap::new),
            out_of_memory: finished.exit.is_some_and(|exit| exit.out_of_memory),
            ..Grading::default()
        },
        output: reward_files.with_usual_folder(&finished.output()),
        has_result: false,
    };
    if finished.exit.is_none() {
        return Ok(run);
    }
    if let Scoring::Resolution(resolution) = &verifier.scoring {
        let resolved = resolution.decide(&finished.stdout);
        run.grading.tests_passed = resolved.passed;
        note_failures(
            &mut run.grading,
            resolved.failed.iter().map(String::as_str),
            MAX_FAILED_NAMES,
        );
        let all_passed = Finding::new(true, format!("{} passed", counted(resolved.passed, "test")));
        run.finding = resolved.objection.map_or(all_passed, Finding::fail);
        run.has_result = resolved.passed > 0;
        return Ok(run);
    }
    let results = match reward_files.read().await? {
        Ok(results) => results,
        Err(forgery) => {
            return Ok(Run {
                finding: Finding::fail(forgery),
                ..run
            });
        }
    };
    note_tests(&mut run.grading, &results.test_report.unwrap_or_default());
    match read_rewards(results.reward_json, results.reward_text) {
        Ok(rewards) => {
            run.finding = judge_rewards(&rewards);
            run.grading.rewards = Some(rewards);
            run.has_result = true;
        }
        Err(cause) => run.finding = Finding::fail(cause),
    }
    Ok(run)
}

fn read_rewards(
    json: Option<String>,
    text: Option<String>,
) -> Result<BTreeMap<String, f64>, String> {
    if let Some(json) = json {
        return named_rewards(&json).ok_or_else(|| unreadable(REWARD_JSON, &json));
    }
    let text = text.ok_or("the verifier wrote no reward file")?;
    match text.trim().parse::<f64>() {
        Ok(reward) if reward.is_finite() => Ok(BTreeMap::from([("reward".to_owned(), reward)])),
        _ => Err(unreadable(REWARD_TEXT, &text)),
    }
}

fn named_rewards(json: &str) -> Option<BTreeMap<String, f64>> {
    let values: BTreeMap<String, Value> = serde_json::from_str(json).ok()?;
    if !(1..=MAX_REWARDS).contains(&values.len()) {
        return None;
    }
    let mut rewards = BTreeMap::new();
    for (name, value) in values {
        let reward = value.as_f64().or(value.as_bool().map(f64::from))?;
        rewards.insert(clip(&name, 200).to_owned(), reward);
    }
    Some(rewards)
}

fn unreadable(file: &str, text: &str) -> String {
    format!(
        "{file} must hold only numbers, and holds `{}`",
        clip(text.trim(), 100)
    )
}

/// The one called `reward` decides, or else the lowest.
fn judge_rewards(rewards: &BTreeMap<String, f64>) -> Finding {
    let lowest = rewards.iter().min_by(|a, b| a.1.total_cmp(b.1));
    match rewards.get_key_value("reward").or(lowest) {
        Some((name, value)) => Finding::new(*value >= 1.0, format!("`{name}` is {value}")),
        None => Finding::fail("there is no reward"),
    }
}

fn note_tests(grading: &mut Grading, report: &str) {
    let report: Value = serde_json::from_str(report).unwrap_or_default();
    grading.tests_passed = tests_with_status(&report, "passed").count() as u64;
    let failed = tests_with_status(&report, "failed");
    note_failures(
        grading,
        failed.map(|test| test["name"].as_str().unwrap_or_default()),
        MAX_FAILED_NAMES,
    );
}

fn tests_with_status<'a>(report: &'a Value, status: &str) -> impl Iterator<Item = &'a Value> {
    items(&report["results"]["tests"]).filter(move |test| test["status"] == status)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(json: Option<&str>, text: Option<&str>) -> Option<bool> {
        let rewards = read_rewards(json.map(str::to_owned), text.map(str::to_owned));
        rewards.ok().map(|rewards| judge_rewards(&rewards).pass)
    }

    #[test]
    fn rewards_are_read_as_harbor_reads_them() {
        assert_eq!(passes(None, Some(" 1.0\r\n")), Some(true));
        assert_eq!(passes(None, Some("0.99")), Some(false));
        assert_eq!(passes(Some(r#"{"reward": 0}"#), Some("1")), Some(false));
        assert_eq!(
            passes(Some(r#"{"reward": 1, "style": 0.2}"#), None),
            Some(true)
        );
        assert_eq!(passes(Some(r#"{"a": true, "b": 1}"#), None), Some(true));
        assert_eq!(passes(Some(r#"{"a": 1, "b": 0.5}"#), None), Some(false));
        for text in ["", "yes", "nan", "inf", "1\n1"] {
            assert_eq!(passes(None, Some(text)), None, "{text}");
        }
        for json in ["", "1", "{}", r#"{"reward": "1"}"#, r#"{"reward": 1e309}"#] {
            assert_eq!(passes(Some(json), Some("1")), None, "{json}");
        }
    }
}
