use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

fn sign(status: Status) -> char {
    match status {
        Status::Passed => '+',
        Status::Failed => '-',
        Status::Skipped => '~',
    }
}

/// Each case as its name after its [`sign`].
fn check(output: &str, expected: &[&str]) {
    for output in [output.to_owned(), output.replace('\n', "\r\n")] {
        let cases = TestReport::read(&output, "", &[]).cases;
        let cases: Vec<_> = cases
            .iter()
            .map(|(name, status)| format!("{}{name}", sign(*status)))
            .collect();
        assert_eq!(cases, expected);
    }
}

#[test]
fn tap_with_subtests_and_diagnostics() {
    let output = "TAP version 13\n# ok 9 - printed by the code\n# Subtest: maths\n    # Subtest: adds\n    \
        ok 1 - adds\n    # Subtest: divides\n    not ok 2 - divides\n      ---\n      error: |-\n        \
        ok 3 - quoted in an error\n      ...\nnot ok 1 - maths\nok 2 - later # SKIP\nok 3\nokay\n# pass 99\n";
    check(
        output,
        &["+maths > adds", "-maths > divides", "~later", "+3"],
    );
}

#[test]
fn a_suite_that_fails_by_itself_is_a_failure() {
    check(
        "# Subtest: s\n    ok 1 - t\nnot ok 1 - s\n",
        &["+s > t", "-s"],
    );
}

#[test]
fn junit_among_other_output() {
    let output = "noise <\n<?xml version=\"1.0\"?><testsuites><testsuite name=\"a>b\">\
        <testcase classname=\"m\" name=\"a &amp; b\"/><testcase name=\"c\"><error/></testcase>\
        <testcase name=\"d\"><skipped/></testcase></testsuite></testsuites>\nmore";
    check(output, &["+m::a & b", "-c", "~d"]);
}

#[test]
fn a_bottomless_document_is_not_parsed() {
    check(
        &format!(
            "<testsuite>{}</testsuite>",
            "<a b='/>'><!--</a>-->".repeat(200_000)
        ),
        &[],
    );
}

#[test]
fn go_in_both_forms() {
    let output = "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n    --- PASS: TestA/sub (0.00s)\n\
        ok  \texample/pkg\t0.1s\n{\"Action\":\"skip\",\"Test\":\"TestB\"}\n{\"Action\":\"pass\"}\n";
    check(output, &["-TestA", "+TestA/sub", "~TestB"]);
}

#[test]
fn go_with_stray_prints_and_logged_results() {
    let output = "dbg--- PASS: TestA (0.00s)\n    a_test.go:9: inner:\n        --- FAIL: TestInner (0.00s)\n\
        --- PASS: TestB (0.00s)\n{\"Action\":\"output\",\"Output\":\"--- FAIL: TestC (0.00s)\"}\n";
    check(output, &["+TestA", "+TestB"]);
}

#[test]
fn cargo_with_doctests() {
    let output = "test a::b ... ok\ntest c ... FAILED\ntest d ... ignored, slow\n\
        test src/lib.rs - e (line 3) ... ok\ntest result: FAILED. 2 passed\n";
    check(output, &["+a::b", "-c", "~d", "+src/lib.rs - e"]);
}

#[test]
fn nodes_default_reporter() {
    let output = "▶ maths\n  ✔ adds (1.2ms)\n  ✖ divides (0.3ms)\n✖ maths (2ms)\n﹣ later (0.1ms) # SKIP\n\
        ℹ pass 1\n\n✖ failing tests:\n\n✖ divides (0.3ms)\n";
    check(output, &["+adds", "-divides", "~later"]);
}

#[test]
fn unittest_with_output_between_a_name_and_its_result() {
    let output = "test_a (m.T.test_a) ... a warning\nok\ntest_b (m.T)\nIts docstring. ... FAIL\n\
        test_c (m.T.test_c) ... skipped 'later'\n\n====\nFAIL: test_b (m.T)\n----\n\
        Ran 3 tests in 0.001s\n\nFAILED (failures=1, skipped=1)\n";
    check(output, &["+m.T::test_a", "-m.T::test_b", "~m.T::test_c"]);
    check("test_a (m.T.test_a) ... ", &[]);
}

