//! Finds work that the agent left in a git worktree or on a branch, and brings it to the main tree.
//!
//! Invariant: the choice depends on which files changed, and never on a test's result.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use skilltrial_bundle::{Tree, is_inside};
use skilltrial_domain::text::clip;

use super::{by_products::is_well_known, file_name, text_of_files};
use crate::{
    guest::{Command, GuestError},
    job::Job,
    sandbox::Sandbox,
};

/// The repository is the agent's to configure, so nothing of its own is run if it can be helped.
const PRELUDE: &str = r#"[ -e .git ] || exit
    git() { command git -c core.fsmonitor=false -c core.hooksPath=/dev/null "$@"; }"#;

const SURVEY: &str = "git worktree list --porcelain &&
    git for-each-ref --format='ref %(objectname) %(refname)'";

/// What differs from commit `$2` in the working tree `$1`, as a status and a path.
const CHANGES_IN_TREE: &str = r#"cd "$1" && git diff --name-status --no-renames -z "$2" -- &&
    printf '\0' && git ls-files -z --others --exclude-standard"#;

const CHANGES_ON_BRANCH: &str = r#"git diff --name-status --no-renames -z "$2" "$1" --"#;

/// Moves into the main tree what differs from commit `$2` in the worktree `$1`. Ignored files go
/// too, since a task may ask for them.
const BRING_OVER: &str = r#"{
        git -C "$1" diff --name-only --no-renames -z "$2" -- && git -C "$1" ls-files -z --others --directory
    } | xargs -0 sh -c 'for path; do
        path=./${path%/} from=$0/$path
        if [ -L "$from" ] && [ -d "$path" ]; then continue
        elif [ -d "$from" ] && [ -d "$path" ]; then cp -RPf "$from/." "$path"
        elif [ -e "$from" ] || [ -L "$from" ]; then rm -rf "$path"; mkdir -p "${path%/*}"; mv "$from" "$path"
        else rm -rf "$path"; rmdir -p "${path%/*}"
        fi 2>/dev/null
    done; :' "$1""#;

const REMOVE_FOLDER: &str = r#"rm -rf "./$1"; rmdir -p "$(dirname "./$1")" 2>/dev/null; :"#;

/// Git's name for a tree with nothing in it.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

const GIT_LIMIT: Duration = Duration::from_secs(300);

/// Only this many worktrees and branches are looked at.
const MAX_PLACES: usize = 100;

/// Whether any of those tests runs git, as opposed to only installing it.
pub(crate) fn calls_git(tests: &Tree) -> std::io::Result<bool> {
    let text = text_of_files(tests, |_| true)?;
    let mut lines = text.lines().filter(|line| !line.contains(" install "));
    Ok(lines.any(|line| line.split(|c: char| !c.is_alphanumeric()).any(|word| word == "git")))
}

/// The working folder's repository, as the agent finds it.
#[derive(Default)]
pub(crate) struct Repository {
    start: Survey,
    /// The paths that a scaffold or an image left uncommitted.
    uncommitted: BTreeSet<String>,
}

#[derive(Default)]
struct Survey {
    /// The main tree comes first.
    worktrees: Vec<Place>,
    /// The commit of each branch, tag and remote branch.
    refs: BTreeMap<String, String>,
}

#[derive(Clone, Default)]
struct Place {
    folder: Option<String>,
    branch: Option<String>,
    commit: String,
}

/// How much a change looks like the work that was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// Plans and notes are often written before the work begins elsewhere.
    Note,
    NewFile,
    Edit,
}

/// The changed paths of one place.
#[derive(Default)]
struct Changes(BTreeMap<String, Weight>);

