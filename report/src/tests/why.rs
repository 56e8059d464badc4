//! `why` finds what was planted, and next to nothing where nothing was.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;

/// A trial as a real agent might leave it. Tasks differ in every feature, and arms in none.
fn noisy_trial(arm: &str, task: u32, trial: u32, random: &mut ChaCha8Rng) -> Row {
    let ease = f64::from(task % 5 + 1) / 6.0;
    let mut activity = Activity::default();
    let errors = activity.errors.insert(Default::default());
    for number in 1..=20_u32 {
        let chance = 1.0 / f64::from((number + task) % 20 + 2);
        if random.random_bool(chance) {
            activity
                .commands
                .insert(format!("command {number}"), random.random_range(1..4));
        }
        if random.random_bool(chance / 2.0) {
            errors.insert(format!("error {number}"), 1);
        }
    }
    for tool in ["Bash", "Read", "Edit"] {
        activity
            .tools
            .insert(tool.to_owned(), random.random_range(1..9));
        activity
            .output_bytes
            .insert(tool.to_owned(), random.random_range(100..40_000));
    }
    let mut failed_tests = Vec::new();
    for number in 0..4 {
        if random.random_bool((1.0 - ease) / 3.0) {
            failed_tests.push(format!("test {number} of t{task}"));
        }
    }
    let size = (random.random_range(0.0..2.0_f64) + ease).exp();
    Row {
        skill: arm.to_owned(),
        task: format!("t{task}"),
        trial,
        pass: failed_tests.is_empty(),
        tests_passed: Some(4 - failed_tests.len() as u64),
        tests_failed: Some(failed_tests.len() as u64),
        failed_tests,
        activity: Some(activity),
        skill_used: (arm != "none").then(|| random.random_bool(0.6)),
        input_tokens: Some((20_000.0 * size) as u64),
        output_tokens: Some(1000),
        turns: Some((3.0 * size) as u32),
        duration_ms: Some(30_000.0 * size),
        first_request_bytes: Some(if arm == "none" { 48_000 } else { 48_300 }),
        ..Row::default()
    }
}

fn noisy_run(arms: &[&str], tasks: u32, trials: u32, seed: u64) -> Vec<Row> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let mut rows = Vec::new();
    for arm in arms {
        for task in 0..tasks {
            rows.extend((1..=trials).map(|trial| noisy_trial(arm, task, trial, &mut random)));
        }
    }
    rows
}

fn findings(rows: &[Row]) -> Vec<Finding> {
    let arms = summarize(rows, None).skills.into_iter();
    arms.flat_map(|arm| arm.why)
        .flat_map(|why| why.findings)
        .collect()
}

/// `SKILLTRIAL_WHY_RUNS` raises the number of runs, to measure the rate.
#[test]
fn with_no_cause_at_most_one_run_in_twenty_has_a_finding() {
    let runs = std::env::var("SKILLTRIAL_WHY_RUNS").map_or(60, |runs| runs.parse().unwrap());
    let mut all = 0;
    let designs = [(2, 8, 3), (2, 3, 10), (2, 20, 5), (3, 8, 3)];
    for (arms, tasks, trials) in designs {
        let arms = &["none", "a", "b"][..arms];
        let with_finding =
            (0..runs).filter(|seed| !findings(&noisy_run(arms, tasks, trials, *seed)).is_empty());
        let count = with_finding.count();
        println!(
            "{} arms, {tasks} tasks, {trials} trials: {count} of {runs}",
            arms.len()
        );
        all += count;
    }
    assert!(20 * all <= designs.len() * runs as usize, "{all}");
}

#[test]
fn a_cause_is_found_among_the_noise_with_two_trials_that_show_it() {
    let mut rows = noisy_run(&["none", "a"], 8, 3, 1);
    for row in rows
        .iter_mut()
        .filter(|row| row.skill == "a" && row.trial > 1)
    {
        let errors = row.activity.as_mut().unwrap().errors.as_mut().unwrap();
        errors.insert("jq: not found".to_owned(), 1);
    }
    let [finding] = &findings(&rows)[..] else {
        panic!("{:?}", findings(&rows));
    };
    assert_eq!(
        finding.text,
        "It meets the error “jq: not found” in 16 of 24 trials, against 0 of 24."
    );
    assert_eq!(finding.pair.to_string(), "t0: a trial 2 and none trial 1");
    let link = "[Two trials](index.html#task=t0&arm=a&trial=2&vs=none&vstrial=1)";
    assert!(markdown(&summarize(&rows, None)).contains(link));

    // A baseline whose agent hides its failures may have met the error just as often.
    for row in rows.iter_mut().filter(|row| row.skill == "none") {
        row.activity.as_mut().unwrap().errors = None;
    }
    assert_eq!(findings(&rows), []);
}

#[test]
fn the_parts_of_the_extra_tokens_add_up() {
    let mut all = [
        rows("a", &repeated("++-", 4)),
        rows("none", &repeated("++-", 4)),
    ]
    .concat();
    for row in &mut all {
        let (turns, size, output) = if row.skill == "a" {
            (6, 1500, 900)
        } else {
            (4, 1000, 1000)
        };
        row.turns = Some(turns);
        row.input_tokens = Some(u64::from(turns) * size);
        row.output_tokens = Some(output);
    }
    let expected = "It uses 9900 tokens in a trial, against 5000. The number of requests (6.0 against 4.0) \
        accounts for +2000, their size for +3000, and the replies for -100.";
    assert_eq!(findings(&all)[0].text, expected);
}

#[test]
fn a_test_that_never_ran_has_not_been_mended() {
    let mut all = [
        rows("a", &repeated("---", 4)),
        rows("none", &repeated("---", 4)),
    ]
    .concat();
    for row in all.iter_mut().filter(|row| row.skill == "none") {
        row.tests_passed = Some(5);
        row.tests_failed = Some(1);
        row.failed_tests = vec!["rounding".to_owned()];
    }
    let kinds: Vec<_> = findings(&all).iter().map(|finding| finding.kind).collect();
    assert_eq!(kinds, [FindingKind::TestsCutShort]);
}

#[test]
fn what_one_arm_cannot_show_is_no_difference() {
    let mut rows = noisy_run(&["none", "a"], 8, 3, 1);
    for row in rows.iter_mut().filter(|row| row.skill == "a") {
        row.activity = None;
        row.input_tokens = None;
        row.output_tokens = None;
    }
    assert_eq!(findings(&rows), []);
    assert!(report_of(&rows).contains("In the tasks, tests and time, no difference is larger"));
}
