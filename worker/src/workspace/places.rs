//! Finds work that the agent left in a git worktree or on a branch, and brings it to the main tree.
//!
//! Invariant: the choice depends on which files changed, and never on a test's result.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
    time::Duration,
};

use regex::Regex;
use skilltrial_bundle::{Tree, is_inside};
use skilltrial_domain::{ChangeRecord, text::clip};

use super::{
    by_products::{is_well_known, patterns_of},
    file_name, text_of_files,
};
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

/// What differs from commit `$2` in the working tree `$1`, as a status and a path. `$3` says
/// whether a file's mode counts.
const CHANGES_IN_TREE: &str = r#"cd "$1" &&
    git -c core.fileMode="$3" diff --name-status --no-renames -z "$2" -- &&
    printf '\0' && git ls-files -z --others --exclude-standard"#;

const CHANGES_ON_BRANCH: &str = r#"git diff --name-status --no-renames -z "$2" "$1" --"#;

/// Moves into the main tree what differs from commit `$2` in the worktree `$1`. Ignored files go
/// too, since a task may ask for them, and those that were added to git stay added.
const BRING_OVER: &str = r#"{
        git -C "$1" diff --name-only --no-renames -z "$2" -- && git -C "$1" ls-files -z --others --directory
    } | xargs -0 sh -c 'for path; do
        path=./${path%/} from=$0/$path
        if [ -L "$from" ] && [ -d "$path" ]; then continue
        elif [ -d "$from" ] && [ -d "$path" ]; then cp -RPf "$from/." "$path"
        elif [ -e "$from" ] || [ -L "$from" ]; then rm -rf "$path"; mkdir -p "${path%/*}"; mv "$from" "$path"
        else rm -rf "$path"; rmdir -p "${path%/*}"
        fi 2>/dev/null
    done; :' "$1"
    git -C "$1" ls-files -z --cached --ignored --exclude-standard | xargs -0 git add -Nf --"#;

