use std::path::Path;

use skilltrial_domain::{
    AgentKind, AgentSpec, Answer, Arm, CapChange, Evidence, Fault, FaultKind, Offer, Outcome,
    Platform, Task, Usd,
};

use super::*;

pub(super) const RUN: &str = "run";
pub(super) const STEP: Duration = Duration::from_secs(1);
const LEASE_TTL: Duration = Duration::from_secs(10);

pub(super) fn spec(arms: usize, tasks: usize, rounds: u32) -> RunSpec {
    let arms = vec![Arm::default(); arms];
    let tasks = vec![Task::default(); tasks];
    let agent = AgentSpec {
        kind: AgentKind::Oracle,
        ..AgentSpec::default()
    };
    RunSpec {
        id: RUN.to_owned(),
        image: Some("image".into()),
        agent,
        arms,
        tasks,
        rounds,
        ..RunSpec::default()
    }
}

/// A coordinator with these runs submitted.
pub(super) fn open(specs: &[RunSpec]) -> State {
    let mut state = knowing(specs);
    for spec in specs {
        state.submit(spec, Digest::of_json(spec)).unwrap();
    }
    state
}

/// A coordinator that has these specs among its blobs.
pub(super) fn knowing(specs: &[RunSpec]) -> State {
    let by_digest: BTreeMap<_, _> = specs
        .iter()
        .map(|spec| (Digest::of_json(spec), spec.clone()))
        .collect();
    let read_spec = Box::new(move |digest: &Digest| Ok(by_digest[digest].clone()));
    let store = Store::open(Path::new(":memory:")).unwrap();
    State::open(store, read_spec, LEASE_TTL).unwrap()
}

/// As after a crash: only what was committed is left.
pub(super) fn reopen(state: State) -> State {
    State::open(state.store, state.read_spec, LEASE_TTL).unwrap()
}

struct Peer {
    id: WorkerId,
    offer: Offer,
}

fn peer(name: &str, sandbox: &str) -> Peer {
    let platform = Platform {
        sandbox: sandbox.to_owned(),
        ..Platform::default()
    };
    Peer {
        id: WorkerId {
            name: name.to_owned(),
            key: String::new(),
        },
        offer: Offer {
            platform,
            ..Offer::default()
        },
    }
}

impl Peer {
    fn ask(&self, state: &mut State) -> Option<Attempt> {
        let (offer, mut offered) = oneshot::channel();
        state.hear_from(&self.id, Some(self.offer.clone()));
        state.wait_for_job(self.id.clone(), offer);
        state.commit().unwrap();
        offered.try_recv().ok()?.attempt
    }

    fn deliver(&self, state: &mut State, attempt: &Attempt, outcome: Outcome) -> bool {
        let accepted = state.complete(
            &self.id,
            attempt,
            &Evidence {
                outcome,
                ..Evidence::default()
            },
        );
        state.commit().unwrap();
        accepted.unwrap()
    }
}

/// Lets time pass, in which only `in_touch` are heard from.
fn wait(state: &mut State, seconds: u32, in_touch: &[&Peer]) {
    for _ in 0..seconds {
        state.advance_clock(STEP);
        for peer in in_touch {
            state.hear_from(&peer.id, Some(peer.offer.clone()));
        }
        state.tick();
        state.commit().unwrap();
    }
}

fn progress(state: &State) -> Progress {
    state.watch(RUN).unwrap().borrow().clone()
}

fn fault(kind: FaultKind) -> Outcome {
    Outcome::Fault(Fault::new(kind, "why"))
}

#[test]
fn a_run_of_long_trials_gets_no_more_slots_than_one_of_short_ones() {
    let mut state = open(&[
        spec(2, 50, 1),
        RunSpec {
            id: "quick".into(),
            ..spec(2, 50, 1)
        },
    ]);
    let worker = peer("w", "docker");
    let mut held: Vec<_> = (0..4).map(|_| worker.ask(&mut state).unwrap()).collect();
    for _ in 0..20 {
        let quick = held
            .iter()
            .position(|attempt| attempt.run_id == "quick")
            .unwrap();
        worker.deliver(&mut state, &held.remove(quick), Outcome::Passed);
        held.push(worker.ask(&mut state).unwrap());
        assert_eq!(progress(&state).running, 2);
    }
}

