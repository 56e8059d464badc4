//! Finds each test's name and result in what a test runner printed or wrote.

mod json;
mod junit;
mod lines;
mod summaries;
mod tap;
#[cfg(test)]
mod tests;
mod unittest;

use std::collections::HashSet;

use regex::Regex;
use skilltrial_domain::text::clip;
use summaries::Runner;

/// Evidence has this much of a failed test's name.
pub(super) const MAX_NAME_CHARS: usize = 300;

/// The name of a test that its runner only counted.
pub(super) const UNNAMED: &str = "(a test with no name)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Status {
    Passed,
    Failed,
    Skipped,
}

type Case = (String, Status);

/// The tests of one run, in any mix of the formats that we read.
#[derive(Debug, Default)]
pub(super) struct TestReport {
    cases: Vec<Case>,
    /// Cases that seem to be among those already, under a name of another form.
    echoes: Vec<Case>,
}

/// The cases of one run, by the runner that reported them where that is known.
type Sources = Vec<(Option<Runner>, Vec<Case>)>;

impl TestReport {
    /// `files` are the name and text of each file in the reports folder.
    pub fn read(stdout: &str, stderr: &str, files: &[(&str, String)]) -> Self {
        let printed = format!("{stdout}\n{stderr}");
        let mut sources = Sources::new();
        let mut has_own_report = false;
        for (name, text) in files.iter().filter(|(name, _)| name.ends_with(".xml")) {
            let runner = Runner::of_file(name);
            has_own_report |= runner.is_none();
            sources.push((runner, junit::read(text)));
        }
        // A failing pytest prints what its tests did, which may well be such a document.
        if sources.iter().all(|(_, cases)| cases.is_empty()) {
            sources.push((None, junit::read(stdout)));
            has_own_report |= sources.iter().any(|(_, cases)| !cases.is_empty());
        }
        let junit_sources = sources.len();
        for (name, text) in files.iter().filter(|(name, _)| name.ends_with(".json")) {
            if let Some(runner) = Runner::of_file(name) {
                sources.push((Some(runner), json::read(text)));
            }
        }
        sources.push((Some(Runner::Cargo), lines::cargo(&printed)));
        for read in [unittest::read, lines::go, lines::node_spec] {
            sources.push((None, read(&printed)));
        }
        let is_mixed = sources.iter().any(|(_, cases)| !cases.is_empty());
        if is_mixed {
            sources.push((None, tap::read_among_others(&printed)));
        } else {
            sources.push((None, tap::read(&printed)));
        }

        let unnamed = if has_own_report {
            Vec::new()
        } else {
            summaries::unnamed(&printed, &sources)
        };
        let others = sources.split_off(junit_sources);
        let cases = sources.into_iter().flat_map(|(_, cases)| cases).collect();
        let mut report = Self {
            cases,
            echoes: Vec::new(),
        };
        report.add_unless_echoed(others);
        report.cases.extend(unnamed);
        report
    }

    /// A runner may both write its results and print them.
    fn add_unless_echoed(&mut self, sources: Sources) {
        let mut known = HashSet::new();
        let mut last_runner = None;
        for (runner, cases) in sources.into_iter().filter(|(_, cases)| !cases.is_empty()) {
            // Two calls of one runner have both run.
            if runner.is_none() || runner != last_runner {
                known = self.cases.iter().map(echo_key).collect();
            }
            for case in cases {
                let list = if known.contains(&echo_key(&case)) {
                    &mut self.echoes
                } else {
                    &mut self.cases
                };
                list.push(case);
            }
            last_runner = runner;
        }
    }

    /// The passes that are not counted. One may be another test after all, so its name still serves.
    pub fn echoed_passes(&self) -> impl Iterator<Item = &str> {
        names_with(&self.echoes, Status::Passed)
    }

    /// A name must not depend on where the workspace is.
    pub fn strip_from_names(&mut self, folder: &str) {
        for (name, _) in self.cases.iter_mut().chain(&mut self.echoes) {
            *name = name.replace(folder, "");
        }
    }

    /// Forgets the tests with those names, which may be clipped. Returns whether any had failed.
    pub fn forget(&mut self, names: &[String]) -> bool {
        let names: HashSet<_> = names.iter().map(String::as_str).collect();
        let mut has_failed = false;
        self.cases.retain(|(name, status)| {
            let is_named = names.contains(&**name) || names.contains(clip(name, MAX_NAME_CHARS));
            has_failed |= is_named && *status == Status::Failed;
            !is_named
        });
        has_failed
    }

    pub fn names(&self, status: Status) -> impl Iterator<Item = &str> {
        names_with(&self.cases, status)
    }

    pub fn count(&self, status: Status) -> u64 {
        self.names(status).count() as u64
    }
}

/// What a case has in common with its echo.
fn echo_key((name, status): &Case) -> (String, Status) {
    let title = name.rsplit("::").next().unwrap_or(name);
    (title.trim().replace(" > ", " "), *status)
}

fn names_with(cases: &[Case], wanted: Status) -> impl Iterator<Item = &str> {
    cases
        .iter()
        .filter(move |(_, status)| *status == wanted)
        .map(|(name, _)| name.as_str())
}

/// A pattern in which `^` and `$` match at each line.
fn line_pattern(pattern: &str) -> Regex {
    Regex::new(&format!("(?m){pattern}")).expect("the pattern is well formed")
}

fn unnamed(count: usize, status: Status) -> impl Iterator<Item = Case> {
    /// A count is the word of code under test, so it must not decide how much memory is used.
    const MAX_UNNAMED: usize = 200_000;
    std::iter::repeat_n((UNNAMED.to_owned(), status), count.min(MAX_UNNAMED))
}
