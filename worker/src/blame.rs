//! Decides whose doing the end of an attempt is.
//!
//! Invariant: a failure is the agent's only where something shows that it is. All else is a fault.

use std::time::Duration;

use skilltrial_domain::{Fault, FaultKind, Limit, text::clip};

use crate::{agent::Turn, gateway::Account, sandbox::Death};

/// A timeout is not the agent's doing when the provider was silent for one part in this many of its time.
const SILENT_PARTS: u32 = 10;

/// What was seen of an agent that has run.
pub(crate) enum Seen<'a> {
    /// It came to an end, by its own account, and this is the gateway's.
    Ended {
        turn: Turn,
        account: &'a Account,
        time_limit: Duration,
    },
    /// Its sandbox was lost. `is_root` says that it had the power to kill the guest.
    SandboxLost { death: &'a Death, is_root: bool },
}

#[derive(Debug, PartialEq)]
pub(crate) enum Blame {
    /// It finished.
    Nobody,
    Limit(Limit),
    /// Its own error.
    Agent(String),
    Fault(Fault),
    /// The run's budget is spent, so the attempt has no result.
    Run,
}

pub(crate) fn decide(seen: Seen) -> Blame {
    match seen {
        Seen::Ended {
            turn,
            account,
            time_limit,
        } => of_ending(turn, account, time_limit),
        Seen::SandboxLost { death, .. } if death.out_of_memory => Blame::Limit(Limit::Memory),
        Seen::SandboxLost { death, .. } if death.out_of_disk => {
            Blame::Agent("it used up the sandbox's disk".to_owned())
        }
        Seen::SandboxLost {
            death,
            is_root: true,
        } if death.guest_killed => Blame::Agent("it killed the sandbox's guest".to_owned()),
        Seen::SandboxLost { death, .. } => Blame::Fault(lost_sandbox(death)),
    }
}

pub(crate) fn lost_sandbox(death: &Death) -> Fault {
    Fault::new(
        FaultKind::Sandbox,
        format!("the sandbox was lost: {}", death.description),
    )
}

/// The gateway's facts come first: the agent's own account of its end is only a symptom.
fn of_ending(turn: Turn, account: &Account, time_limit: Duration) -> Blame {
    if account.cut_by_run {
        return Blame::Run;
    }
    // An agent that was answered, and that ended well after a rejection, has got past it.
    let has_coped = account.usage.responses > 0 && !matches!(turn, Turn::Failed(_));
    let failure = account
        .failure
        .as_ref()
        .filter(|fault| fault.kind != FaultKind::Rejected || !has_coped);
    if let Some(fault) = account.refusal.as_ref().or(failure) {
        return Blame::Fault(fault.clone());
    }
    if let Some(limit) = account.limit {
        return Blame::Limit(limit);
    }
    let has_stalled = account.silence * SILENT_PARTS > time_limit;
    match turn {
        Turn::HitLimit(Limit::Time) | Turn::Failed(_) if has_stalled => {
            let seconds = account.silence.as_secs();
            let message = format!(
                "the agent had been waiting for the provider for {seconds} s when it ended"
            );
            Blame::Fault(Fault::new(FaultKind::Provider, message))
        }
        Turn::HitLimit(limit) => Blame::Limit(limit),
        Turn::Failed(error) => Blame::Agent(clip(&error, 1000).to_owned()),
        Turn::Replied => Blame::Nobody,
    }
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::Usage;

    use super::*;

    fn word(blame: Blame) -> String {
        match blame {
            Blame::Fault(fault) => format!("{:?}", fault.kind),
            Blame::Limit(limit) => format!("{limit:?}"),
            Blame::Agent(_) => "Agent".to_owned(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn what_the_gateway_saw_outweighs_what_the_agent_says() {
        let answered = Account {
            usage: Usage {
                responses: 1,
                ..Usage::default()
            },
            ..Account::default()
        };
        let failed = |kind| Account {
            failure: Some(Fault::new(kind, "")),
            ..answered.clone()
        };
        let silent = |seconds| Account {
            silence: Duration::from_secs(seconds),
            ..answered.clone()
        };
        // The blame if the agent replied, crashed, or ran out of time.
        for (account, expected) in [
            (answered.clone(), "Nobody Agent Time"),
            (failed(FaultKind::Provider), "Provider Provider Provider"),
            (failed(FaultKind::Refused), "Refused Refused Refused"),
            (failed(FaultKind::Rejected), "Nobody Rejected Time"),
            (
                Account {
                    usage: Usage::default(),
                    ..failed(FaultKind::Rejected)
                },
                "Rejected Rejected Rejected",
            ),
            (silent(90), "Nobody Agent Time"),
            (silent(91), "Nobody Provider Provider"),
            (
                Account {
                    limit: Some(Limit::Turns),
                    ..silent(91)
                },
                "Turns Turns Turns",
            ),
            (
                Account {
                    cut_by_run: true,
                    ..failed(FaultKind::Provider)
                },
                "Run Run Run",
            ),
        ] {
            let turns = [
                Turn::Replied,
                Turn::Failed("429".to_owned()),
                Turn::HitLimit(Limit::Time),
            ];
            let time_limit = Duration::from_secs(900);
            let blames = turns.map(|turn| {
                word(decide(Seen::Ended {
                    turn,
                    account: &account,
                    time_limit,
                }))
            });
            assert_eq!(blames.join(" "), expected, "{account:?}");
        }
    }

    #[test]
    fn a_lost_sandbox_is_the_agents_doing_only_with_a_cause() {
        for (death, is_root, expected) in [
            (Death::default(), true, "Sandbox"),
            (
                Death {
                    out_of_memory: true,
                    ..Death::default()
                },
                false,
                "Memory",
            ),
            (
                Death {
                    out_of_disk: true,
                    ..Death::default()
                },
                false,
                "Agent",
            ),
            (
                Death {
                    guest_killed: true,
                    ..Death::default()
                },
                true,
                "Agent",
            ),
            (
                Death {
                    guest_killed: true,
                    ..Death::default()
                },
                false,
                "Sandbox",
            ),
        ] {
            assert_eq!(
                word(decide(Seen::SandboxLost {
                    death: &death,
                    is_root
                })),
                expected
            );
        }
    }
}