#[test]
fn a_run_keeps_to_its_first_platform_and_says_what_it_waits_for() {
    let mut state = open(&[spec(2, 5, 1)]);
    let first = peer("a", "docker");
    let other = peer("b", "kubernetes");
    wait(&mut state, 1, &[]);
    assert_eq!(
        progress(&state).waiting.unwrap().reason,
        "none is connected"
    );
    let attempt = first.ask(&mut state).unwrap();
    assert_eq!(progress(&state).waiting, None);
    first.deliver(&mut state, &attempt, Outcome::Passed);

    let mut state = reopen(state);
    assert_eq!(other.ask(&mut state), None);
    wait(&mut state, 1, &[&other]);
    assert_eq!(
        progress(&state).waiting.unwrap().reason,
        "worker b differs from the run's first worker in the kind of sandbox"
    );
    assert!(first.ask(&mut state).is_some());
}

#[test]
fn a_result_from_behind_a_partition_counts_until_another_worker_takes_over() {
    let mut state = open(&[spec(1, 2, 1)]);
    let away = peer("away", "docker");
    let other = peer("other", "docker");
    let attempts = [away.ask(&mut state).unwrap(), away.ask(&mut state).unwrap()];
    wait(&mut state, 100, &[]);
    assert_eq!(
        other.ask(&mut state),
        None,
        "it has only just got through itself"
    );
    assert!(away.deliver(&mut state, &attempts[0], Outcome::Passed));

    wait(&mut state, 6, &[&other]);
    assert_eq!(other.ask(&mut state), None, "the retry is not due yet");
    assert!(!away.deliver(&mut state, &attempts[1], Outcome::Passed));
    wait(&mut state, 1, &[&other]);
    assert_eq!(
        other.ask(&mut state),
        Some(Attempt {
            number: 2,
            ..attempts[1].clone()
        })
    );
}

#[test]
fn a_broken_worker_uses_up_no_trial_while_a_sound_one_is_there() {
    let mut state = open(&[spec(2, 20, 1)]);
    let broken = peer("broken", "docker");
    let sound = peer("sound", "docker");
    let mut spoiled = 0;
    let mut passed = 0;
    while progress(&state).ending.is_none() {
        wait(&mut state, 1, &[&broken, &sound]);
        while let Some(attempt) = broken.ask(&mut state) {
            spoiled += u32::from(broken.deliver(&mut state, &attempt, fault(FaultKind::Sandbox)));
        }
        if let Some(attempt) = sound.ask(&mut state) {
            passed += u32::from(sound.deliver(&mut state, &attempt, Outcome::Passed));
        }
    }
    assert!(
        passed == 40 && (1..10).contains(&spoiled),
        "{passed} passed, {spoiled} spoiled"
    );
}

fn quarantined(state: &State) -> Vec<String> {
    let workers = state.status(None).unwrap().workers.into_iter();
    workers
        .filter(|worker| worker.quarantine.is_some())
        .map(|worker| worker.name)
        .collect()
}

#[test]
fn a_refused_key_sets_its_worker_aside_unless_every_worker_is_refused() {
    let mut state = open(&[spec(1, 3, 1)]);
    let stale = peer("stale", "docker");
    let sound = peer("sound", "docker");
    wait(&mut state, 1, &[&stale, &sound]);
    let attempt = stale.ask(&mut state).unwrap();
    stale.deliver(&mut state, &attempt, fault(FaultKind::Refused));
    wait(&mut state, 100, &[&stale, &sound]);
    assert_eq!(stale.ask(&mut state), None);
    assert_eq!(quarantined(&state), ["stale"]);
    let attempt = sound.ask(&mut state).unwrap();
    sound.deliver(&mut state, &attempt, Outcome::Passed);
    assert_eq!(progress(&state).ending, None);

    let attempt = sound.ask(&mut state).unwrap();
    sound.deliver(&mut state, &attempt, fault(FaultKind::Refused));
    assert_eq!(
        progress(&state).ending,
        Some(Ending::Aborted("why".to_owned()))
    );
    assert!(quarantined(&state).is_empty());
}

