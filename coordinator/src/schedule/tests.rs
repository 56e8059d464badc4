use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use skilltrial_domain::{Arm, Task};

use super::{faults::FIRST_BACKOFF, order::Order, *};

const START: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_secs(3600);
const LEASE_TTL: Duration = Duration::from_secs(60);
static WORKER: WorkerId = WorkerId {
    name: String::new(),
    key: String::new(),
};

fn scheduled(spec: &RunSpec) -> Schedule {
    Schedule::new(spec, LEASE_TTL)
}

fn spec(arms: usize, tasks: usize, rounds: u32, seed: u64) -> RunSpec {
    let arms = vec![Arm::default(); arms];
    let tasks = vec![Task::default(); tasks];
    RunSpec {
        arms,
        tasks,
        rounds,
        seed,
        ..RunSpec::default()
    }
}

fn take(schedule: &mut Schedule, now: Duration) -> Option<Holder<'static>> {
    let (trial, attempt, _) = schedule.lease(&WORKER, true, now)?;
    Some(Holder {
        worker: &WORKER,
        trial,
        attempt,
    })
}

fn evidence(outcome: Outcome, spent: u64) -> Evidence {
    let usage = Usage {
        priced: Usd(spent),
        ..Usage::default()
    };
    Evidence {
        outcome,
        usage,
        ..Evidence::default()
    }
}

fn fault(kind: FaultKind) -> Outcome {
    Outcome::Fault(Fault::new(kind, "why"))
}

fn trials_in_order(spec: &RunSpec) -> impl Iterator<Item = TrialId> + use<> {
    Order::new(spec).flat_map(|(block, arms)| arms.into_iter().map(move |arm| block.trial_of(arm)))
}

#[test]
fn a_seed_gives_the_same_order_in_every_release() {
    let tasks = ["a", "b", "c"];
    let order: Vec<_> = trials_in_order(&spec(2, 3, 2, 7))
        .map(|trial| format!("{}{}", tasks[trial.task as usize], trial.arm))
        .collect();
    assert_eq!(order.join(" "), "a1 a0 c1 c0 b0 b1 c0 c1 b1 b0 a1 a0");
}

#[test]
fn shards_with_any_seeds_run_each_trial_once() {
    let mut ran = Vec::new();
    for index in 1..=4 {
        let shard = format!("{index}/4").parse().ok();
        let spec = RunSpec {
            shard,
            ..spec(2, 3, 3, index)
        };
        let mut schedule = scheduled(&spec);
        while let Some(holder) = take(&mut schedule, START) {
            schedule.complete(holder, &evidence(Outcome::Passed, 0), false, START);
            ran.push(holder.trial);
        }
        let Progress {
            finished,
            total,
            ending,
            ..
        } = schedule.progress();
        assert_eq!((finished, total), (spec.trial_count(), spec.trial_count()));
        assert_eq!(ending, Some(Ending::Complete));
    }
    let mut all = Vec::from_iter(trials_in_order(&spec(2, 3, 3, 0)));
    all.sort();
    ran.sort();
    assert_eq!(ran, all);
}

#[test]
fn a_fault_is_retried_twice_and_then_stands() {
    let mut schedule = scheduled(&spec(1, 1, 1, 0));
    for attempt in 1..=3 {
        let now = HOUR * attempt;
        let holder = take(&mut schedule, now).unwrap();
        let settled = schedule
            .complete(holder, &evidence(fault(FaultKind::Sandbox), 5), false, now)
            .unwrap();
        assert_eq!(settled.position, (attempt == 3).then_some(1));
        assert_eq!(
            settled.record.retried_spend,
            Usd(5 * u64::from(attempt - 1))
        );
        assert!(take(&mut schedule, now).is_none(), "a retry waits");
    }
    assert_eq!(schedule.progress().spent, Usd(15));
}

