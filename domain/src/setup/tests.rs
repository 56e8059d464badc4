use super::*;

const USES: [Use; 5] = [
    Use::Resume,
    Use::Merge,
    Use::Rank,
    Use::Replay,
    Use::Rehearse,
];

fn priced(input: f64) -> Setup {
    let price = Price {
        input,
        ..Price::default()
    };
    Setup {
        prices: PriceTable([("m".to_owned(), price)].into()),
        ..Setup::default()
    }
}

fn ruled_out(before: &Setup, after: &Setup) -> Vec<Use> {
    USES.into_iter()
        .filter(|wanted| before.conflict(after, *wanted).is_some())
        .collect()
}

#[test]
fn each_use_minds_its_own_fields() {
    let usual = Setup::default();
    let sandbox = Setup {
        sandbox: "process".to_owned(),
        ..usual.clone()
    };
    assert_eq!(
        ruled_out(&usual, &sandbox),
        [Use::Resume, Use::Merge, Use::Replay, Use::Rehearse]
    );
    let release = Setup {
        release: "9".to_owned(),
        ..usual.clone()
    };
    assert_eq!(ruled_out(&usual, &release), [Use::Merge, Use::Rehearse]);
    assert_eq!(
        ruled_out(&priced(1.0), &priced(100.0)),
        [Use::Resume, Use::Merge, Use::Replay]
    );
    assert_eq!(ruled_out(&usual, &priced(1.0)), [Use::Resume, Use::Replay]);
}

#[test]
fn the_fingerprint_changes_with_just_the_fields_that_matter() {
    let usual = priced(1.0);
    let limits = Limits {
        timeout_sec: 5,
        ..Limits::default()
    };
    let one_argument = Setup {
        agent_args: vec!["a b".to_owned()],
        ..usual.clone()
    };
    let two_arguments = Setup {
        agent_args: vec!["a".to_owned(), "b".to_owned()],
        ..usual.clone()
    };
    assert_eq!(one_argument.diff(&two_arguments).len(), 1);
    for other in [
        priced(2.0),
        Setup {
            limits,
            ..usual.clone()
        },
        one_argument,
    ] {
        for wanted in USES {
            let differs = usual.fingerprint(wanted) != other.fingerprint(wanted);
            assert_eq!(
                differs,
                usual.conflict(&other, wanted).is_some(),
                "{wanted:?}"
            );
        }
    }
}

#[test]
fn a_refusal_names_both_values_and_the_flag() {
    let sonnet = Setup {
        asked_model: Some("sonnet".to_owned()),
        ..Setup::default()
    };
    let problem = sonnet
        .conflict(&Setup::default(), Use::Resume)
        .unwrap()
        .refusal("run");
    assert_eq!(
        problem.with_remedy(),
        "the model has changed since its run began: it was `sonnet`, and is now not set; give --model what it had then, or start a new run in another --out"
    );
    assert_eq!(problem.setting, Some("model"));
}

/// If this fails, a study that is repeated gets a new folder, and is paid for again.
#[test]
fn the_fingerprint_that_names_a_studys_folder_never_changes() {
    let text = || Some("x".to_owned());
    let hash = || Some(Digest::of_json(&"x"));
    let setup = Setup {
        agent: "x".to_owned(),
        asked_agent_version: text(),
        agent_command: text(),
        agent_args: vec!["x".to_owned()],
        asked_model: text(),
        pinned_models: [("haiku".to_owned(), "x".to_owned())].into(),
        effort: text(),
        provider: text(),
        base_url: text(),
        script_hash: hash(),
        unmetered: true,
        judge: "x".to_owned(),
        judge_base_url: text(),
        judge_script_hash: hash(),
        customer: text(),
        customer_script_hash: hash(),
        limits: Limits {
            budget: Some(crate::Usd(1)),
            turns: Some(1),
            allowed_variables: ["X".to_owned()].into(),
            ..Limits::default()
        },
        sandbox: "x".to_owned(),
        images: ["x".to_owned()].into(),
        ..Setup::default()
    };
    assert_eq!(setup.fingerprint(Use::Replay).short(), "987911e44b44");
}