#[test]
fn cargo_with_output_in_a_results_place() {
    let output = "test a ... okay then\nok\ntest b ... oh\nFAILED\n\nfailures:\n    b\n\n\
        test result: FAILED. 1 passed; 1 failed; 0 ignored\n";
    check(output, &["+a", "-b"]);
}

#[test]
fn totals_stand_in_for_names() {
    let passed = format!("+{UNNAMED}");
    let failed = format!("-{UNNAMED}");
    for output in [
        "==== 1 failed, 2 passed, 1 warning in 0.12s ====\n",
        "Test Suites: 1 failed, 1 total\nTests:       1 failed, 2 passed, 3 total\n",
        " Test Files  1 failed (1)\n      Tests  1 failed | 2 passed (3)\n",
        "  ✔ slow (80ms)\n\n  2 passing (90ms)\n  1 failing\n",
        "..F\ntest result: FAILED. 2 passed; 1 failed; 0 ignored\n",
    ] {
        check(output, &[&passed, &passed, &failed]);
    }
    check(
        "..s\nRan 3 tests in 0.1s\n\nOK (skipped=1)\n",
        &[&passed, &passed],
    );
}

#[test]
fn several_runners_are_all_read_and_none_twice() {
    let pytest = "<testsuites><testsuite><testcase name='a'><failure/></testcase></testsuite></testsuites>\
        <?xml version='1.0'?><testsuites><testsuite><testcase name='b'/></testsuite></testsuites>";
    let mocha =
        r#"{"testResults": [{"assertionResults": [{"title": "s > c", "status": "passed"}]}]}"#;
    let files = [
        ("skilltrial-pytest.xml", pytest.into()),
        ("skilltrial-mocha-7.json", mocha.into()),
    ];
    let printed = "1 passed in 0.1s\nok 1 s c\n--- PASS: TestD (0.00s)\nFAIL\tpkg [build failed]\nok\nok 1 - e\n1..1\nnot ok - retrying\n";
    let report = TestReport::read(printed, "", &files);
    assert_eq!(
        Vec::from_iter(report.names(Status::Passed)),
        ["b", "s > c", "TestD", "e"]
    );
    assert_eq!(
        Vec::from_iter(report.names(Status::Failed)),
        ["a", "pkg [build failed]"]
    );
}

#[test]
fn tests_of_one_name_in_two_classes_are_both_read() {
    let file = |class| format!("<testsuite><testcase classname='{class}' name='a'/></testsuite>");
    let report = TestReport::read(
        "2 rows, 1 failed in 0.10s",
        "",
        &[("x.xml", file("x")), ("y.xml", file("y"))],
    );
    assert_eq!(
        report.cases,
        [
            ("x::a".into(), Status::Passed),
            ("y::a".into(), Status::Passed)
        ]
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn comments_never_change_what_tap_reports(
        tests in prop::collection::vec(("[a-zé][a-z é]{0,9}[a-z]", any::<bool>(), "\\PC{0,20}"), 0..8)
    ) {
        let mut output = String::new();
        for (name, passed, noise) in &tests {
            let not = if *passed { "" } else { "not " };
            output += &format!("#  {noise}\n{not}ok 1 - {name}\n");
        }
        let report = TestReport::read(&output, "", &[]);
        let passed = tests.iter().filter(|test| test.1).map(|test| test.0.as_str());
        prop_assert!(report.names(Status::Passed).eq(passed));
        prop_assert_eq!(report.cases.len(), tests.len());
    }
}

#[test]
fn what_code_logs_beside_a_runners_report_is_not_a_test() {
    let report = r#"{"testResults": [{"assertionResults": [{"title": "a", "status": "passed"}]}]}"#;
    let counts = |printed| {
        let report = TestReport::read(
            printed,
            "",
            &[("skilltrial-mocha-1.json", report.to_owned())],
        );
        (report.count(Status::Passed), report.count(Status::Failed))
    };
    assert_eq!(counts("not ok 404\nok 200\nok then\n"), (1, 0));
    assert_eq!(counts("not ok 1 - b\n1..1\n"), (1, 1));
    check(
        "test a ... ok\nnot ok 404\nnot ok 1 - b\n1..1\n",
        &["+a", "-b"],
    );
    check("test a ... ok\nnot ok 1 - only logged\n", &["+a"]);
}