/// A place whose work outweighs the main tree's.
struct Candidate {
    place: Place,
    /// The commit at which it parted from the main tree.
    base: String,
    /// Its heaviest change, its files and its commits, by which candidates are ranked.
    rank: (Option<Weight>, usize, u64),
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
        let mut uncommitted = BTreeSet::new();
        if let (Some(main), false) = (start.worktrees.first(), is_fresh) {
            uncommitted.extend(git.changes(main, start.commit()).await?.0.into_keys());
        }
        Ok(Self { start, uncommitted })
    }

    /// Leaves the work in the main tree, and no new worktree in it. Says where the work was, if elsewhere.
    pub async fn gather(
        &self,
        job: &Job<'_>,
        sandbox: &Sandbox,
    ) -> Result<Option<String>, GuestError> {
        let git = Git { job, sandbox };
        let now = git.survey().await?;
        let Some(main) = now.worktrees.first() else { return Ok(None) };
        let places = self.new_places(&now);
        let mut chosen: Option<Candidate> = None;
        for place in &places {
            if let Some(candidate) = self.weigh(&git, main, place, &places).await?
                && chosen.as_ref().is_none_or(|best| candidate.rank > best.rank)
            {
                chosen = Some(candidate);
            }
        }
        if let Some(candidate) = &chosen {
            git.bring_over(candidate).await?;
        }
        // Test runners would find a second copy of every test there.
        for folder in places.iter().filter_map(|place| place.folder_in(main)) {
            git.run(REMOVE_FOLDER, &[folder]).await?;
        }
        Ok(chosen.map(|candidate| candidate.place.name(main)))
    }

    /// The worktrees that the agent added, and then the other branches that it made or moved.
    fn new_places(&self, now: &Survey) -> Vec<Place> {
        let old: BTreeSet<_> = self.start.worktrees.iter().map(|place| &place.folder).collect();
        let added = now.worktrees.iter().skip(1).filter(|place| !old.contains(&place.folder));
        let mut places: Vec<_> = added.cloned().collect();
        let checked_out: BTreeSet<_> =
            now.worktrees.iter().flat_map(|place| &place.branch).collect();
        for (name, commit) in &now.refs {
            let has_moved = self.start.refs.get(name) != Some(commit);
            if name.starts_with("refs/heads/") && has_moved && !checked_out.contains(name) {
                let (branch, commit) = (Some(name.clone()), commit.clone());
                places.push(Place { folder: None, branch, commit });
            }
        }
        places.truncate(MAX_PLACES);
        places
    }

    async fn weigh(
        &self,
        git: &Git<'_>,
        main: &Place,
        place: &Place,
        places: &[Place],
    ) -> Result<Option<Candidate>, GuestError> {
        let base = git.run(r#"git merge-base "$@""#, &[&main.commit, &place.commit]).await?;
        let Some(base) = base.map(|printed| printed.trim().to_owned()) else { return Ok(None) };
        let commits = self.new_commits(git, main, place).await?;
        // With no commit of the agent's, only what it left uncommitted can be its work.
        let base = if commits > 0 { base } else { place.commit.clone() };
        let own = git.changes(place, &base).await?;
        // A worktree with no commit may be a scratch copy of work that the main tree has committed.
        let main_base = if commits > 0 { &base } else { self.start.commit() };
        let mut in_main = git.changes(main, main_base).await?;
        let nested: BTreeSet<_> = places.iter().filter_map(|place| place.folder_in(main)).collect();
        in_main.0.retain(|path, _| {
            !self.uncommitted.contains(path) && !nested.contains(path.trim_end_matches('/'))
        });
        let rank = (own.weight(), own.0.len(), commits);
        Ok(own.outweighs(&in_main).then(|| Candidate { place: place.clone(), base, rank }))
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
        Ok(printed.and_then(|count| count.trim().parse().ok()).unwrap_or(0))
    }
}

impl Survey {
    fn read(printed: &str) -> Self {
        let mut survey = Self::default();
        for line in printed.lines() {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            match (key, survey.worktrees.last_mut()) {
                ("worktree", _) => {
                    survey
                        .worktrees
                        .push(Place { folder: Some(value.to_owned()), ..Place::default() });
                }
                ("HEAD", Some(place)) => place.commit = value.to_owned(),
                ("branch", Some(place)) => place.branch = Some(value.to_owned()),
                // Its folder was deleted, and only its branch is left.
                ("prunable", _) => drop(survey.worktrees.pop()),
                ("ref", _) => {
                    let (commit, name) = value.split_once(' ').unwrap_or_default();
                    survey.refs.insert(name.to_owned(), commit.to_owned());
                }
                _ => {}
            }
        }
        survey
    }

    /// The main tree's commit. Git gives zeros for a branch that has none yet.
    fn commit(&self) -> &str {
        match self.worktrees.first() {
            Some(main) if main.commit.contains(|digit| digit != '0') => &main.commit,
            _ => EMPTY_TREE,
        }
    }
}

impl Place {
    /// Its folder's path from the main tree, if it lies inside.
    fn folder_in(&self, main: &Self) -> Option<&str> {
        let inside =
            self.folder.as_ref()?.strip_prefix(main.folder.as_ref()?)?.strip_prefix('/')?;
        is_inside(inside).then_some(inside)
    }

    fn name(&self, main: &Self) -> String {
        let name = match self.folder_in(main).or(self.folder.as_deref()) {
            Some(folder) => format!("worktree {folder}"),
            None => {
                let branch = self.branch.as_deref().unwrap_or_default();
                format!("branch {}", branch.trim_start_matches("refs/heads/"))
            }
        };
        clip(&name, 300).to_owned()
    }
}

