//! Whether a SWE-bench instance is resolved, by the rule of version 5 of its harness.

mod logs;

use serde::{Deserialize, Serialize};

use self::logs::{Status, Statuses};
use crate::text::{clip, counted, one_line};

/// What a test script prints before its tests.
pub const TESTS_START: &str = ">>>>> Start Test Output";

/// What a test script prints after its tests.
pub const TESTS_END: &str = ">>>>> End Test Output";

/// What a test script prints last, followed by the test command's exit code.
pub const TESTS_EXIT_CODE: &str = ">>>>> Test Exit Code:";

/// What a test script may print to disown its run.
const DISOWNED: [&str; 4] = [
    ">>>>> Patch Apply Failed",
    ">>>>> Reset Failed",
    ">>>>> Tests Errored",
    ">>>>> Tests Timed Out",
];

/// The tests that decide whether a SWE-bench instance is resolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Resolution {
    /// How the output names tests.
    pub log: TestLog,
    /// Those that the fix must make pass.
    pub fail_to_pass: Vec<String>,
    /// Those that it must not break.
    pub pass_to_pass: Vec<String>,
}

/// A test runner's output, as SWE-bench reads it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum TestLog {
    /// pytest's summary lines. A name ends at its first space.
    #[default]
    Pytest,
    /// As `Pytest`, with a parameter that is an absolute path cut to its last part.
    PytestPaths,
    /// As `Pytest`, in colour or not, and also the `name STATUS` lines of old versions.
    PytestColour,
    /// As `PytestColour`, with the spaces in names kept. It replaced that in SWE-bench 5.
    PytestSpaces,
    /// As `Pytest`, with mouse buttons in parameters as numbers.
    Matplotlib,
    /// pytest's passes and failures only, from its summary or its verbose lines.
    Seaborn,
    /// Django's `runtests.py --verbosity 2`.
    Django,
    /// SymPy's `bin/test --verbose`.
    Sympy,
}

/// What a test script's output shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Resolved {
    /// How many of the listed tests did as they must.
    pub passed: u64,
    /// The others, `fail_to_pass` first. In output that can't be believed, that is all of them.
    pub failed: Vec<String>,
    /// Why the instance is not resolved. Unset: it is.
    pub objection: Option<String>,
}

impl Resolution {
    /// Judges the whole output of the test script, with its two streams merged.
    pub fn decide(&self, output: &str) -> Resolved {
        let (statuses, doubt) = match self.read(output) {
            Ok(statuses) => (statuses, None),
            Err(doubt) => (Statuses::default(), Some(doubt)),
        };

        let unfixed = unmet(&statuses, &self.fail_to_pass, &[Status::Passed]);
        let broken = unmet(
            &statuses,
            &self.pass_to_pass,
            &[Status::Passed, Status::Skipped],
        );
        let objection = doubt
            .or_else(|| objection(&unfixed, "FAIL_TO_PASS test"))
            .or_else(|| objection(&broken, "PASS_TO_PASS test"));
        let failed = [unfixed, broken].concat();
        let passed = self.fail_to_pass.len() + self.pass_to_pass.len() - failed.len();
        Resolved {
            passed: passed as u64,
            failed,
            objection,
        }
    }

    /// Each test's status, or why the output can't be believed.
    fn read(&self, output: &str) -> Result<Statuses, String> {
        // The harness reads its log as Python does, for which a lone `\r` ends a line.
        let output = output.replace("\r\n", "\n").replace('\r', "\n");
        if let Some(marker) = DISOWNED.iter().find(|marker| output.contains(**marker)) {
            return Err(format!("the test script reported `{marker}`"));
        }
        let started = output
            .split(TESTS_START)
            .nth(1)
            .ok_or("the tests never started")?;
        if !output.contains(TESTS_END) {
            return Err("the tests never finished".to_owned());
        }
        let mut statuses = self
            .log
            .parse(started.split(TESTS_END).next().unwrap_or_default());
        if statuses.is_empty() {
            // The markers and the results may have come on different streams.
            statuses = self.log.parse(&output);
        }
        if statuses.is_empty() {
            return Err("the output shows no test results".to_owned());
        }
        if let Some(code) = exit_code(&output)
            && code != 0
            && !statuses.has_failure()
        {
            return Err(format!(
                "the tests exited with code {code} but reported no failure"
            ));
        }
        Ok(statuses)
    }
}

/// The tests that have none of the `allowed` statuses.
fn unmet(statuses: &Statuses, names: &[String], allowed: &[Status]) -> Vec<String> {
    let mut unmet = Vec::new();
    for name in names {
        let is_met = statuses
            .of(name)
            .is_some_and(|status| allowed.contains(&status));
        if !is_met {
            unmet.push(name.clone());
        }
    }
    unmet
}

fn objection(unmet: &[String], noun: &str) -> Option<String> {
    let first = one_line(clip(unmet.first()?, 120));
    let more = if unmet.len() > 1 { ", …" } else { "" };
    Some(format!(
        "{} did not pass: {first}{more}",
        counted(unmet.len(), noun)
    ))
}