#[test]
fn a_question_that_one_key_is_refused_goes_to_another_worker() {
    let mut state = open(&[spec(1, 1, 1)]);
    let stale = peer("stale", "docker");
    let sound = peer("sound", "docker");
    wait(&mut state, 1, &[&stale, &sound]);
    let refused = Evidence {
        outcome: Outcome::Passed,
        answer: Some(Answer::Missing(Fault::new(FaultKind::Refused, "why"))),
        ..Evidence::default()
    };
    let attempt = stale.ask(&mut state).unwrap();
    state.complete(&stale.id, &attempt, &refused).unwrap();
    assert_eq!(stale.ask(&mut state), None);
    assert_eq!(progress(&state).finished, 0);
    assert_eq!(quarantined(&state), ["stale"]);

    let attempt = sound.ask(&mut state).unwrap();
    state.complete(&sound.id, &attempt, &refused).unwrap();
    state.commit().unwrap();
    assert_eq!(progress(&state).ending, Some(Ending::Complete));
}

#[test]
fn a_quarantined_worker_is_tried_again_and_its_faults_cost_no_try() {
    let mut state = open(&[spec(1, 9, 1)]);
    let broken = peer("broken", "docker");
    let sound = peer("sound", "docker");
    wait(&mut state, 1, &[&broken, &sound]);
    let held = Vec::from_iter((0..2).map(|_| broken.ask(&mut state).unwrap()));
    for attempt in &held {
        broken.deliver(&mut state, attempt, fault(FaultKind::Sandbox));
    }
    assert_eq!(quarantined(&state), ["broken"]);
    wait(&mut state, 1, &[&broken, &sound]);
    let probe = broken.ask(&mut state).unwrap();
    assert_eq!(broken.ask(&mut state), None);
    broken.deliver(&mut state, &probe, Outcome::Passed);
    assert!(quarantined(&state).is_empty());

    let mut state = reopen(state);
    let attempts = finish(&mut state, |_| fault(FaultKind::TaskTools));
    assert_eq!(attempts.len(), 8 * 3);
}

#[test]
fn a_lease_whose_answer_is_lost_costs_no_try_and_no_money() {
    let mut state = open(&[RunSpec {
        max_spend: Some(Usd(4)),
        ..spec(1, 1, 1)
    }]);
    let worker = peer("w", "docker");
    for _ in 0..5 {
        worker.ask(&mut state).unwrap();
        wait(&mut state, 11, &[&worker]);
    }
    let attempt = worker.ask(&mut state).unwrap();
    assert!(worker.deliver(&mut state, &attempt, Outcome::Passed));
}

#[test]
fn spend_that_arrives_after_the_end_is_counted_once() {
    let mut state = open(&[spec(1, 1, 1)]);
    let worker = peer("w", "docker");
    let attempt = worker.ask(&mut state).unwrap();
    state.cancel(RUN).unwrap();
    wait(&mut state, 11, &[]);
    let mut evidence = Evidence::default();
    evidence.usage.priced = Usd(70);
    for _ in 0..2 {
        assert!(!state.complete(&worker.id, &attempt, &evidence).unwrap());
        assert_eq!(
            (progress(&state).spent, progress(&state).lost),
            (Usd(70), 0)
        );
    }
    state.resume(RUN, CapChange::Keep).unwrap();
    assert_eq!(progress(&state).spent, Usd(70));
}

#[test]
fn a_late_result_replaces_an_estimate_that_was_too_high() {
    for has_ended in [false, true] {
        let mut state = open(&[spec(1, 1, 1)]);
        let silent = peer("silent", "docker");
        let other = peer("other", "docker");
        let attempt = silent.ask(&mut state).unwrap();
        let report = skilltrial_proto::v1::LeaseReport {
            attempt: Some(attempt.clone()),
            at_risk: 500,
            ..Default::default()
        };
        state.renew(&silent.id, report);
        wait(&mut state, 11, &[&other]);
        other.ask(&mut state);
        wait(&mut state, 1, &[&other]);
        if has_ended {
            let retry = other.ask(&mut state).unwrap();
            other.deliver(&mut state, &retry, Outcome::Passed);
        }
        assert_eq!(progress(&state).spent, Usd(500));
        let mut evidence = Evidence::default();
        evidence.usage.priced = Usd(70);
        state.complete(&silent.id, &attempt, &evidence).unwrap();
        state.commit().unwrap();
        assert_eq!(progress(&state).spent, Usd(70));
        assert_eq!(progress(&reopen(state)).spent, Usd(70));
    }
}

