//! Finds work that the agent left in a git worktree or on a branch, and brings it to the main tree.
//!
//! Invariant: the choice depends on which files changed, and never on a test's result.

use std::{cmp::Reverse, collections::BTreeSet};

use skilltrial_domain::ChangeRecord;

use super::{
    by_products::patterns_of,
    git::{Checksums, Git, Place, Survey},
    weight::Weight,
};
use crate::{guest::GuestError, job::Job, sandbox::Sandbox};

/// Only this many worktrees and branches are looked at.
const MAX_PLACES: usize = 100;

/// The working folder's repository, as the agent finds it.
#[derive(Default)]
pub(crate) struct Repository {
    start: Survey,
    /// The paths that a scaffold or an image left uncommitted, each with its checksum if it exists.
    uncommitted: Checksums,
}

/// A place that has work which the main tree's commits lack.
struct Candidate {
    place: Place,
    /// The commit at which it parted from the main tree.
    base: String,
    rank: Rank,
    outweighs_main: bool,
}

/// Candidates are compared by these fields, in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// That of its heaviest change.
    weight: Weight,
    is_checked_out: bool,
    files: usize,
    commits: u64,
}

impl Repository {
    /// `is_fresh` says that we have just made it, with every file in one commit.
    pub async fn survey(
        job: &Job<'_>,
        sandbox: &Sandbox,
        is_fresh: bool,
    ) -> Result<Self, GuestError> {
        let git = Git { job, sandbox };
        let start = git.survey().await?;
        let mut uncommitted = Checksums::new();
        if !is_fresh && let Some(main) = start.worktrees.first() {
            let changes = git.changes(main, start.commit()).await?;
            uncommitted = git.checksums(changes.0.keys()).await?;
        }
        Ok(Self { start, uncommitted })
    }

    /// Leaves the work in the main tree, and no new worktree in it. Notes in `record` where the work was.
    pub async fn gather(
        &self,
        job: &Job<'_>,
        sandbox: &Sandbox,
        record: &mut ChangeRecord,
    ) -> Result<(), GuestError> {
        let git = Git { job, sandbox };
        let now = git.survey().await?;
        let places = self.new_places(&now);
        if places.is_empty() {
            return Ok(());
        }
        let Some(main) = now.worktrees.first() else {
            return Ok(());
        };
        let nested: BTreeSet<_> = places
            .iter()
            .filter_map(|place| place.folder_in(main))
            .collect();
        let patterns = patterns_of(&job.task);
        for folder in &nested {
            let prefix = format!("{folder}/");
            // The task asks for work in that very folder.
            if patterns.iter().any(|path| path.starts_with(&prefix)) {
                return Ok(());
            }
        }
        let checksums = git.checksums(self.uncommitted.keys()).await?;
        let mut candidates = Vec::new();
        for place in &places {
            let candidate = self.weigh(&git, main, place, |path| {
                !self.is_as_found(path, &checksums) && !nested.contains(path.trim_end_matches('/'))
            });
            candidates.extend(candidate.await?);
        }
        candidates.sort_by_key(|candidate| Reverse((candidate.outweighs_main, candidate.rank)));
        if let Some(chosen) = candidates.first().filter(|best| best.outweighs_main) {
            git.bring_over(&chosen.place, &chosen.base).await?;
            record.graded_in = Some(chosen.place.name(main));
            let rival = candidates
                .get(1)
                .filter(|next| next.rank.weight == chosen.rank.weight);
            record.passed_over = rival.map(|next| next.place.name(main));
        } else {
            record.passed_over = candidates.first().map(|best| best.place.name(main));
        }
        // Test runners would find a second copy of every test there.
        for folder in nested {
            git.remove_worktree(folder, self.start.commit()).await?;
        }
        Ok(())
    }

    /// Whether `path` was uncommitted at the start, and has not changed since.
    fn is_as_found(&self, path: &str, now: &Checksums) -> bool {
        self.uncommitted
            .get(path)
            .is_some_and(|sum| Some(sum) == now.get(path))
    }

    /// The worktrees that the agent added, and then the other branches that it made or moved.
    fn new_places(&self, now: &Survey) -> Vec<Place> {
        let old: BTreeSet<_> = self
            .start
            .worktrees
            .iter()
            .map(|place| &place.folder)
            .collect();
        let added = now
            .worktrees
            .iter()
            .skip(1)
            .filter(|place| !old.contains(&place.folder));
        let mut places: Vec<_> = added.cloned().collect();
        let checked_out: BTreeSet<_> = now
            .worktrees
            .iter()
            .flat_map(|place| &place.branch)
            .collect();
        for (name, commit) in &now.refs {
            let has_moved = self.start.refs.get(name) != Some(commit);
            if name.starts_with("refs/heads/") && has_moved && !checked_out.contains(name) {
                places.push(Place {
                    folder: None,
                    branch: Some(name.clone()),
                    commit: commit.clone(),
                    is_main: false,
                });
            }
        }
        places.truncate(MAX_PLACES);
        places
    }

    /// `None` if the place has nothing of its own. `is_agents` says which of the main tree's changes count.
    async fn weigh(
        &self,
        git: &Git<'_>,
        main: &Place,
        place: &Place,
        is_agents: impl Fn(&str) -> bool,
    ) -> Result<Option<Candidate>, GuestError> {
        let base = git
            .run(r#"git merge-base "$@""#, &[&main.commit, &place.commit])
            .await?;
        let Some(base) = base.map(|printed| printed.trim().to_owned()) else {
            return Ok(None);
        };
        let commits = self.new_commits(git, main, place).await?;
        // With no commit of the agent's, only what it left uncommitted can be its work.
        let base = if commits > 0 {
            base
        } else {
            place.commit.clone()
        };
        let own = git.changes(place, &base).await?;
        // Only a worktree with commits goes on from what the main tree has committed. Anything
        // else may be an experiment on finished work.
        let goes_on = commits > 0 && place.folder.is_some();
        let main_base = if goes_on { &base } else { self.start.commit() };
        let mut in_main = git.changes(main, main_base).await?;
        in_main.0.retain(|path, _| is_agents(path));
        Ok(own.weight().map(|weight| Candidate {
            place: place.clone(),
            base,
            outweighs_main: own.outweighs(&in_main),
            rank: Rank {
                weight,
                is_checked_out: place.folder.is_some(),
                files: own.0.len(),
                commits,
            },
        }))
    }

    /// How many commits the agent made there that the main tree lacks.
    async fn new_commits(
        &self,
        git: &Git<'_>,
        main: &Place,
        place: &Place,
    ) -> Result<u64, GuestError> {
        let known = self.start.refs.values().chain([&main.commit]);
        let input: String = known.map(|commit| format!("^{commit}\n")).collect();
        let script = r#"git rev-list --count --ignore-missing --stdin "$1""#;
        let printed = git.run_with_input(script, &[&place.commit], input).await?;
        Ok(printed
            .and_then(|count| count.trim().parse().ok())
            .unwrap_or(0))
    }
}
