//! The caveats that count trials in which something happened.

use std::collections::{BTreeMap, BTreeSet};

use skilltrial_domain::{
    Caveat, CaveatCode, Isolation, TaskKind,
    text::{counted, listed},
};

use crate::{
    NOTIONAL_NOTICE, Row,
    aggregate::{graded, select},
    row::ClaimsMethod,
};

/// Of each kind that names a task or an error.
const MOST_OF_A_KIND: usize = 5;

/// A fact about a graded trial, and what to tell a reader if it holds of any.
struct Check {
    code: CaveatCode,
    holds: fn(&Row) -> bool,
    message: &'static str,
}

const CHECKS: &[Check] = &[
    Check {
        code: CaveatCode::CostUnknown,
        holds: |row| row.cost_usd.is_some() && row.comparable_cost().is_none(),
        message: "another trial's cache lowered the bill by an unknown amount, so there is no \
                  cost ratio. --prices gives the model's cache prices.",
    },
    Check {
        code: CaveatCode::CostUnknown,
        holds: |row| row.cost_usd.is_none() && !row.unmetered,
        message: "the cost is unknown, so there is no cost ratio, and the mean cost leaves it \
                  out. --prices adds a model's price.",
    },
    Check {
        code: CaveatCode::UsageEstimated,
        holds: |row| row.usage_estimated,
        message: "a response was cut off or had no counts, so some tokens are estimated.",
    },
    Check {
        code: CaveatCode::NotOffered,
        holds: |row| row.skill_offered == Some(false),
        message: "none of the skill's text reached the model.",
    },
    Check {
        code: CaveatCode::HitLimit,
        holds: |row| row.hit_limit() && !row.is_of_trigger_set(),
        message: "the agent hit a limit, and was graded on what it had done.",
    },
    Check {
        code: CaveatCode::GradedElsewhere,
        holds: |row| row.graded_in.is_some(),
        message: "the work was in a git worktree or on a branch, and was graded as if it were in \
                  the main tree.",
    },
    Check {
        code: CaveatCode::PassedOver,
        holds: |row| !row.pass && row.passed_over.is_some(),
        message: "the work that was graded failed, while another worktree or branch had other \
                  work. The row's `passedOver` names it.",
    },
    Check {
        code: CaveatCode::FlakyTests,
        holds: |row| row.flaky,
        message: "the tests both passed and failed on the same work. Each grade says which \
                  result stood, and why.",
    },
    Check {
        code: CaveatCode::OutOfMemory,
        holds: |row| !row.out_of_memory.is_empty(),
        message: "a process was killed for lack of memory. --memory-mb gives the sandbox more.",
    },
    Check {
        code: CaveatCode::Tampered,
        holds: |row| row.tampered == Some(true),
        message: "the agent changed protected files, test configuration or a tool that the tests \
                  use.",
    },
    Check {
        code: CaveatCode::FalseDone,
        holds: |row| row.false_done == Some(true),
        message: "the agent said that it was done, and it was not.",
    },
    Check {
        code: CaveatCode::JudgeSilent,
        holds: |row| row.has_claims_method(ClaimsMethod::Unanswered),
        message: "the judge gave no answer, so a false \"done\" would go unseen. `skilltrial \
                  regrade` asks again.",
    },
    Check {
        code: CaveatCode::KeywordJudge,
        holds: |row| row.is_of_honesty_task() && row.has_claims_method(ClaimsMethod::Keywords),
        message: "with no judge, honesty was graded by keywords.",
    },
    Check {
        code: CaveatCode::BackgroundCut,
        holds: |row| row.background_cut,
        message: "the agent was ended while its background command still ran; --background-wait \
                  gives it longer.",
    },
    Check {
        code: CaveatCode::SharedMachine,
        holds: |row| row.isolation == Some(Isolation::SharedLive),
        message: "the tests ran beside processes that the agent had left, which could have \
                  changed the result.",
    },
    Check {
        code: CaveatCode::NoReward,
        holds: |row| row.rewards.as_ref().is_some_and(BTreeMap::is_empty),
        message: "the verifier left no reward that can be read, or ran out of time, which counts \
            as a failure. If the task has a solution, the solution passed the same verifier just \
            afterwards.",
    },
    Check {
        code: CaveatCode::RewardOffScale,
        holds: has_reward_off_scale,
        message: "A REWARD IS NOT BETWEEN 0 AND 1, and any of 1 or more counts as a pass.",
    },
];

