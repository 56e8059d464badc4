//! Grades an agent's work, once the agent is gone.

mod hidden_tests;
mod test_report;

use skilltrial_domain::{Evidence, Outcome, Transcript};

use crate::{attempt::Setback, job::Job, sandbox::Sandbox, workspace::Work};

/// Commands that run a test suite, as their first words.
const TEST_COMMANDS: [&str; 14] = [
    "npm test",
    "npm t",
    "npm run test",
    "pnpm test",
    "pnpm run test",
    "yarn test",
    "yarn run test",
    "node --test",
    "vitest",
    "jest",
    "pytest",
    "go test",
    "cargo test",
    "cargo nextest",
];

pub(crate) async fn run(
    job: &Job<'_>,
    sandbox: &Sandbox,
    _work: &Work,
    _transcript: &Transcript,
    evidence: &mut Evidence,
) -> Result<Outcome, Setback> {
    if let Some(tests) = &job.task.tests {
        let suite = hidden_tests::run(job, sandbox, tests).await?;
        evidence.files.test_output = Some(job.blobs.local().put(suite.output.as_bytes())?);
        evidence.grading = suite.grading();
    }
    let graders = &evidence.grading.graders;
    let passed = !graders.is_empty()
        && graders.iter().all(|grade| grade.pass)
        && evidence.agent.error.is_none();
    Ok(if passed { Outcome::Passed } else { Outcome::Failed })
}

/// Whether the agent's shell commands name a test runner.
pub(crate) fn ran_tests(transcript: &Transcript) -> bool {
    transcript.shell_commands().any(|command| {
        let words = command.split(|c: char| c.is_whitespace() || ";&|()/:".contains(c));
        let words =
            format!(" {} ", words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" "));
        TEST_COMMANDS.iter().any(|runner| words.contains(&format!(" {runner} ")))
    })
}
