//! Runs tasks' tests on their workspaces as they are, for a caller that is making those tasks.

use std::{collections::BTreeMap, time::Instant};

use anyhow::anyhow;
use serde::{Deserialize, Serialize};
use skilltrial_bundle::BlobStore;
use skilltrial_domain::{Arm, Evidence, Outcome, Purpose, Task, text::clip};

use crate::{
    Client, Error,
    execute::repeats::{excerpt, grade_tasks, idle_agent, passed_tests},
    plan::{
        prepare::{plan_from_spec, spec_of},
        run_plan::Draft,
    },
    request::options::RunOptions,
};

/// How the lines begin in which runners and compilers say what went wrong.
const ERROR_STARTS: [&str; 5] = ["E  ", "error", "panic", "FAIL", "--- FAIL"];

/// What runtimes say when a dependency is not installed.
const MISSING_PACKAGE: [&str; 5] = [
    "No module named",
    "Cannot find module",
    "Cannot find package",
    "no required module provides",
    "no matching package",
];

/// One run of a task's tests.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct TestRun {
    /// Whether a trial with these files would pass.
    pub is_green: bool,
    /// The names of the tests that passed.
    pub passed: Vec<String>,
    /// The names of those that failed.
    pub failed: Vec<String>,
    /// The line of its output that best says why it is not green.
    pub error: Option<String>,
    /// Whether that is a package which is not installed.
    pub lacks_package: bool,
    /// The telling part of its output, as lines for people.
    pub excerpt: Option<String>,
}

/// What became of some tasks.
#[derive(Default)]
pub struct TestRuns {
    /// Each task's runs, by its id.
    pub by_task: BTreeMap<String, Vec<TestRun>>,
    /// Why each of the others has no image, by its id.
    pub unfit: BTreeMap<String, String>,
    /// How long the runs took together, without the making of images.
    pub seconds: u64,
}

/// Runs each task's tests `rounds` times, each time in a fresh sandbox.
pub async fn run_tests(
    client: &Client,
    options: &RunOptions,
    bundles: &BlobStore,
    tasks: Vec<Task>,
    rounds: u32,
) -> Result<TestRuns, Error> {
    let options = RunOptions {
        agent: idle_agent(),
        judge: Some("none".to_owned()),
        ..options.for_side_run()
    };
    let draft = Draft::new()?;
    let spec = spec_of(&options, Purpose::Validate, vec![Arm::baseline()], tasks)?;
    draft.take_bundles(&spec, bundles)?;
    let plan = plan_from_spec(client, draft, spec, &options).await?;
    let started = Instant::now();
    let mut by_task = BTreeMap::<_, Vec<_>>::new();
    let tasks = plan.spec.tasks.clone();
    let title = "running the tests";
    for (id, evidence) in grade_tasks(client, &plan, tasks, idle_agent(), rounds, title).await? {
        if let Outcome::Fault(fault) = &evidence.outcome {
            return Err(anyhow!("the tests of {id} could not be run: {fault}").into());
        }
        let run = TestRun::of(evidence, &plan.bundles)?;
        by_task.entry(id).or_default().push(run);
    }
    Ok(TestRuns {
        by_task,
        seconds: started.elapsed().as_secs(),
        unfit: plan.unfit,
    })
}

impl TestRun {
    fn of(evidence: Evidence, blobs: &BlobStore) -> anyhow::Result<Self> {
        let mut run = Self {
            is_green: evidence.outcome == Outcome::Passed,
            passed: passed_tests(&evidence, blobs)?,
            failed: evidence.grading.failed_tests,
            ..Self::default()
        };
        if run.is_green {
            return Ok(run);
        }
        let output = evidence.files.test_output.map(|blob| blobs.read(&blob));
        let output = output.transpose()?.unwrap_or_default();
        run.excerpt = excerpt(&output);
        let output = String::from_utf8_lossy(&output);
        let mut errors = output.lines().map(str::trim).filter(|line| is_error(line));
        let missing = errors
            .clone()
            .find(|line| MISSING_PACKAGE.iter().any(|words| line.contains(words)));
        run.lacks_package = missing.is_some();
        let line = missing.or(errors.next());
        let error = match line {
            Some(line) => line.trim_start_matches("E  ").trim().to_owned(),
            None => {
                let objection = evidence.grading.graders.first();
                let objection = objection.map_or("", |grade| &grade.evidence);
                let last_line = output.trim().lines().last();
                last_line.map_or(objection.to_owned(), |line| format!("{objection}: {line}"))
            }
        };
        run.error = Some(clip(&error, 200).to_owned());
        Ok(run)
    }
}

fn is_error(line: &str) -> bool {
    ERROR_STARTS.iter().any(|start| line.starts_with(start))
        || line.contains("Error: ")
        || line.contains("Error [")
        || line.ends_with(": not found")
        || line.contains(": No module named")
        || line.contains(": no required module provides")
}
