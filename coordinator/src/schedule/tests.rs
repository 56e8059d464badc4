use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use skilltrial_domain::{Arm, Task};

use super::*;

const START: Duration = Duration::ZERO;
const HOUR: Duration = Duration::from_secs(3600);

fn spec(arms: usize, tasks: usize, rounds: u32, seed: u64) -> RunSpec {
    let (arms, tasks) = (vec![Arm::default(); arms], vec![Task::default(); tasks]);
    RunSpec { arms, tasks, rounds, seed, ..RunSpec::default() }
}

fn take(schedule: &mut Schedule, now: Duration) -> Option<Holder<'static>> {
    let (trial, attempt) = schedule.lease("w", now)?;
    Some(Holder { worker: "w", trial, attempt })
}

fn evidence(outcome: Outcome, spent: u64) -> Evidence {
    let usage = Usage { priced: Usd(spent), ..Usage::default() };
    Evidence { outcome, usage, ..Evidence::default() }
}

fn fault(kind: FaultKind) -> Outcome {
    Outcome::Fault(Fault::new(kind, "why"))
}

#[test]
fn a_seed_gives_the_same_order_in_every_release() {
    let name = |trial: TrialId| format!("{}{}", ["a", "b", "c"][trial.task as usize], trial.arm);
    let order: Vec<_> = Order::new(&spec(2, 3, 2, 7)).map(name).collect();
    assert_eq!(order.join(" "), "a1 a0 c1 c0 b0 b1 c0 c1 b1 b0 a1 a0");
}

#[test]
fn a_fault_is_retried_twice_and_then_stands() {
    let mut schedule = Schedule::new(&spec(1, 1, 1, 0));
    for attempt in 1..=3 {
        let now = HOUR * attempt;
        let holder = take(&mut schedule, now).unwrap();
        let settled =
            schedule.complete(holder, evidence(fault(FaultKind::Sandbox), 5), now).unwrap();
        assert_eq!(settled.position, (attempt == 3).then_some(1));
        assert_eq!(settled.record.retried_spend, Usd(5 * u64::from(attempt - 1)));
        assert!(take(&mut schedule, now).is_none(), "a retry waits");
    }
    assert_eq!(schedule.progress().spent, Usd(15));
}

#[test]
fn a_late_worker_is_fenced_off() {
    let mut schedule = Schedule::new(&spec(1, 1, 1, 0));
    let late = take(&mut schedule, START).unwrap();
    assert_eq!(schedule.expire(LEASE_TTL).len(), 1);
    let current = take(&mut schedule, HOUR).unwrap();
    assert!(!schedule.renew(late, Usd(0), HOUR));
    assert!(schedule.complete(late, evidence(Outcome::Passed, 0), HOUR).is_none());
    let stranger = Holder { worker: "other", ..current };
    assert!(schedule.complete(stranger, evidence(Outcome::Passed, 0), HOUR).is_none());
    assert!(schedule.complete(current, evidence(Outcome::Failed, 0), HOUR).is_some());
}

#[test]
fn a_cancelled_run_waits_for_its_leases_and_keeps_their_work() {
    let mut schedule = Schedule::new(&spec(2, 2, 1, 0));
    let (graded, cut) = (take(&mut schedule, START).unwrap(), take(&mut schedule, START).unwrap());
    schedule.cancel();
    assert!(take(&mut schedule, START).is_none() && !schedule.renew(cut, Usd(1), START));
    schedule.complete(graded, evidence(Outcome::Passed, 10), START);
    assert_eq!(schedule.progress().ending, None);
    schedule.complete(cut, evidence(Outcome::Unfinished, 3), START);
    let Progress { finished, spent, ending, .. } = schedule.progress();
    assert_eq!((finished, spent, ending), (1, Usd(13), Some(Ending::Cancelled)));
}

#[test]
fn a_refused_key_ends_the_run_with_no_result() {
    let mut schedule = Schedule::new(&spec(2, 2, 1, 0));
    let holder = take(&mut schedule, START).unwrap();
    schedule.complete(holder, evidence(fault(FaultKind::Refused), 0), START);
    let Progress { finished, ending, .. } = schedule.progress();
    assert_eq!((finished, ending), (0, Some(Ending::Aborted("why".into()))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn each_block_has_every_arm_once(arms in 1..5usize, tasks in 1..6usize, rounds in 1..4u32, seed: u64) {
        let order: Vec<_> = Order::new(&spec(arms, tasks, rounds, seed)).collect();
        prop_assert_eq!(order.iter().collect::<BTreeSet<_>>().len(), arms * tasks * rounds as usize);
        prop_assert!(order.is_sorted_by_key(|trial| trial.round));
        for block in order.chunks(arms) {
            prop_assert!(block.iter().all(|t| (t.round, t.task) == (block[0].round, block[0].task)));
        }
    }

    /// Leases are taken, answered twice, answered late and dropped, in any order.
    #[test]
    fn every_trial_gets_one_result(seed: u64, moves in prop::collection::vec((0..6, 0..99usize), 0..120)) {
        let mut schedule = Schedule::new(&spec(2, 3, 2, seed));
        let (mut now, mut holders, mut settled) = (START, Vec::new(), Vec::new());
        for (action, pick) in moves {
            let holder = holders.get(pick % holders.len().max(1)).copied();
            match (action, holder) {
                (0, Some(holder)) => settled.extend(schedule.complete(holder, evidence(Outcome::Passed, 7), now)),
                (1, Some(holder)) => settled.extend(schedule.complete(holder, evidence(fault(FaultKind::Provider), 7), now)),
                (2, Some(holder)) => drop(schedule.renew(holder, Usd(pick as u64 % 8), now)),
                (3, _) => {
                    now += Duration::from_secs(pick as u64);
                    settled.extend(schedule.expire(now));
                }
                _ => holders.extend(take(&mut schedule, now)),
            }
        }
        settled.extend(schedule.expire(now + HOUR));
        while let Some(holder) = take(&mut schedule, now + HOUR * 2) {
            settled.extend(schedule.complete(holder, evidence(Outcome::Failed, 7), now));
        }
        let results: Vec<_> = settled.iter().filter(|settled| settled.position.is_some()).collect();
        let trials: BTreeSet<_> = results.iter().map(|settled| settled.record.trial).collect();
        prop_assert_eq!((results.len(), trials.len()), (12, 12));
        let progress = schedule.progress();
        prop_assert_eq!(progress.ending, Some(Ending::Complete));
        prop_assert_eq!(progress.spent, settled.iter().map(|s| s.record.evidence.usage.priced).sum());
    }
}