#[test]
fn a_late_worker_is_fenced_off() {
    let mut schedule = scheduled(&spec(1, 1, 1, 0));
    let late = take(&mut schedule, START).unwrap();
    assert_eq!(schedule.expire(LEASE_TTL, |_| false).len(), 1);
    let current = take(&mut schedule, HOUR).unwrap();
    assert!(schedule.renew(late, spending(Usd(0)), HOUR).is_none());
    assert!(
        schedule
            .complete(late, &evidence(Outcome::Passed, 0), false, HOUR)
            .is_none()
    );
    let stranger = Holder {
        worker: &WorkerId {
            key: "another".into(),
            ..WORKER.clone()
        },
        ..current
    };
    assert!(
        schedule
            .complete(stranger, &evidence(Outcome::Passed, 0), false, HOUR)
            .is_none()
    );
    assert!(
        schedule
            .complete(current, &evidence(Outcome::Failed, 0), false, HOUR)
            .is_some()
    );
}

#[test]
fn a_cancelled_run_waits_for_its_leases_and_keeps_their_work() {
    let mut schedule = scheduled(&spec(2, 2, 1, 0));
    let graded = take(&mut schedule, START).unwrap();
    let cut = take(&mut schedule, START).unwrap();
    schedule.cancel();
    assert!(
        take(&mut schedule, START).is_none()
            && !schedule.renew(cut, spending(Usd(1)), START).unwrap().go_on
    );
    schedule.complete(graded, &evidence(Outcome::Passed, 10), false, START);
    assert_eq!(schedule.progress().ending, None);
    schedule.complete(cut, &evidence(Outcome::Unfinished, 3), false, START);
    let Progress {
        finished,
        spent,
        ending,
        ..
    } = schedule.progress();
    assert_eq!(
        (finished, spent, ending),
        (1, Usd(13), Some(Ending::Cancelled))
    );
}

