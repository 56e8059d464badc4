//! The things about a trial that two arms can differ in.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Row;

/// What a finding is about. Reports list them in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum FindingKind {
    /// Passes, on all tasks together.
    Passes,
    /// Passes on one task.
    Task,
    /// The number of tests and checks that fail.
    Failures,
    /// One hidden test fails.
    Test,
    /// One grader fails.
    Check,
    /// Within the arm, passes when a skill fires and when none does.
    Firing,
    /// One skill fires.
    Skill,
    /// The hidden tests end early, as when the code does not build.
    TestsCutShort,
    /// The agent hits a limit.
    Limit,
    /// The agent crashes.
    Crash,
    /// It changes protected files.
    Tampering,
    /// A hook fails.
    Hook,
    /// It asks for a host that it may not reach.
    Host,
    /// A tool call fails with one error.
    Error,
    /// It runs one command.
    Command,
    /// It calls one tool.
    Tool,
    /// Tokens.
    Tokens,
    /// The size of the first request.
    Context,
    /// The size of one tool's results.
    Output,
    /// The agent's time.
    Time,
}

impl FindingKind {
    /// For an amount: the least difference that is worth a reader's time, by itself and as a share
    /// of the smaller side. Any skill adds a few bytes to every request.
    pub(super) fn least_difference(self) -> (f64, f64) {
        match self {
            Self::Tokens => (1000.0, 0.1),
            Self::Context => (2000.0, 0.05),
            Self::Output => (4000.0, 0.25),
            Self::Time => (1000.0, 0.1),
            _ => (0.0, 0.0),
        }
    }
}

/// One number that each trial has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Feature<'a> {
    pub kind: FindingKind,
    /// Which task, test, error and so on. Empty for a kind that has only one.
    pub subject: &'a str,
}

/// Reads features from trials. It leaves out a kind that some of the trials can't tell, since
/// unknown is not zero.
pub(super) struct FeatureReader {
    knows_activity: bool,
    knows_errors: bool,
    knows_tokens: bool,
    knows_context: bool,
    knows_time: bool,
}

/// What the trials of one task show of its hidden tests.
#[derive(Clone, Copy)]
pub(super) struct TestsOfTask {
    /// The most that ran in any trial.
    count: u64,
    /// Whether each trial ran them all, and names all that failed.
    are_all_named: bool,
}

impl TestsOfTask {
    pub fn of(rows: &[&Row]) -> Self {
        let count = rows.iter().map(|row| tests_run(row)).max().unwrap_or(0);
        let are_all_named = rows.iter().all(|row| {
            let failed = row.tests_failed.unwrap_or(0);
            (row.pass || tests_run(row) == count) && row.failed_tests.len() as u64 == failed
        });
        Self {
            count,
            are_all_named,
        }
    }
}

fn tests_run(row: &Row) -> u64 {
    let passed = row.tests_passed.unwrap_or(0);
    passed.saturating_add(row.tests_failed.unwrap_or(0))
}

fn errors_of(row: &Row) -> Option<&BTreeMap<String, u64>> {
    row.activity.as_ref()?.errors.as_ref()
}

impl FeatureReader {
    pub fn new(rows: &[&Row]) -> Self {
        // A provider's speed differs from one day to the next.
        let ran_together = rows.iter().all(|row| {
            let history = row.history.as_ref();
            history.is_none_or(|history| history.checked_by.is_none())
        });
        Self {
            knows_activity: rows.iter().all(|row| row.activity.is_some()),
            knows_errors: rows.iter().all(|row| errors_of(row).is_some()),
            knows_tokens: rows.iter().all(|row| row.tokens().is_some()),
            knows_context: rows.iter().all(|row| row.first_request_bytes.is_some()),
            knows_time: ran_together && rows.iter().all(|row| row.duration_ms.is_some()),
        }
    }

