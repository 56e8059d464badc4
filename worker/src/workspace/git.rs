//! Runs git in the agent's repository, and reads what it prints.

use std::{collections::BTreeMap, sync::LazyLock, time::Duration};

use regex::Regex;
use skilltrial_bundle::{Tree, is_inside};
use skilltrial_domain::text::clip;

use super::{text_of_files, weight::Changes};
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

/// A git command that may be about where the work is. After an ordinary word, "git" is only prose.
static GIT_CALL: LazyLock<Regex> = LazyLock::new(|| {
    let before = r#"(?m)^[ \t]*(?:(?:[^#/*\s][^\n]*)?(?:["'`(;&|!{/]|\b(?:if|then|do|run|sudo|exec)\b)[ \t]*)?"#;
    let command = r"git\b[^.\n][^\n]*?\b(?:worktree|branch|checkout|log|show|rev|for)\b";
    Regex::new(&format!("{before}{command}")).expect("a test uses it")
});

/// Whether any of those tests asks git about branches, commits or worktrees.
pub(crate) fn asks_git(tests: &Tree) -> std::io::Result<bool> {
    Ok(GIT_CALL.is_match(&text_of_files(tests, |_| true)?))
}

pub(super) type Checksums = BTreeMap<String, Option<String>>;

/// A repository's worktrees and refs at one moment.
#[derive(Default)]
pub(super) struct Survey {
    /// The main tree comes first.
    pub worktrees: Vec<Place>,
    /// The commit of each branch, tag and remote branch.
    pub refs: BTreeMap<String, String>,
}

/// A worktree, or a branch that none has checked out.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub folder: Option<String>,
    pub branch: Option<String>,
    pub commit: String,
    pub is_main: bool,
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
                ("prunable", _) => {
                    survey.worktrees.pop();
                }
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
    pub fn commit(&self) -> &str {
        match self.worktrees.first() {
            Some(main) if main.commit.contains(|digit| digit != '0') => &main.commit,
            _ => EMPTY_TREE,
        }
    }
}

impl Place {
    /// Its folder's path from the main tree, if it lies inside.
    pub fn folder_in(&self, main: &Self) -> Option<&str> {
        let inside = self
            .folder
            .as_ref()?
            .strip_prefix(main.folder.as_ref()?)?
            .strip_prefix('/')?;
        is_inside(inside).then_some(inside)
    }

    pub fn name(&self, main: &Self) -> String {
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
pub(super) struct Git<'a> {
    pub job: &'a Job<'a>,
    pub sandbox: &'a Sandbox,
}

impl Git<'_> {
    pub async fn survey(&self) -> Result<Survey, GuestError> {
        Ok(Survey::read(
            &self.run(SURVEY, &[]).await?.unwrap_or_default(),
        ))
    }

    pub async fn changes(&self, place: &Place, base: &str) -> Result<Changes, GuestError> {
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

    pub async fn checksums(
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

    pub async fn remove_worktree(&self, folder: &str, start: &str) -> Result<(), GuestError> {
        self.run(REMOVE_WORKTREE, &[folder, start]).await?;
        Ok(())
    }

    pub async fn bring_over(&self, place: &Place, base: &str) -> Result<(), GuestError> {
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

    pub async fn run(
        &self,
        script: &str,
        arguments: &[&str],
    ) -> Result<Option<String>, GuestError> {
        self.run_with_input(script, arguments, String::new()).await
    }

    /// What the script printed, or `None` if it failed, as where there is no git or no repository.
    pub async fn run_with_input(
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
