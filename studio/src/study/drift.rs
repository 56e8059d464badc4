//! Notices what changes under a study while its flags stay the same: an agent that updates itself,
//! or workers that are given another provider's address.

use std::path::{Path, PathBuf};

use skilltrial_domain::{Field, Problem, Setup};

use crate::stored_batches::metas_of;

/// The different set-ups that some runs of one study had.
#[derive(Default)]
pub(crate) struct RunSetups(Vec<Setup>);

impl RunSetups {
    pub fn read(runs: impl Iterator<Item = PathBuf>) -> Self {
        let mut setups = Self::default();
        for meta in metas_of(runs) {
            let mut setup = meta.setup();
            // Here the study's record holds each role to its own address, and roles may differ.
            if meta.coordinator.is_none() {
                setup.base_url = None;
                setup.judge_base_url = None;
            }
            setups.insert(setup);
        }
        setups
    }

    /// Refuses a set-up under which the study would mix two programs or addresses.
    pub fn check(&self, now: &Setup, study: &Path) -> Result<(), Problem> {
        let Some(change) = self.0.iter().find_map(|before| before.drift(now)) else {
            return Ok(());
        };
        let refusal = change.refusal("study").within(study);
        if change.field == Field::AgentExecutable {
            return Err(refusal);
        }
        Err(Problem::new(
            refusal.cause,
            "give the workers the address that they had then, or start a new study in another --out",
        ))
    }

    /// Adds the set-ups of later runs, unless they differ from these.
    pub fn admit(&mut self, later: Self, study: &Path) -> Result<(), Problem> {
        for setup in later.0 {
            self.check(&setup, study)?;
            self.insert(setup);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn insert(&mut self, setup: Setup) {
        if !self.0.contains(&setup) {
            self.0.push(setup);
        }
    }
}

#[cfg(test)]
mod tests {
    use skilltrial_domain::Digest;

    use super::*;

    fn run_of(agent: &str, build: u32) -> RunSetups {
        RunSetups(vec![Setup {
            agent: agent.to_owned(),
            agent_hash: Some(Digest::of_json(&build)),
            ..Setup::default()
        }])
    }

    #[test]
    fn an_agent_that_updates_itself_between_two_steps_stops_the_study() {
        let study = Path::new("study");
        let mut setups = run_of("codex", 1);
        setups.admit(run_of("claude-code", 2), study).unwrap();
        setups.admit(run_of("codex", 1), study).unwrap();
        let refusal = setups.admit(run_of("codex", 3), study).unwrap_err();
        assert!(refusal.cause.contains("the agent's executable has changed"));
    }
}
