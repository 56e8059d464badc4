//! Makes a task's starting workspace by running its script, in the sandbox and before any skill.

use std::time::Duration;

use skilltrial_bundle::Tree;
use tempfile::NamedTempFile;

use crate::{error::AttemptError, guest::Command, job::Job, sandbox::Sandbox};

/// Runs the script `$0`. Scripts count on git working, in a repository that is there already unless
/// they make their own, and on its knowing who commits.
const START: &str = r#"export GIT_CONFIG_GLOBAL="$HOME/.gitconfig"
    printf '[user]\nname = agent\nemail = agent@localhost\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n' >"$GIT_CONFIG_GLOBAL"
    if command -v git >/dev/null && ! grep -Eq 'git( +-[cC] +[^ ]+)* +(init|clone)( |;|&|$)' "$0"; then git init -q --template= .; fi
    bash "$0" || exit
    [ ! -d .git ] || cat "$GIT_CONFIG_GLOBAL" >>.git/config"#;

const TIME_LIMIT: Duration = Duration::from_secs(600);

/// Returns the workspace that it made, and the file that holds that tree's content.
pub(crate) async fn run(
    job: &Job<'_>,
    sandbox: &Sandbox,
    script: &str,
) -> Result<(Tree, NamedTempFile), AttemptError> {
    let guest = &sandbox.guest;
    let folder = sandbox.runner_folder("scaffold");
    for place in [sandbox.temporary(), sandbox.home(), sandbox.workspace()] {
        guest.write(&place, &Tree::default()).await?;
    }
    guest.remember(&sandbox.workspace()).await?;
    guest.write(&folder, &job.scaffold).await?;
    let mut command = Command {
        env: sandbox.agent_env(),
        ..Command::shell(START, &sandbox.workspace())
    };
    command.argv.push(format!("{folder}/{script}"));
    guest
        .run(command, TIME_LIMIT)
        .await?
        .require("the task's scaffold")?;
    // The script may well show how the fault was planted.
    guest.kill_all().await?;
    guest.replace(&folder, &Tree::default()).await?;
    let mut files = job.blobs.local().temporary_file()?;
    let made = guest
        .changes(&mut files)
        .await?
        .into_iter()
        .map(|change| (change.path, change.node));
    Ok((made.collect(), files))
}