/// Removes the worktree `$1`. If `.gitignore` has gained only a line for it since commit `$2`, that goes too.
const REMOVE_WORKTREE: &str = r#"parent=$(dirname "./$1")
    rm -rf "./$1"; rmdir -p "$parent" 2>/dev/null
    line=${1%/*}
    rest=$(grep -vxF -e "$line" -e "$line/" -e "/$line" -e "/$line/" .gitignore)
    if [ -s .gitignore ] && [ "$rest" = "$(git show "$2:.gitignore")" ]; then
        git show "$2:.gitignore" >.gitignore || rm .gitignore
    fi"#;

/// Git's name for a tree with nothing in it.
const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

const GIT_LIMIT: Duration = Duration::from_secs(300);

/// Only this many worktrees and branches are looked at.
const MAX_PLACES: usize = 100;

/// A git command that may be about where the work is. After an ordinary word, "git" is only prose.
static GIT_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let before = r#"(?m)^[ \t]*(?:(?:[^#/*\s][^\n]*)?(?:["'`(;&|!{/]|\b(?:if|then|do|run|sudo|exec)\b)[ \t]*)?"#;
    let command = r"git\b[^.\n][^\n]*?\b(?:worktree|branch|checkout|log|show|rev|for)\b";
    Regex::new(&format!("{before}{command}")).expect("a test uses it")
});

/// How the names of a project's notes begin, whatever their format.
const NOTE_NAMES: [&str; 5] = ["README", "CHANGE", "HISTORY", "NEWS", "TODO"];

/// A package manager rewrites these wherever it is run.
const LOCK_FILES: [&str; 5] = [".lock", "-lock.json", "-lock.yaml", "go.sum", ".lockb"];

/// Whether any of those tests asks git about branches, commits or worktrees.
pub(crate) fn asks_git(tests: &Tree) -> std::io::Result<bool> {
    Ok(GIT_CALL.is_match(&text_of_files(tests, |_| true)?))
}

/// The working folder's repository, as the agent finds it.
#[derive(Default)]
pub(crate) struct Repository {
    start: Survey,
    /// The paths that a scaffold or an image left uncommitted, each with its checksum if it exists.
    uncommitted: Checksums,
}

type Checksums = BTreeMap<String, Option<String>>;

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
    is_main: bool,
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

/// A place that has work which the main tree's commits lack.
struct Candidate {
    place: Place,
    /// The commit at which it parted from the main tree.
    base: String,
    /// Its heaviest change, whether it is still checked out, its files and its commits.
    rank: (Weight, bool, usize, u64),
    outweighs_main: bool,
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
        if let (Some(main), false) = (start.worktrees.first(), is_fresh) {
            uncommitted = git
                .checksums(git.changes(main, start.commit()).await?.0.keys())
                .await?;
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
        let is_asked_for = |folder: &&str| {
            patterns
                .iter()
                .any(|path| path.starts_with(&format!("{folder}/")))
        };
        if nested.iter().any(is_asked_for) {
            return Ok(());
        }
        let checksums = git.checksums(self.uncommitted.keys()).await?;
        let is_agents = |path: &str| {
            let is_as_found = self
                .uncommitted
                .get(path)
                .is_some_and(|sum| Some(sum) == checksums.get(path));
            !is_as_found && !nested.contains(path.trim_end_matches('/'))
        };
        let mut candidates = Vec::new();
        for place in &places {
            candidates.extend(self.weigh(&git, main, place, is_agents).await?);
        }
        candidates.sort_by_key(|candidate| Reverse((candidate.outweighs_main, candidate.rank)));
        if let Some(chosen) = candidates.first().filter(|best| best.outweighs_main) {
            git.bring_over(chosen).await?;
            record.graded_in = Some(chosen.place.name(main));
            let rival = candidates
                .get(1)
                .filter(|next| next.rank.0 == chosen.rank.0);
            record.passed_over = rival.map(|next| next.place.name(main));
        } else {
            record.passed_over = candidates.first().map(|best| best.place.name(main));
        }
        // Test runners would find a second copy of every test there.
        for folder in nested {
            git.run(REMOVE_WORKTREE, &[folder, self.start.commit()])
                .await?;
        }
        Ok(())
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
                let branch = Some(name.clone());
                let commit = commit.clone();
                places.push(Place {
                    folder: None,
                    branch,
                    commit,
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
            rank: (weight, place.folder.is_some(), own.0.len(), commits),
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

impl Survey {
    fn read(printed: &str) -> Self {
        let mut survey = Self::default();
        for line in printed.lines() {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            match (key, survey.worktrees.last_mut()) {
                ("worktree", _) => {
                    let folder = Some(value.to_owned());
                    let is_main = survey.worktrees.is_empty();
                    survey.worktrees.push(Place {
                        folder,
                        is_main,
                        ..Place::default()
                    });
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
        let inside = self
            .folder
            .as_ref()?
            .strip_prefix(main.folder.as_ref()?)?
            .strip_prefix('/')?;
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
            let weight = if status == "A" {
                Weight::NewFile
            } else {
                Weight::Edit
            };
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
        let is_lock_file = LOCK_FILES.iter().any(|end| path.ends_with(end));
        let is_prose = [".md", ".rst", ".adoc"]
            .iter()
            .any(|end| path.ends_with(end))
            || NOTE_NAMES
                .iter()
                .any(|start| file_name(path).starts_with(start));
        let is_note = is_prose || path.starts_with(".claude/") || is_lock_file;
        // A failing test is often written before the work begins elsewhere.
        let weight = if is_test(path) {
            Weight::NewFile
        } else {
            weight
        };
        self.0
            .insert(path.to_owned(), if is_note { Weight::Note } else { weight });
    }

    fn weight(&self) -> Option<Weight> {
        self.0.values().copied().max()
    }

    /// Where both only add files, and not the same ones, neither is lost: the main tree keeps its own.
    fn outweighs(&self, main: &Self) -> bool {
        let Some(weight) = self.weight() else {
            return false;
        };
        if main.weight() != Some(weight) {
            return main.weight() < Some(weight);
        }
        let heaviest = self
            .0
            .iter()
            .filter(|(_, own)| **own == weight)
            .map(|(path, _)| path);
        let (tests, sources): (Vec<_>, Vec<_>) = heaviest.partition(|path| is_test(path));
        let telling = if sources.is_empty() { tests } else { sources };
        weight != Weight::Edit && !telling.iter().any(|path| main.0.contains_key(*path))
    }
}

fn is_test(path: &str) -> bool {
    path.split(['/', '.', '_', '-'])
        .any(|word| ["test", "tests", "spec"].contains(&word))
}

/// The files that have been added to git.
pub(super) async fn tracked_files(
    job: &Job<'_>,
    sandbox: &Sandbox,
) -> Result<Vec<String>, GuestError> {
    let printed = Git { job, sandbox }
        .run("git ls-files -z", &[])
        .await?
        .unwrap_or_default();
    Ok(printed.split_terminator('\0').map(str::to_owned).collect())
}

/// Runs git in the working folder, as the agent.
struct Git<'a> {
    job: &'a Job<'a>,
    sandbox: &'a Sandbox,
}

impl Git<'_> {
    async fn survey(&self) -> Result<Survey, GuestError> {
        Ok(Survey::read(
            &self.run(SURVEY, &[]).await?.unwrap_or_default(),
        ))
    }

    async fn changes(&self, place: &Place, base: &str) -> Result<Changes, GuestError> {
        let printed = match &place.folder {
            // A `chmod` in the main tree is no reason to pass over work elsewhere.
            Some(folder) => {
                self.run(
                    CHANGES_IN_TREE,
                    &[folder, base, &(!place.is_main).to_string()],
                )
                .await?
            }
            None => self.run(CHANGES_ON_BRANCH, &[&place.commit, base]).await?,
        };
        Ok(Changes::read(&printed.unwrap_or_default()))
    }

    async fn checksums(
        &self,
        paths: impl Iterator<Item = &String>,
    ) -> Result<Checksums, GuestError> {
        let mut sums: Checksums = paths.map(|path| (path.clone(), None)).collect();
        if sums.is_empty() {
            return Ok(sums);
        }
        let input = sums.keys().map(|path| format!("./{path}\0")).collect();
        let printed = self.run_with_input("xargs -0 cksum; :", &[], input).await?;
        for line in printed.unwrap_or_default().lines() {
            if let Some((sum, path)) = line.split_once(" ./") {
                sums.insert(path.to_owned(), Some(sum.to_owned()));
            }
        }
        Ok(sums)
    }

    async fn bring_over(
        &self,
        Candidate { place, base, .. }: &Candidate,
    ) -> Result<(), GuestError> {
        let scratch = format!(
            "{}/branch-{}",
            self.sandbox.temporary(),
            crate::random_hex()
        );
        if place.folder.is_none() {
            self.run(
                r#"git worktree add -q --detach "$@""#,
                &[&scratch, &place.commit],
            )
            .await?;
        }
        self.run(
            BRING_OVER,
            &[place.folder.as_ref().unwrap_or(&scratch), base],
        )
        .await?;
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
        command
            .argv
            .extend(["sh"].iter().chain(arguments).map(ToString::to_string));
        command.env = self.job.env(self.sandbox);
        command.input = input.into();
        match self.sandbox.guest.run(command, GIT_LIMIT).await {
            Ok(finished) if finished.exit.is_none() => Err(GuestError::Refused(
                "git did not answer in its repository".to_owned(),
            )),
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
            ("M a.js", "M package-lock.json", true),
            ("M README.md", "A plan.md", true),
            ("M a.js M a.test.js", "M a.test.js M README.rst", true),
            ("A b.js M tests/a.js", "M tests/a.js", true),
            ("M tests/a.js", "M tests/a.js", false),
            ("", "", false),
            ("A node_modules/x/i.js", "", false),
            ("M a.js M b.js", "M a.js", false),
            ("M b.js", "M a.js", false),
            ("A b.js", "A b.js", false),
            ("A notes.md", "A b.js", false),
        ] {
            let [other_changes, main_changes] =
                [other, main].map(|listed| Changes::read(&listed.replace(' ', "\0")));
            assert_eq!(
                other_changes.outweighs(&main_changes),
                is_chosen,
                "{other} | {main}"
            );
        }
    }

    #[test]
    fn a_test_is_about_git_only_if_it_runs_git() {
        for (line, is_call) in [
            ("git log -1 | grep fix", true),
            ("  if git -C /app show-ref main; then", true),
            (r#"out = run(["git", "branch", "--list"])"#, true),
            ("n=$(git rev-list --count HEAD)", true),
            (
                "# Regression test: see git log, or `git show 1a2b3c`",
                false,
            ),
            (r#"    """See git log for the branch.""""#, false),
            ("cat .gitignore | grep log", false),
        ] {
            assert_eq!(GIT_CALL.is_match(line), is_call, "{line}");
        }
    }
}