    /// What it can compare, in words.
    pub fn topics(&self) -> Vec<&'static str> {
        let mut topics = vec!["tasks", "tests"];
        for (is_known, topic) in [
            (self.knows_errors, "errors"),
            (self.knows_activity, "commands"),
            (self.knows_tokens, "tokens"),
            (self.knows_time, "time"),
        ] {
            if is_known {
                topics.push(topic);
            }
        }
        topics
    }

    /// The features of a trial that are not zero.
    pub fn read<'a>(&self, row: &'a Row, tests: TestsOfTask) -> Values<'a> {
        let mut values = Values::default();
        values.add(FindingKind::Passes, "", f64::from(row.pass));
        values.add(FindingKind::Task, &row.task, f64::from(row.pass));
        values.add_failures(row, tests);
        values.add_events(row);
        if self.knows_errors
            && let Some(errors) = errors_of(row)
        {
            values.add_counts(FindingKind::Error, errors);
        }
        if self.knows_activity
            && let Some(activity) = &row.activity
        {
            values.add_counts(FindingKind::Command, &activity.commands);
            values.add_counts(FindingKind::Tool, &activity.tools);
            values.add_counts(FindingKind::Output, &activity.output_bytes);
            values.add_each(FindingKind::Skill, &row.skills_fired);
        }
        if self.knows_tokens {
            values.add(FindingKind::Tokens, "", row.tokens().unwrap_or(0.0));
        }
        if self.knows_context {
            let bytes = row.first_request_bytes.unwrap_or(0);
            values.add(FindingKind::Context, "", bytes as f64);
        }
        if self.knows_time {
            values.add(FindingKind::Time, "", row.duration_ms.unwrap_or(0.0));
        }
        values
    }
}

#[derive(Default)]
pub(super) struct Values<'a>(pub BTreeMap<Feature<'a>, f64>);

impl<'a> Values<'a> {
    fn add(&mut self, kind: FindingKind, subject: &'a str, value: f64) {
        if value > 0.0 {
            self.0.insert(Feature { kind, subject }, value);
        }
    }

    fn add_each(&mut self, kind: FindingKind, subjects: &'a [String]) {
        for subject in subjects {
            self.add(kind, subject, 1.0);
        }
    }

    fn add_counts(&mut self, kind: FindingKind, counts: &'a BTreeMap<String, u64>) {
        for (subject, count) in counts {
            self.add(kind, subject, *count as f64);
        }
    }

    /// A test that never ran has not failed by name, and must not seem to have passed.
    fn add_failures(&mut self, row: &'a Row, tests: TestsOfTask) {
        let scored: Vec<_> = row.graders.iter().filter(|grade| grade.scored).collect();
        // A lone grader says no more than the trial's result does.
        if scored.len() > 1 {
            for grade in scored.iter().filter(|grade| !grade.pass) {
                self.add(FindingKind::Check, &grade.name, 1.0);
            }
        }
        if tests.are_all_named {
            self.add_each(FindingKind::Test, &row.failed_tests);
            let failures = self.0.keys().filter(|feature| feature.is_failure());
            self.add(FindingKind::Failures, "", failures.count() as f64);
        } else if !row.pass && tests_run(row) < tests.count {
            self.add(FindingKind::TestsCutShort, "", 1.0);
        }
    }

    fn add_events(&mut self, row: &'a Row) {
        if let Some(limit) = row.limit {
            self.add(FindingKind::Limit, limit.name(), 1.0);
        }
        self.add(
            FindingKind::Crash,
            "",
            f64::from(row.agent_error().is_some()),
        );
        self.add_each(FindingKind::Tampering, &row.tampered_files);
        self.add_each(FindingKind::Hook, &row.failed_hooks);
        self.add_each(FindingKind::Host, &row.refused_hosts);
    }
}

impl Feature<'_> {
    /// Whether it is the failure of one test or grader.
    pub fn is_failure(self) -> bool {
        matches!(self.kind, FindingKind::Test | FindingKind::Check)
    }

    /// Whether it belongs to certain tasks.
    pub fn is_local(self) -> bool {
        self.is_failure() || self.kind == FindingKind::Task
    }
}