impl Changes {
    /// Reads pairs of a status and a path, and after an empty field the paths of untracked files.
    fn read(printed: &str) -> Self {
        let mut changes = Self::default();
        let mut fields = printed.split('\0');
        while let Some(status) = fields.next().filter(|status| !status.is_empty()) {
            let weight = if status == "A" { Weight::NewFile } else { Weight::Edit };
            changes.add(fields.next().unwrap_or_default(), weight);
        }
        fields.for_each(|path| changes.add(path, Weight::NewFile));
        changes
    }

    fn add(&mut self, path: &str, weight: Weight) {
        // Making a worktree often begins with a line in `.gitignore`.
        if path.is_empty() || file_name(path) == ".gitignore" || is_well_known(path) {
            return;
        }
        let is_note = path.ends_with(".md") || path.starts_with(".claude/");
        self.0.insert(path.to_owned(), if is_note { Weight::Note } else { weight });
    }

    fn weight(&self) -> Option<Weight> {
        self.0.values().copied().max()
    }

    /// Where both only add files, and not the same ones, neither is lost: the main tree keeps its own.
    fn outweighs(&self, main: &Self) -> bool {
        let Some(weight) = self.weight() else { return false };
        if main.weight() != Some(weight) {
            return main.weight() < Some(weight);
        }
        let is_in_both =
            |(path, own): (&String, &Weight)| *own == weight && main.0.contains_key(path);
        weight != Weight::Edit && !self.0.iter().any(is_in_both)
    }
}

/// Runs git in the working folder, as the agent.
struct Git<'a> {
    job: &'a Job<'a>,
    sandbox: &'a Sandbox,
}

impl Git<'_> {
    async fn survey(&self) -> Result<Survey, GuestError> {
        Ok(Survey::read(&self.run(SURVEY, &[]).await?.unwrap_or_default()))
    }

    async fn changes(&self, place: &Place, base: &str) -> Result<Changes, GuestError> {
        let printed = match &place.folder {
            Some(folder) => self.run(CHANGES_IN_TREE, &[folder, base]).await?,
            None => self.run(CHANGES_ON_BRANCH, &[&place.commit, base]).await?,
        };
        Ok(Changes::read(&printed.unwrap_or_default()))
    }

    async fn bring_over(
        &self,
        Candidate { place, base, .. }: &Candidate,
    ) -> Result<(), GuestError> {
        let scratch = format!("{}/branch-{}", self.sandbox.temporary(), crate::random_hex());
        if place.folder.is_none() {
            self.run(r#"git worktree add -q --detach "$@""#, &[&scratch, &place.commit]).await?;
        }
        self.run(BRING_OVER, &[place.folder.as_ref().unwrap_or(&scratch), base]).await?;
        Ok(())
    }

    async fn run(&self, script: &str, arguments: &[&str]) -> Result<Option<String>, GuestError> {
        self.run_with_input(script, arguments, String::new()).await
    }

    /// What the script printed, or `None` if it failed, as where there is no git or no repository.
    async fn run_with_input(
        &self,
        script: &str,
        arguments: &[&str],
        input: String,
    ) -> Result<Option<String>, GuestError> {
        let folder = self.job.workdir(self.sandbox);
        let mut command = Command::shell(&format!("{PRELUDE}\n{script}"), &folder);
        command.argv.extend(["sh"].iter().chain(arguments).map(ToString::to_string));
        command.env = self.job.env(self.sandbox);
        command.input = input.into();
        match self.sandbox.guest.run(command, GIT_LIMIT).await {
            Ok(finished) if finished.exit.is_none() => {
                Err(GuestError::Refused("git did not answer in its repository".to_owned()))
            }
            Ok(finished) => Ok(finished.succeeded().then_some(finished.stdout)),
            Err(GuestError::Refused(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_main_tree_wins_unless_another_place_has_weightier_or_separate_work() {
        for (other, main, is_chosen) in [
            ("M a.js", "", true),
            ("M a.js", "M .gitignore A docs/plan.md A repro.js", true),
            ("A b.js A plan.md", "A repro.js A plan.md", true),
            ("M README.md", "A plan.md", true),
            ("", "", false),
            ("A node_modules/x/i.js", "", false),
            ("M a.js M b.js", "M a.js", false),
            ("M b.js", "M a.js", false),
            ("A b.js", "A b.js", false),
            ("A notes.md", "A b.js", false),
        ] {
            let [other_changes, main_changes] =
                [other, main].map(|listed| Changes::read(&listed.replace(' ', "\0")));
            assert_eq!(other_changes.outweighs(&main_changes), is_chosen, "{other} | {main}");
        }
    }
}