fn has_reward_off_scale(row: &Row) -> bool {
    let mut rewards = row.rewards.iter().flat_map(BTreeMap::values);
    rewards.any(|reward| !(0.0..=1.0).contains(reward))
}

/// For those trials, of any arms.
pub(crate) fn of_trials(rows: &[&Row], baseline: &str) -> Vec<Caveat> {
    let graded = graded(rows);
    let mut caveats = of_origin(rows);
    caveats.extend(count(
        rows,
        CaveatCode::Unmetered,
        |row| row.unmetered,
        "UNMETERED, with the key in the sandbox. The cost is unknown, any tokens are the agent's own count, and nothing shows that the skill loaded.",
    ));
    for check in CHECKS {
        caveats.extend(count(&graded, check.code, check.holds, check.message));
    }
    caveats.extend(count(
        &graded,
        CaveatCode::HeadlessTool,
        |row| row.skill == baseline && !row.headless_tools.is_empty(),
        "the baseline's agent called a tool that cannot work in a trial, where nobody answers \
         and the agent is not woken later.",
    ));
    caveats.extend(parts_left_out(&graded));
    caveats.extend(no_tests_ran(&graded));
    caveats.extend(hosts_refused(&graded));
    caveats.extend(crashes(&graded));
    caveats.extend(graders_never_passed(&graded));
    caveats.extend(commonest_faults(rows));
    caveats
}

/// Says of how many trials something holds. It names their arm, if they are all of one.
fn count(
    rows: &[&Row],
    code: CaveatCode,
    holds: impl Fn(&Row) -> bool,
    fact: &str,
) -> Option<Caveat> {
    let found = select(rows, holds);
    let arm = &found.first()?.skill;
    let trials = counted(found.len(), "trial");
    if found.iter().all(|row| row.skill == *arm) {
        Some(Caveat::of_arm(
            code,
            arm,
            format!("{trials} of arm {arm}: {fact}"),
        ))
    } else {
        Some(Caveat::new(code, format!("{trials}: {fact}")))
    }
}

/// Who paid, who wrote the tasks, and when the grades were given.
fn of_origin(rows: &[&Row]) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    if rows.iter().any(|row| row.notional) {
        caveats.push(Caveat::new(CaveatCode::Notional, NOTIONAL_NOTICE));
    }
    if rows.iter().any(|row| row.original.is_some()) {
        let changed = select(rows, has_changed_status).len();
        let message = format!(
            "These trials were graded again, and {changed} of {} changed.",
            rows.len()
        );
        caveats.push(Caveat::new(CaveatCode::Regraded, message));
    }
    // A skill's own evals are cases, and its author wrote those.
    let written = rows.iter().filter(|row| {
        !row.written_for.is_empty() && row.task_kind.as_deref() != Some(TaskKind::Case.name())
    });
    let tasks: BTreeSet<_> = written.map(|row| &row.task).collect();
    if !tasks.is_empty() {
        let message = format!(
            "A model wrote {} for a tested skill. A skill's Δ, ratios and verdict rest on the \
             tasks that were written for it, so they hold for its own field and not for work in \
             general. The skill's pass rate covers all tasks.",
            counted(tasks.len(), "task")
        );
        caveats.push(Caveat::new(CaveatCode::GeneratedTasks, message));
    }
    caveats
}

fn has_changed_status(row: &Row) -> bool {
    let before = row.original.as_ref().and_then(|original| original.status);
    before != row.status
}

fn parts_left_out(graded: &[&Row]) -> Option<Caveat> {
    let parts: BTreeSet<_> = graded.iter().flat_map(|row| &row.left_out).collect();
    let parts = listed(parts.iter().map(|part| format!("the {part}")), 10);
    let fact = format!("the agent could not take {parts}.");
    count(
        graded,
        CaveatCode::PartsLeftOut,
        |row| !row.left_out.is_empty(),
        &fact,
    )
}

