//! Finds each test's name and result in what a test runner printed or wrote.

mod junit;
mod lines;
mod tap;
#[cfg(test)]
mod tests;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Status {
    Passed,
    Failed,
    Skipped,
}

type Case = (String, Status);

/// The tests of one run, in any mix of the formats that we read.
#[derive(Debug, Default)]
pub(super) struct TestReport(Vec<Case>);

impl TestReport {
    /// JUnit files are the runner's own record, so with one the output is not read again.
    pub fn read(stdout: &str, stderr: &str, junit_files: &[String]) -> Self {
        let mut cases: Vec<_> = junit_files.iter().flat_map(|file| junit::read(file)).collect();
        if cases.is_empty() {
            cases = junit::read(stdout);
        }
        if cases.is_empty() {
            let printed = format!("{stdout}\n{stderr}");
            cases = [tap::read, lines::go, lines::cargo, lines::node_spec]
                .iter()
                .flat_map(|read| read(&printed))
                .collect();
        }
        Self(cases)
    }

    /// A name must not depend on where the workspace is.
    pub fn strip_from_names(&mut self, folder: &str) {
        self.0.iter_mut().for_each(|(name, _)| *name = name.replace(folder, ""));
    }

    pub fn names(&self, status: Status) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |case| case.1 == status).map(|(name, _)| name.as_str())
    }

    pub fn count(&self, status: Status) -> u64 {
        self.names(status).count() as u64
    }
}