#[test]
fn a_refused_key_ends_the_run_with_no_result() {
    let mut schedule = scheduled(&spec(2, 2, 1, 0));
    let holder = take(&mut schedule, START).unwrap();
    schedule.complete(
        holder,
        &evidence(fault(FaultKind::Refused), 0),
        false,
        START,
    );
    let Progress {
        finished, ending, ..
    } = schedule.progress();
    assert_eq!((finished, ending), (0, Some(Ending::Aborted("why".into()))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn each_block_has_every_arm_once(arms in 1..5usize, tasks in 1..6usize, rounds in 1..4u32, seed: u64) {
        let order: Vec<_> = trials_in_order(&spec(arms, tasks, rounds, seed)).collect();
        prop_assert_eq!(order.iter().collect::<BTreeSet<_>>().len(), arms * tasks * rounds as usize);
        prop_assert!(order.is_sorted_by_key(|trial| trial.round));
        for block in order.chunks(arms) {
            prop_assert!(block.iter().all(|t| (t.round, t.task) == (block[0].round, block[0].task)));
        }
    }

    /// Leases are taken, answered twice, answered late and dropped, in any order.
    #[test]
    fn every_trial_gets_one_result(seed: u64, moves in prop::collection::vec((0..6, 0..99usize), 0..120)) {
        let mut schedule = scheduled(&spec(2, 3, 2, seed));
        let mut now = START;
        let mut holders = Vec::new();
        let mut settled = Vec::new();
        for (action, pick) in moves {
            let holder = holders.get(pick % holders.len().max(1)).copied();
            match (action, holder) {
                (0, Some(holder)) => settled.extend(schedule.complete(holder, &evidence(Outcome::Passed, 7), false, now)),
                (1, Some(holder)) => settled.extend(schedule.complete(holder, &evidence(fault(FaultKind::Provider), 7), false, now)),
                (2, Some(holder)) => {
                    schedule.renew(holder, spending(Usd(pick as u64 % 8)), now);
                }
                (3, _) => {
                    now += Duration::from_secs(pick as u64);
                    settled.extend(schedule.expire(now, |_| false));
                }
                _ => holders.extend(take(&mut schedule, now)),
            }
        }
        settled.extend(schedule.expire(now + HOUR, |_| false));
        while let Some(holder) = take(&mut schedule, now + HOUR * 2) {
            settled.extend(schedule.complete(holder, &evidence(Outcome::Failed, 7), false, now));
        }
        let results: Vec<_> = settled.iter().filter(|settled| settled.position.is_some()).collect();
        let trials: BTreeSet<_> = results.iter().map(|settled| settled.record.trial).collect();
        prop_assert_eq!((results.len(), trials.len()), (12, 12));
        let progress = schedule.progress();
        prop_assert_eq!(progress.ending, Some(Ending::Complete));
        prop_assert_eq!(progress.spent, settled.iter().map(|s| s.record.evidence.usage.priced).sum());
    }
}

#[test]
fn throttling_pauses_every_arm_and_halves_the_pace() {
    let mut schedule = scheduled(&spec(2, 20, 1, 0));
    let holders: Vec<_> = (0..4)
        .map(|_| take(&mut schedule, START).unwrap())
        .collect();
    let mut throttled = evidence(
        Outcome::Fault(Fault {
            retry_after_sec: Some(30),
            ..Fault::new(FaultKind::Throttled, "429")
        }),
        0,
    );
    throttled.agent.throttled = true;
    schedule.complete(holders[0], &throttled, false, START);
    assert_eq!(schedule.progress().pause.unwrap().seconds, 30);
    schedule.complete(holders[1], &evidence(Outcome::Passed, 0), false, START);
    let later = Duration::from_secs(30);
    assert!(
        take(&mut schedule, later).is_none(),
        "two are running, and that is half of four"
    );
    schedule.complete(holders[2], &evidence(Outcome::Passed, 0), false, later);
    assert_eq!(
        std::iter::from_fn(|| take(&mut schedule, later)).count(),
        2,
        "two untroubled trials widen it to three"
    );
}

#[test]
fn an_outage_ends_the_run_before_it_uses_up_every_trial() {
    let mut schedule = scheduled(&spec(2, 100, 1, 0));
    let mut now = START;
    while schedule.progress().ending.is_none() {
        if let Some(holder) = take(&mut schedule, now) {
            schedule.complete(holder, &evidence(fault(FaultKind::Provider), 0), false, now);
        }
        now += FIRST_BACKOFF;
    }
    assert!(matches!(
        schedule.progress(),
        Progress {
            finished: ..=5,
            ending: Some(Ending::Aborted(_)),
            ..
        }
    ));
    assert!(
        now > Duration::from_secs(300),
        "it waited for minutes first"
    );
}

#[test]
fn a_task_that_always_faults_does_not_stop_the_others() {
    let mut schedule = scheduled(&spec(8, 2, 2, 0));
    let mut now = START;
    let mut graded = 0;
    while schedule.progress().ending.is_none() {
        if let Some(holder) = take(&mut schedule, now) {
            let is_sound = holder.trial.task == 0;
            let outcome = if is_sound {
                Outcome::Passed
            } else {
                fault(FaultKind::Provider)
            };
            schedule.complete(holder, &evidence(outcome, 0), false, now);
            graded += u32::from(is_sound);
        }
        now += HOUR;
    }
    assert_eq!(
        (graded, schedule.progress().ending),
        (16, Some(Ending::Complete))
    );
}

#[test]
fn a_lost_attempt_that_turns_up_is_paid_for_once_and_frees_its_grant() {
    let mut schedule = scheduled(&RunSpec {
        max_spend: Some(Usd(100)),
        ..spec(1, 1, 1, 0)
    });
    let late = take(&mut schedule, START).unwrap();
    schedule.renew(late, spending(Usd(4)), START);
    schedule.expire(HOUR, |_| false);
    assert!(matches!(
        schedule.progress(),
        Progress {
            spent: Usd(4),
            lost: 1,
            ..
        }
    ));
    let stranger = Holder {
        worker: &WorkerId {
            key: "another".into(),
            ..WORKER.clone()
        },
        ..late
    };
    for (holder, is_counted) in [(stranger, false), (late, true), (late, false)] {
        let lease_budget = schedule.account_for_lost(holder, &evidence(Outcome::Passed, 20));
        assert_eq!(lease_budget.is_some(), is_counted);
    }
    assert!(matches!(
        schedule.progress(),
        Progress {
            spent: Usd(20),
            lost: 0,
            finished: 0,
            ..
        }
    ));
    assert_eq!(
        schedule.lease(&WORKER, true, HOUR * 2).unwrap().2.granted,
        Usd(80 / 4)
    );
}

#[test]
fn a_spent_usage_window_pauses_the_run_and_costs_no_attempt() {
    let mut schedule = scheduled(&spec(1, 1, 1, 0));
    let window = Fault {
        retry_after_sec: Some(3600),
        ..Fault::new(FaultKind::UsageWindow, "429")
    };
    for hours in 0..5 {
        let holder = take(&mut schedule, HOUR * hours).unwrap();
        let settled = schedule.complete(
            holder,
            &evidence(Outcome::Fault(window.clone()), 0),
            false,
            HOUR * hours,
        );
        assert_eq!(settled.unwrap().position, None);
        assert!(take(&mut schedule, HOUR * hours + HOUR / 2).is_none());
    }
}

#[test]
fn a_decided_arm_stops_and_the_others_go_on() {
    let mut schedule = scheduled(&RunSpec {
        until_decided: true,
        margin: 0.05,
        ..spec(3, 12, 4, 0)
    });
    let mut trials = [0; 3];
    while let Some(holder) = take(&mut schedule, START) {
        trials[holder.trial.arm as usize] += 1;
        let outcome = if holder.trial.arm == 1 {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        schedule.complete(holder, &evidence(outcome, 0), false, START);
    }
    assert_eq!(trials, [48, 12, 48]);
    let Progress {
        total,
        finished,
        ending,
        ..
    } = schedule.progress();
    assert_eq!(
        (total, finished, ending),
        (108, 108, Some(Ending::Complete))
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    /// Workers spend whenever their grant allows, report when they like, fault, and fall silent.
    #[test]
    fn a_cap_is_overshot_by_one_request_for_each_running_trial_at_most(
        cap in 1..2000u64, slots in 1..6usize, moves in prop::collection::vec((0..12, 0..99usize, 1..=50u64), 0..600)
    ) {
        let mut schedule = scheduled(&RunSpec { max_spend: Some(Usd(cap)), ..spec(2, 50, 9, 0) });
        let mut running = Vec::new();
        let mut really_spent = 0;
        let mut silent = 0;
        let mut now = START;
        for (action, pick, price) in moves {
            if running.len() < slots && let Some((trial, attempt, lease_budget)) = schedule.lease(&WORKER, true, now) {
                running.push((Holder { worker: &WORKER, trial, attempt }, schedule.grant_of(lease_budget), 0));
            }
            let Some(index) = pick.checked_rem(running.len()) else { continue };
            let (holder, grant, spent) = &mut running[index];
            match action {
                0..=5 if matches!(*grant, Grant::UpTo(granted) if *spent < granted.0) => {
                    *spent += price;
                    really_spent += price;
                }
                6..=8 => *grant = schedule.renew(*holder, spending(Usd(*spent)), now).unwrap().grant,
                9 | 10 => {
                    let outcome = if action == 9 { Outcome::Passed } else { fault(FaultKind::Provider) };
                    schedule.complete(*holder, &evidence(outcome, *spent), false, now);
                    running.remove(index);
                }
                11 if pick < 10 => {
                    silent += std::mem::take(&mut running).len();
                    now += HOUR;
                    schedule.expire(now, |_| false);
                }
                _ => {}
            }
        }
        prop_assert!(really_spent <= cap + 50 * (slots + silent) as u64, "{really_spent} of {cap}");
    }
}

fn spending(spent: Usd) -> Heartbeat {
    Heartbeat {
        spent,
        ..Heartbeat::default()
    }
}

#[test]
fn a_request_in_flight_is_stored_as_spent_and_stays_so_only_if_its_worker_is_killed() {
    let mut schedule = scheduled(&spec(1, 2, 1, 0));
    for (is_killed, spent) in [(false, 7), (true, 7 + 25)] {
        let (trial, attempt, _) = schedule.lease(&WORKER, true, START).unwrap();
        let holder = Holder {
            worker: &WORKER,
            trial,
            attempt,
        };
        let heartbeat = Heartbeat {
            spent: Usd(5),
            at_risk: Usd(20),
            outage: Some("529".to_owned()),
            unpriced_tokens: 0,
        };
        assert_eq!(
            schedule
                .renew(holder, heartbeat, START)
                .unwrap()
                .lease_budget
                .unwrap()
                .spent,
            Usd(25)
        );
        assert_eq!(schedule.progress().outage.as_deref(), Some("529"));
        if is_killed {
            schedule.abandon(START);
        } else {
            schedule.complete(holder, &evidence(Outcome::Passed, 7), false, START);
        }
        let Progress {
            spent: found,
            lost,
            outage,
            ..
        } = schedule.progress();
        assert_eq!((found, lost, outage), (Usd(spent), is_killed.into(), None));
    }
}

#[test]
fn one_arms_repeated_rejection_ends_the_run_and_tokens_with_no_price_reach_its_cap() {
    let mut unpriced = evidence(Outcome::Passed, 0);
    unpriced.usage.unpriced_tokens = 1_000_000;
    let rejected = evidence(fault(FaultKind::Rejected), 0);
    for (of_skill, is_rejected) in [(rejected, true), (unpriced, false)] {
        let mut schedule = scheduled(&RunSpec {
            default_cap: Some(Usd::from_dollars(4.0)),
            ..spec(2, 3, 9, 0)
        });
        let mut now = START;
        let mut attempts = 0;
        while let Some((trial, attempt, _)) = schedule.lease(&WORKER, true, now) {
            let passed = evidence(Outcome::Passed, 0);
            attempts += trial.arm;
            schedule.complete(
                Holder {
                    worker: &WORKER,
                    trial,
                    attempt,
                },
                if trial.arm == 0 { &passed } else { &of_skill },
                false,
                now,
            );
            now += HOUR;
        }
        let ending = schedule.progress().ending.unwrap();
        assert_eq!(
            (attempts, matches!(ending, Ending::Aborted(_))),
            (4, is_rejected),
            "{ending:?}"
        );
    }
}

#[test]
fn tokens_with_no_price_count_against_the_cap_as_they_are_reported_and_only_once() {
    let cap = Some(Usd::from_dollars(4.0));
    let mut schedule = scheduled(&RunSpec {
        default_cap: cap,
        ..spec(1, 2, 1, 0)
    });
    for (tokens, is_spent) in [(3_000_000, false), (1_000_000, true)] {
        let (trial, attempt, _) = schedule.lease(&WORKER, true, START).unwrap();
        let holder = Holder {
            worker: &WORKER,
            trial,
            attempt,
        };
        let heartbeat = Heartbeat {
            unpriced_tokens: tokens,
            ..Heartbeat::default()
        };
        schedule.renew(holder, heartbeat.clone(), START);
        let grant = schedule.renew(holder, heartbeat, START).unwrap().grant;
        assert_eq!(grant == Grant::NoMore, is_spent);
        let mut unpriced = evidence(Outcome::Passed, 0);
        unpriced.usage.unpriced_tokens = tokens;
        schedule.complete(holder, &unpriced, false, START);
    }
}

#[test]
fn a_lost_attempt_that_turns_up_has_its_tokens_with_no_price_counted_once() {
    let expire = |schedule: &mut Schedule, now| schedule.expire(now, |_| false);
    for give_up in [expire, Schedule::abandon] {
        let mut schedule = scheduled(&spec(1, 1, 1, 0));
        let late = take(&mut schedule, START).unwrap();
        let heartbeat = Heartbeat {
            unpriced_tokens: 300,
            ..spending(Usd(1))
        };
        schedule.renew(late, heartbeat, START);
        give_up(&mut schedule, HOUR);
        assert_eq!(schedule.budget.unpriced_tokens, 300);

        let mut unpriced = evidence(Outcome::Passed, 1);
        unpriced.usage.unpriced_tokens = 500;
        schedule.account_for_lost(late, &unpriced).unwrap();
        assert_eq!(schedule.budget.unpriced_tokens, 500);
    }
}