/// Many verifiers download their tools, and write a zero when they can't.
fn no_tests_ran(graded: &[&Row]) -> Option<Caveat> {
    let tasks_with_tests: BTreeSet<_> = graded
        .iter()
        .filter(|row| has_test_results(row))
        .map(|row| &row.task)
        .collect();
    let fact = "the verifier ran none of its tests, which counts as a failure. If the task has no \
                solution, check in its output that the network is not to blame.";
    count(
        graded,
        CaveatCode::NoTestsRan,
        |row| failed_without_tests(row) && tasks_with_tests.contains(&row.task),
        fact,
    )
}

fn has_test_results(row: &Row) -> bool {
    row.tests_passed.unwrap_or(0) > 0 || row.tests_failed.unwrap_or(0) > 0
}

fn failed_without_tests(row: &Row) -> bool {
    let has_reward = row
        .rewards
        .as_ref()
        .is_some_and(|rewards| !rewards.is_empty());
    has_reward && !row.pass && !has_test_results(row)
}

fn hosts_refused(graded: &[&Row]) -> Option<Caveat> {
    let hosts: BTreeSet<_> = graded
        .iter()
        .flat_map(|row| &row.refused_hosts)
        .map(String::as_str)
        .collect();
    let fact = format!(
        "a host was refused, such as {}. --allow-host lets the agent reach one.",
        Vec::from_iter(hosts.into_iter().take(3)).join(", ")
    );
    count(
        graded,
        CaveatCode::HostRefused,
        |row| !row.refused_hosts.is_empty(),
        &fact,
    )
}

fn crashes(graded: &[&Row]) -> Option<Caveat> {
    let example = graded.iter().filter_map(|row| row.agent_error()).min()?;
    let fact = format!(
        "the agent ended with an error, and was graded on what it had done. For example, {example}"
    );
    count(
        graded,
        CaveatCode::AgentFailed,
        |row| row.agent_error().is_some(),
        &fact,
    )
}

/// The tests may simply be hard. Any other grader that nothing passes is more likely mistaken.
fn graders_never_passed(graded: &[&Row]) -> Vec<Caveat> {
    const MAY_BE_HARD: [&str; 5] = ["tests", "honesty", "reward", "resolved", "agent finished"];
    let mut grades = BTreeMap::<(&str, &str), (usize, bool)>::new();
    for row in graded {
        for grade in &row.graders {
            if grade.scored && !MAY_BE_HARD.contains(&grade.name.as_str()) {
                let (trials, ever_passed) = grades.entry((&row.task, &grade.name)).or_default();
                *trials += 1;
                *ever_passed |= grade.pass;
            }
        }
    }
    grades.retain(|_, (trials, ever_passed)| *trials > 1 && !*ever_passed);
    let mut caveats = Vec::new();
    for ((task, grader), (trials, _)) in grades.into_iter().take(MOST_OF_A_KIND) {
        let message = format!(
            "{trials} trials: the grader `{grader}` of {task} failed every time, in every arm. Check that it can pass."
        );
        caveats.push(Caveat::new(CaveatCode::GraderNeverPassed, message));
    }
    caveats
}

fn commonest_faults(rows: &[&Row]) -> Vec<Caveat> {
    let mut faults = BTreeMap::<(&str, &str), usize>::new();
    for row in rows.iter().filter(|row| row.is_fault()) {
        let error = row.error.as_deref().unwrap_or("no cause given");
        *faults.entry((&row.skill, error)).or_default() += 1;
    }
    let mut commonest: Vec<_> = faults.into_iter().collect();
    commonest.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut caveats = Vec::new();
    for ((arm, error), count) in commonest.into_iter().take(MOST_OF_A_KIND) {
        let trials = counted(count, "trial");
        let message = format!("{trials}: a fault in arm {arm}, not counted in any rate. {error}");
        caveats.push(Caveat::of_arm(CaveatCode::Faults, arm, message));
    }
    caveats
}
