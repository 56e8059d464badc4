//! Checks that this machine is ready for a run. It changes, downloads and spends nothing.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use rustix::fs::{Access, access};
use skilltrial_bundle::{RESERVE_BYTES, free_bytes};
use skilltrial_domain::{Problem, Provider, text::counted};
use skilltrial_report::{Check, Checkup};

use crate::{
    Client, backends,
    request::{
        agents,
        cache::{cache_folder, config_folder, no_home},
        credentials::{Source, source_of},
        options::RunOptions,
        project_file::PROJECT_FILE,
        provider::{self, Keys},
        remote::Remote,
        secret_names::is_secret,
    },
};

/// Below this, a few agents and a run's evidence may fill the disk.
const COMFORTABLE_BYTES: u64 = 2 << 30;

impl Client {
    /// Checks what a run with `options` needs. `defaults` is what came of `skilltrial.toml`: the
    /// flags that it gave, or `None` if there is no such file.
    pub async fn doctor(
        &self,
        options: &RunOptions,
        defaults: Option<Result<String, Problem>>,
    ) -> Checkup {
        let mut checks = match &options.cluster {
            // Its workers have the sandboxes, the agents and the keys.
            Some(cluster) => vec![coordinator(&cluster.coordinator).await],
            None => {
                let mut checks = backends::check(
                    options.sandbox,
                    &options.kubernetes,
                    options.image.as_deref(),
                )
                .await;
                checks.push(Check::of("agent", agent(options)));
                checks.push(Check::of("provider", provider(options)));
                if let Ok(Some(payer)) = provider::payer(options) {
                    checks.push(account(options, &payer));
                }
                checks
            }
        };
        checks.extend(Source::all().iter().filter_map(credentials));
        if let Some(mut flags) = defaults {
            if flags.as_ref().is_ok_and(String::is_empty) {
                flags = Ok("no flags".to_owned());
            }
            checks.push(Check::of(PROJECT_FILE, flags));
        }
        checks.push(git());
        checks.push(folder(
            "cache",
            cache_folder(),
            "SKILLTRIAL_CACHE",
            Check::failed,
        ));
        // Only `login` writes there.
        checks.push(folder(
            "config",
            config_folder(),
            "SKILLTRIAL_CONFIG",
            Check::warning,
        ));
        checks.push(disk());
        Checkup::new(checks)
    }
}

fn agent(options: &RunOptions) -> Result<String, Problem> {
    let kind = &options.agent.kind;
    if let Some(agent) = kind.acp() {
        return Ok(format!("{} comes from its agent file", agent.name));
    }
    if !kind.is_program() {
        return Ok(format!("{} needs nothing installed here", kind.name()));
    }
    let named = options.program_of(kind);
    let version = options.agent.version.as_deref();
    Ok(format!(
        "{} is {}",
        kind.name(),
        agents::describe(kind, named, version, options.sandbox)?
    ))
}

fn provider(options: &RunOptions) -> Result<String, Problem> {
    let chosen = provider::choose(options, &Keys::Here)?;
    if let Some((key, _)) = options.agent.direct_access() {
        return agents::own_key(key)
            .map(|_| format!("the agent's own service, with {key} in the sandbox"));
    }
    Ok(match chosen {
        (Provider::Named(name), Some(endpoint)) => format!("{name} at {}", endpoint.public_url()),
        (Provider::Scripted(_), _) => "the scripted model, which is free".to_owned(),
        _ => "none is needed".to_owned(),
    })
}

fn account(options: &RunOptions, payer: &str) -> Check {
    let is_passed_over = options.base_url.is_none()
        && provider::of_run(options).is_ok_and(|own| {
            own.has_account_in_settings() && Keys::Here.own_account(own, None).is_none()
        });
    if !is_passed_over {
        return Check::passed("account", format!("paid by {payer}"));
    }
    let cause = format!("paid by {payer}, and not by the account in your agent's settings");
    let remedy =
        "to pay with that account, unset this key, or remove it with `skilltrial login --remove`";
    Check::warning("account", Problem::new(cause, remedy))
}