#[test]
fn a_damaged_run_is_set_aside_and_keeps_the_trials_that_were_running() {
    let mut state = open(&[spec(1, 2, 1)]);
    let worker = peer("w", "docker");
    let attempt = worker.ask(&mut state).unwrap();
    let lost: ReadSpec = Box::new(|_| anyhow::bail!("its spec is lost"));
    let read_spec = std::mem::replace(&mut state.read_spec, lost);
    let mut state = reopen(state);
    assert!(
        matches!(progress(&state).ending, Some(Ending::Aborted(why)) if why.contains("is lost"))
    );
    let report = skilltrial_proto::v1::LeaseReport {
        attempt: Some(attempt.clone()),
        ..Default::default()
    };
    assert!(!state.renew(&worker.id, report).stop);
    let mut evidence = Evidence {
        outcome: Outcome::Passed,
        ..Evidence::default()
    };
    evidence.usage.priced = Usd(70);
    assert!(state.complete(&worker.id, &attempt, &evidence).unwrap());
    assert_eq!(progress(&state).spent, Usd(70));
    assert_eq!(progress(&state).total, 0);

    state.cancel(RUN).unwrap();
    let mut state = reopen(state);
    assert_eq!(progress(&state).ending, Some(Ending::Cancelled));
    state.read_spec = read_spec;
    state.resume(RUN, CapChange::Keep).unwrap();
    assert_eq!(finish(&mut state, |_| Outcome::Failed).len(), 1);
    assert_eq!(
        (progress(&state).finished, progress(&state).spent),
        (2, Usd(70))
    );
}

#[test]
fn a_cancel_outlives_a_restart_and_ends_without_its_lost_worker() {
    let mut state = open(&[spec(2, 5, 1)]);
    let worker = peer("w", "docker");
    worker.ask(&mut state).unwrap();
    state.cancel(RUN).unwrap();
    state.commit().unwrap();
    let mut state = reopen(state);
    assert_eq!(peer("other", "docker").ask(&mut state), None);
    wait(&mut state, 11, &[]);
    assert!(matches!(
        progress(&state),
        Progress {
            ending: Some(Ending::Cancelled),
            lost: 1,
            ..
        }
    ));
}

/// Delivers `outcome_of` each attempt until the run ends, and returns the attempts.
fn finish(state: &mut State, outcome_of: impl Fn(&Attempt) -> Outcome) -> Vec<Attempt> {
    let worker = peer("w", "docker");
    let mut attempts = Vec::new();
    while progress(state).ending.is_none() {
        wait(state, 3, &[&worker]);
        if let Some(attempt) = worker.ask(state) {
            worker.deliver(state, &attempt, outcome_of(&attempt));
            attempts.push(attempt);
        }
    }
    attempts
}

#[test]
fn a_resume_tries_faults_again_but_gives_no_agent_a_second_chance() {
    let mut state = open(&[spec(1, 3, 1)]);
    let first = [
        fault(FaultKind::Sandbox),
        fault(FaultKind::Ungraded),
        Outcome::Failed,
    ];
    assert_eq!(
        finish(&mut state, |attempt| first[attempt.task as usize].clone()).len(),
        5
    );
    state.resume(RUN, CapChange::Keep).unwrap();
    assert!(
        state.results(RUN, 0, 0, 9).is_err(),
        "the old numbering is gone"
    );
    let again = finish(&mut state, |attempt| {
        if attempt.number < 6 {
            fault(FaultKind::Sandbox)
        } else {
            Outcome::Passed
        }
    });
    assert_eq!(
        again
            .iter()
            .map(|attempt| (attempt.task, attempt.number))
            .collect::<Vec<_>>(),
        [(0, 4), (0, 5), (0, 6)]
    );
    assert_eq!(state.results(RUN, 1, 0, 9).unwrap().len(), 3);
}

#[test]
fn an_arm_that_was_decided_stays_so_after_a_restart() {
    let mut state = open(&[RunSpec {
        until_decided: true,
        margin: 0.05,
        ..spec(3, 12, 4)
    }]);
    let worker = peer("w", "docker");
    let mut trials = [0; 3];
    while let Some(attempt) = worker.ask(&mut state) {
        state = reopen(state);
        let outcome = if attempt.arm == 1 {
            Outcome::Passed
        } else {
            Outcome::Failed
        };
        assert!(worker.deliver(&mut state, &attempt, outcome));
        trials[attempt.arm as usize] += 1;
    }
    assert_eq!(
        (trials, progress(&state).ending),
        ([48, 12, 48], Some(Ending::Complete))
    );
}

