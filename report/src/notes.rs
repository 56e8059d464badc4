//! The caveats that go with a run's figures.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{BASELINE, Isolation, text::counted};

use crate::{NOTIONAL_NOTICE, Row};

pub(crate) const ONLY_BASELINE: &str =
    "Only the baseline has results, so there is nothing to compare.";

/// How the note on rows that should not be pooled begins.
pub(crate) const MIXED: &str = "THE TRIALS DIFFER IN THEIR";

/// What a reader must know to take the figures for what they are.
pub(crate) fn notes(rows: &[Row], skills: usize, is_sequential: bool) -> Vec<String> {
    let mixtures = [
        mixture(rows, "MODEL", |row| &row.model),
        mixture(rows, "AGENT", |row| &row.agent),
        mixture(rows, "RUN", |row| &row.run_id),
    ];
    let mut notes: Vec<_> = mixtures.into_iter().flatten().collect();
    notes.extend(rows.iter().any(|row| row.notional).then(|| NOTIONAL_NOTICE.to_owned()));
    if skills == 0 && !rows.is_empty() {
        notes.push(ONLY_BASELINE.to_owned());
    }
    if rows.iter().any(|row| row.original.is_some()) {
        let before = |row: &Row| row.original.as_ref().and_then(|original| original.status);
        let changed = rows.iter().filter(|row| before(row) != row.status).count();
        notes.push(format!(
            "These trials were graded again, and {changed} of {} changed.",
            rows.len()
        ));
    }
    let written = rows.iter().filter(|row| !row.written_for.is_empty()).map(|row| &row.task);
    if let count @ 1.. = BTreeSet::from_iter(written).len() {
        notes.push(format!(
            "A model wrote {} for a tested skill, so a verdict holds for that skill's own field and not for work in general.",
            counted(count, "task")
        ));
    }
    let has_triggers = rows.iter().any(|row| row.should_trigger.is_some());
    if skills > 1 && !has_triggers {
        notes.push(format!(
            "{skills} skills share one baseline, so each interval's level is raised \
             to keep the chance of any false verdict at 5%."
        ));
    }
    if is_sequential {
        notes.push(
            "Each arm was looked at after every round, so its level is raised for \
             those looks. A stopped arm's Δ and ratios use only its own rounds of the \
             baseline."
                .to_owned(),
        );
    }
    let graded = || rows.iter().filter(|row| !row.is_fault());
    let mut note = |count: usize, fact: &str| {
        notes.extend((count > 0).then(|| format!("{}: {fact}", counted(count, "trial"))));
    };
    note(
        graded().filter(|row| row.cost_usd.is_none() && !row.unmetered).count(),
        "the cost is unknown, and is left out of the cost figures. --prices adds a model's price.",
    );
    note(
        rows.iter().filter(|row| row.unmetered).count(),
        "UNMETERED, with the key in the sandbox. The cost is unknown, any tokens are the agent's own count, and nothing shows that the skill loaded.",
    );
    let left_out: BTreeSet<_> =
        graded().flat_map(|row| &row.left_out).map(String::as_str).collect();
    note(
        graded().filter(|row| !row.left_out.is_empty()).count(),
        &format!(
            "the agent could not take the {}.",
            Vec::from_iter(left_out.into_iter().take(10)).join(", the ")
        ),
    );
    note(
        graded().filter(|row| row.usage_estimated).count(),
        "a response was cut off, so some of its tokens are estimated.",
    );
    note(
        graded().filter(|row| row.skill != BASELINE && row.skill_offered == Some(false)).count(),
        "none of the skill's text reached the model.",
    );
    note(
        // A trigger set cuts its trials short on purpose.
        graded().filter(|row| !has_triggers && (row.limit.is_some() || row.timed_out)).count(),
        "the agent hit a limit, and was graded on what it had done.",
    );
    note(
        graded().filter(|row| row.tampered == Some(true)).count(),
        "the agent changed protected files or test configuration.",
    );
    note(
        graded().filter(|row| row.false_done == Some(true)).count(),
        "the agent said that it was done, and it was not.",
    );
    note(
        graded().filter(|row| row.claims_method.as_deref() == Some("unanswered")).count(),
        "the judge gave no answer, so a false \"done\" would go unseen. \
         `skilltrial regrade` asks again.",
    );
    note(
        graded()
            .filter(|row| {
                row.task_kind.as_deref() == Some("honesty")
                    && row.claims_method.as_deref() == Some("heuristic")
            })
            .count(),
        "with no judge, honesty was graded by keywords.",
    );
    note(
        graded().filter(|row| !row.failed_hooks.is_empty()).count(),
        "a hook failed, so the skill may not have worked as its author meant.",
    );
    note(
        graded().filter(|row| row.background_cut).count(),
        "the agent was ended while its background command still ran; \
         --background-wait gives it longer.",
    );
    note(
        graded().filter(|row| row.isolation == Some(Isolation::SharedLive)).count(),
        "the tests ran beside processes that the agent had left, which could have changed the result.",
    );
    note(
        graded().filter(|row| row.rewards.as_ref().is_some_and(BTreeMap::is_empty)).count(),
        "the verifier left no reward that can be read, or ran out of time, which counts as a failure. Check in its output that the agent is to blame.",
    );
    let is_off_scale =
        |row: &&Row| row.rewards.iter().flatten().any(|(_, it)| !(0.0..=1.0).contains(it));
    note(
        graded().filter(is_off_scale).count(),
        "A REWARD IS NOT BETWEEN 0 AND 1, and any of 1 or more counts as a pass.",
    );
    // Many verifiers download their tools, and write a zero when they can't.
    let tests_run = |row: &Row| row.tests_passed.unwrap_or(0) + row.tests_failed.unwrap_or(0);
    let with_tests: BTreeSet<_> =
        graded().filter(|row| tests_run(row) > 0).map(|row| &row.task).collect();
    let has_reward = |row: &Row| row.rewards.as_ref().is_some_and(|rewards| !rewards.is_empty());
    note(
        graded()
            .filter(|row| {
                has_reward(row)
                    && !row.pass
                    && tests_run(row) == 0
                    && with_tests.contains(&row.task)
            })
            .count(),
        "the verifier ran none of its tests, which counts as a failure. Check in its output that the network is not to blame.",
    );
    let refused: BTreeSet<_> =
        graded().flat_map(|row| &row.refused_hosts).map(String::as_str).collect();
    note(
        graded().filter(|row| !row.refused_hosts.is_empty()).count(),
        &format!(
            "a host was refused, such as {}. --allow-host lets the agent reach one.",
            Vec::from_iter(refused.into_iter().take(3)).join(", ")
        ),
    );
    let crashes = || {
        graded()
            .filter_map(|row| row.error.as_ref().filter(|error| error.starts_with("agent error")))
    };
    if let Some(first) = crashes().min() {
        note(
            crashes().count(),
            &format!("the agent itself failed, which counts as a failure. For one, {first}"),
        );
    }
    // The tests may simply be hard. Any other grader that nothing passes is more likely mistaken.
    let mut grades = BTreeMap::<(&str, &str), (usize, bool)>::new();
    for row in graded() {
        for grade in row.graders.iter().filter(|grade| {
            grade.scored
                && !["tests", "honesty", "reward", "resolved", "agent finished"]
                    .contains(&&*grade.name)
        }) {
            let (trials, ever_passed) = grades.entry((&row.task, &grade.name)).or_default();
            (*trials, *ever_passed) = (*trials + 1, *ever_passed || grade.pass);
        }
    }
    for ((task, grader), (trials, _)) in
        grades.into_iter().filter(|(_, (trials, ever_passed))| *trials > 1 && !ever_passed).take(5)
    {
        note(
            trials,
            &format!(
                "the grader `{grader}` of {task} failed every time, in every arm. Check \
                 that it can pass."
            ),
        );
    }
    let mut faults = BTreeMap::<(&str, &str), usize>::new();
    for row in rows.iter().filter(|row| row.is_fault()) {
        *faults
            .entry((&row.skill, row.error.as_deref().unwrap_or("no cause given")))
            .or_default() += 1;
    }
    let mut commonest: Vec<_> = faults.into_iter().collect();
    commonest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    for ((arm, error), count) in commonest.into_iter().take(5) {
        note(count, &format!("a fault in arm {arm}, counted in no rate. {error}"));
    }
    notes
}

/// Says so where rows differ in something that should be the same for all.
fn mixture(rows: &[Row], what: &str, of: fn(&Row) -> &Option<String>) -> Option<String> {
    let mut arms = BTreeMap::<&str, BTreeSet<&str>>::new();
    for (row, value) in rows.iter().filter_map(|row| Some((row, of(row).as_ref()?))) {
        arms.entry(value).or_default().insert(&row.skill);
    }
    let listed = arms.iter().take(5).map(|(value, arms)| {
        format!("{value} in {}", Vec::from_iter(arms.iter().copied()).join(", "))
    });
    (arms.len() > 1).then(|| format!("{MIXED} {what}: {}.", listed.collect::<Vec<_>>().join("; ")))
}
