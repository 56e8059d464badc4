//! How one recipe fared on a sample of the repository's tests.

use skilltrial_client::internal::{TestRun, TestRuns};
use skilltrial_domain::text::counted;

use super::recipe::Recipe;

/// Some tests always fail in a sandbox, such as those that need a network. So a good recipe may
/// have one failure for this many passes.
const PASSES_A_FAILURE: usize = 20;

pub(super) struct Attempt {
    pub recipe: Recipe,
    pub seconds: u64,
    /// Why its set-up failed, if it did.
    failure: Option<String>,
    runs: Vec<TestRun>,
}

/// The one with the most passes, and of equals the earliest, which is the likeliest.
pub(super) fn best_of(attempts: &[Attempt]) -> &Attempt {
    let earliest_last = attempts.iter().rev();
    let best = earliest_last.max_by_key(|one| (one.is_good(), one.is_usable(), one.passes()));
    best.expect("there is always a recipe to try")
}

impl Attempt {
    pub fn new(recipe: Recipe, found: TestRuns) -> Self {
        Self {
            recipe,
            seconds: found.seconds,
            failure: found.unfit.into_values().next(),
            runs: found.by_task.into_values().flatten().collect(),
        }
    }

    /// Whether no other recipe need be tried.
    pub fn is_good(&self) -> bool {
        self.is_usable()
            && !self.runs.iter().any(|run| run.lacks_package)
            && PASSES_A_FAILURE * self.failures() <= self.passes()
    }

    pub fn is_usable(&self) -> bool {
        let mut runs = self.runs.iter();
        // A command that fails and names no failed test can't tell a fix from a bug.
        self.passes() > self.failures() && runs.any(|run| run.is_green || !run.failed.is_empty())
    }

    /// In one line.
    pub fn summary(&self) -> String {
        if let Some(failure) = &self.failure {
            return failure.lines().next().unwrap_or_default().to_owned();
        }
        let passed = counted(self.passes(), "test");
        let counts = format!("{passed} passed and {} failed", self.failures());
        match self.worst_run().and_then(|run| run.error.as_ref()) {
            Some(error) => format!("{counts} ({error})"),
            None => counts,
        }
    }

    /// With the lines that say what went wrong.
    pub fn with_output(&self) -> String {
        if let Some(failure) = &self.failure {
            return failure.clone();
        }
        match self.worst_run().and_then(|run| run.excerpt.as_ref()) {
            Some(excerpt) => format!("{}\n{excerpt}", self.summary()),
            None => self.summary(),
        }
    }

    fn worst_run(&self) -> Option<&TestRun> {
        let runs = self.runs.iter();
        runs.max_by_key(|run| (run.lacks_package, run.failed.len(), !run.is_green))
    }

    fn passes(&self) -> usize {
        self.runs.iter().map(|run| run.passed.len()).sum()
    }

    fn failures(&self) -> usize {
        self.runs.iter().map(|run| run.failed.len()).sum()
    }
}