#[test]
fn a_fault_that_a_resume_does_not_replace_stands_again() {
    let mut state = open(&[spec(1, 2, 1)]);
    finish(&mut state, |attempt| {
        if attempt.task == 0 {
            fault(FaultKind::Sandbox)
        } else {
            Outcome::Passed
        }
    });
    for revision in 1..=2 {
        state.resume(RUN, CapChange::Keep).unwrap();
        let worker = peer("w", "docker");
        let attempt = worker.ask(&mut state).unwrap();
        state.cancel(RUN).unwrap();
        assert!(
            state.resume(RUN, CapChange::Keep).is_err(),
            "it is still stopping"
        );
        worker.deliver(&mut state, &attempt, Outcome::Unfinished);
        let results = state.results(RUN, revision, 0, 9).unwrap();
        assert!(progress(&state).finished == 2 && results[1].contains(r#""attempt":3"#));
    }
}

#[test]
fn a_resume_buys_no_new_round_for_an_arm_that_was_decided() {
    let mut state = open(&[RunSpec {
        until_decided: true,
        margin: 0.05,
        ..spec(2, 12, 4)
    }]);
    finish(&mut state, |attempt| {
        match (attempt.arm, attempt.task, attempt.number) {
            (0, 0, ..=3) => fault(FaultKind::Sandbox),
            (0, ..) => Outcome::Failed,
            _ => Outcome::Passed,
        }
    });
    assert_eq!(progress(&state).finished, 24);
    state.resume(RUN, CapChange::Keep).unwrap();
    let worker = peer("w", "docker");
    let held: Vec<_> = std::iter::from_fn(|| worker.ask(&mut state)).collect();
    assert_eq!(held.len(), 1);
    worker.deliver(&mut state, &held[0], Outcome::Failed);
    assert!(matches!(
        progress(&state),
        Progress {
            finished: 24,
            ending: Some(Ending::Complete),
            ..
        }
    ));
}

#[test]
fn tasks_that_always_fault_do_not_keep_a_resume_from_the_others() {
    let mut state = open(&[spec(4, 4, 2)]);
    let mut passed = 0;
    for _ in 0..20 {
        let attempts = finish(&mut state, |attempt| {
            if attempt.task < 3 {
                fault(FaultKind::Provider)
            } else {
                Outcome::Passed
            }
        });
        passed += attempts.iter().filter(|attempt| attempt.task == 3).count();
        state.resume(RUN, CapChange::Keep).unwrap();
    }
    assert_eq!(passed, 8);
}

#[test]
fn a_draining_worker_has_its_last_call_answered() {
    let mut state = open(&[]);
    let mut worker = peer("w", "docker");
    let (job, mut offered) = oneshot::channel();
    state.wait_for_job(worker.id.clone(), job);
    worker.offer.unavailable = Some("is draining".to_owned());
    wait(&mut state, 1, &[&worker]);
    assert_eq!(offered.try_recv().unwrap().attempt, None);
}

#[test]
fn a_check_ends_when_its_client_has_gone_and_a_run_does_not() {
    let check = RunSpec {
        id: "check".into(),
        purpose: skilltrial_domain::Purpose::Validate,
        ..spec(1, 1, 1)
    };
    let mut state = open(&[spec(1, 1, 1), check]);
    let client = state.watch("check").unwrap();
    wait(&mut state, 30, &[]);
    assert_eq!(state.runs.len(), 2);
    drop(client);
    wait(&mut state, 12, &[]);
    assert_eq!(state.runs.keys().collect::<Vec<_>>(), [RUN]);
}

#[test]
fn a_cap_that_was_lifted_stays_lifted_after_a_restart() {
    let mut state = open(&[RunSpec {
        default_cap: Some(Usd(10)),
        ..spec(1, 2, 1)
    }]);
    for (change, cap) in [
        (CapChange::Keep, Some(Usd(10))),
        (CapChange::Lift, None),
        (CapChange::Keep, None),
        (CapChange::Set(Usd(5)), Some(Usd(5))),
    ] {
        state.cancel(RUN).unwrap();
        state.commit().unwrap();
        state.resume(RUN, change).unwrap();
        state = reopen(state);
        assert_eq!(progress(&state).cap, cap);
    }
}