async fn coordinator(remote: &Remote) -> Check {
    match remote.status(None).await.map(|status| status.workers.len()) {
        Ok(0) => {
            let remedy = "start `skilltrial worker`; a run waits until there is one";
            let cause = format!("{} has no worker", remote.url);
            Check::warning("coordinator", Problem::new(cause, remedy))
        }
        Ok(count) => Check::passed(
            "coordinator",
            format!("{} has {}", remote.url, counted(count, "worker")),
        ),
        Err(problem) => Check::failed("coordinator", problem),
    }
}

/// `None` if the source has no key.
fn credentials(source: &Source) -> Option<Check> {
    const NAME: &str = "credentials";
    let variables = match source.read() {
        Ok(variables) => variables,
        Err(problem) => return Some(Check::failed(NAME, problem)),
    };
    let mut names = Vec::new();
    for name in variables.into_keys().filter(|name| is_secret(name)) {
        if source_of(&name).as_ref() == Some(source) {
            names.push(name);
        } else {
            names.push(format!("{name} (not used)"));
        }
    }
    if names.is_empty() {
        return None;
    }
    let found = format!("{} in {}", names.join(", "), source.name());
    let Some(metadata) = source.path().and_then(|path| path.metadata().ok()) else {
        return Some(Check::passed(NAME, found));
    };
    let mode = metadata.permissions().mode() & 0o777;
    let exposed = Problem::new(
        format!("{found}, whose mode {mode:o} lets other users in"),
        format!("chmod 600 {}", source.name()),
    );
    Some(match source {
        _ if mode & 0o077 == 0 => Check::passed(NAME, format!("{found} (mode {mode:o})")),
        Source::Saved(_) => Check::failed(NAME, exposed),
        _ => Check::warning(NAME, exposed),
    })
}

fn git() -> Check {
    match Command::new("git").arg("--version").output() {
        Ok(said) if said.status.success() => Check::passed(
            "git",
            String::from_utf8_lossy(&said.stdout).trim().to_owned(),
        ),
        _ => Check::warning(
            "git",
            Problem::new(
                "`git` cannot be run",
                "install it, to fetch skills from repositories",
            ),
        ),
    }
}

fn folder(
    name: &'static str,
    path: Option<PathBuf>,
    variable: &str,
    if_unusable: fn(&'static str, Problem) -> Check,
) -> Check {
    let Some(path) = path else {
        return if_unusable(name, no_home(variable));
    };
    let existing = nearest_existing(&path);
    if existing.is_dir() && access(existing, Access::WRITE_OK | Access::EXEC_OK).is_ok() {
        return Check::passed(name, path.display().to_string());
    }
    let remedy = format!("make it one, or name another with {variable}");
    if_unusable(
        name,
        Problem::at(existing, "is not a folder that you may write to", remedy),
    )
}

/// The fullest of the disks that a run writes to.
fn disk() -> Check {
    let folders = [
        Some(PathBuf::from("results")),
        cache_folder(),
        Some(std::env::temp_dir()),
    ];
    let rooms = folders
        .into_iter()
        .flatten()
        .filter_map(|path| Some((free_bytes(nearest_existing(&path)).ok()?, path)));
    let Some((bytes, path)) = rooms.min() else {
        return Check::warning(
            "disk",
            Problem::new("its room is unknown", "check it with `df`"),
        );
    };
    let found = format!(
        "{:.1} GiB free for {}",
        bytes as f64 / f64::from(1 << 30),
        path.display()
    );
    let remedy = "make room there; `skilltrial gc` removes old caches";
    match bytes {
        COMFORTABLE_BYTES.. => Check::passed("disk", found),
        RESERVE_BYTES.. => Check::warning("disk", Problem::new(found, remedy)),
        _ => Check::failed("disk", Problem::new(found, remedy)),
    }
}

fn nearest_existing(path: &Path) -> &Path {
    path.ancestors()
        .find(|above| above.exists())
        .unwrap_or(Path::new("."))
}