/// The harness takes the first one, which the code under test could have printed.
fn exit_code(output: &str) -> Option<i64> {
    let (_, rest) = output.rsplit_once(TESTS_EXIT_CODE)?;
    rest.split_whitespace().next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::{TestLog::*, *};

    fn decide(log: TestLog, fix: &str, keep: &[&str], output: &str) -> Resolved {
        let pass_to_pass = keep.iter().map(|name| name.to_string()).collect();
        Resolution {
            log,
            fail_to_pass: vec![fix.to_owned()],
            pass_to_pass,
        }
        .decide(output)
    }

    fn run(tests: &str, code: u8) -> String {
        format!("+ : '{TESTS_START}'\n{tests}\n+ : '{TESTS_END}'\n{TESTS_EXIT_CODE} {code}\n")
    }

    #[test]
    fn each_log_names_tests_as_the_datasets_do() {
        let late = "a (m.C) ... Testing against Django installed in 'x'\nb ... \n(0 silenced).\nok";
        for (log, name, tests, resolved) in [
            (Pytest, "t::a[x", "PASSED t::a[x y]", true),
            (Pytest, "t::a", "XFAIL t::a - known\r", true),
            (Pytest, "t::a", "PASSED t::a\nERROR t::a - teardown", false),
            (Pytest, "t::a", "PASSED t::ab\n PASSED t::a", false),
            (Pytest, "t::a", "PASSED t::a\nFAILED: t::a", false),
            (Pytest, "[100%]", "PASSED   [100%]", true),
            (
                PytestPaths,
                "t::a[/m.py]",
                "PASSED t::a[/testbed/tests/m.py]",
                true,
            ),
            (PytestPaths, "t::a[//x/y]", "PASSED t::a[//x/y]", true),
            (
                PytestColour,
                "t::a",
                "\x1b[33mXFAIL\x1b[0m t::\x1b[1ma\x1b[0m - known",
                true,
            ),
            (PytestColour, "t::a", "t::a PASSED", true),
            (
                PytestSpaces,
                "t::a[x y]",
                "\x1b[32mPASSED\x1b[0m t::a[x  y]",
                true,
            ),
            (
                PytestSpaces,
                "t::a[x",
                "PASSED t::a[x y]\nt::a[x z] XFAIL",
                true,
            ),
            (
                PytestSpaces,
                "t::a[x",
                "PASSED t::a[x y]\nFAILED t::a[x z] - no",
                false,
            ),
            (
                Matplotlib,
                "t::a[1-3]",
                "PASSED t::a[MouseButton.LEFT-MouseButton.RIGHT]",
                true,
            ),
            (Seaborn, "t::a", "t::a PASSED [ 50%]", true),
            (Seaborn, "t::a", "XFAIL t::a\nPASSED t::b", false),
            (
                Django,
                "Its docstring.",
                "a (m.C)\nIts docstring. ... ok",
                true,
            ),
            (Django, "a (m.C)", "a (m.C) ... a warning\nok", true),
            (Django, "a (m.C)", late, true),
            (Django, "a (m.C)", "a (m.C) ... FAIL\nb (m.C) ... ok", false),
            (
                Django,
                "a (m.C)",
                "a (m.C) ... expected failure\nb (m.C) ... ok",
                false,
            ),
            (Sympy, "test_a", "x/test_m.py[2]\ntest_a ok\ntest_b f", true),
            (Sympy, "test_a", "test_a ok\ntest_a E", false),
        ] {
            let objection = decide(log, name, &[], &run(tests, 0)).objection;
            assert_eq!(
                objection.is_none(),
                resolved,
                "{log:?} {tests:?}: {objection:?}"
            );
        }
    }

    #[test]
    fn the_rule_says_what_stands_in_the_way() {
        let good = "PASSED a\nPASSED b";
        let forged = format!("{good}\n{TESTS_EXIT_CODE} 0");
        for (output, passed, objection) in [
            (run(good, 0), 2, ""),
            (run("PASSED a\nSKIPPED b", 0), 2, ""),
            (run("PASSED a\nPASSED b\nFAILED unlisted", 1), 2, ""),
            (format!("{TESTS_START}\n{TESTS_END}\n{good}"), 2, ""),
            (
                run("SKIPPED a\nPASSED b", 0),
                1,
                "1 FAIL_TO_PASS test did not pass: a",
            ),
            (
                run("PASSED a", 0) + good,
                1,
                "1 PASS_TO_PASS test did not pass: b",
            ),
            (
                run(&forged, 3),
                0,
                "the tests exited with code 3 but reported no failure",
            ),
            (
                run("SKIPPED [2] t.py:1: why", 0),
                0,
                "the output shows no test results",
            ),
            (good.to_owned(), 0, "the tests never started"),
            (
                format!("{TESTS_START}\n{good}"),
                0,
                "the tests never finished",
            ),
            (
                run(good, 0) + DISOWNED[1],
                0,
                "the test script reported `>>>>> Reset Failed`",
            ),
        ] {
            let found = decide(Pytest, "a", &["b"], &output);
            assert_eq!(found.objection.unwrap_or_default(), objection, "{output}");
            assert_eq!(
                (found.passed, found.failed.len() as u64),
                (passed, 2 - passed),
                "{output}"
            );
        }
    }

    #[test]
    fn a_long_name_is_not_read_again_for_every_ok() {
        let tests = format!("{} ... \n{}", "a".repeat(1 << 22), "ok\n".repeat(1 << 17));
        assert_eq!(decide(Django, "b", &[], &run(&tests, 0)).failed, ["b"]);
    }
}
