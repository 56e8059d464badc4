//! Runs a set-up script in a sandbox that can reach packages, and keeps the result as an image.
//!
//! Invariant: the script may be a stranger's. It reaches public addresses and the user's mirrors,
//! and of the files that it was given, the image keeps none.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{anyhow, ensure};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{HostRule, Limits, SETUP_OUTPUT_FOLDER, instructs_agents, text::clip};
use tempfile::NamedTempFile;

pub use crate::network::Route;
use crate::{
    guest::{Command, Finished, GuestError, MAX_CHANGED_BYTES},
    network::{Proxy, proxy_env},
    sandbox::{Backend, Docker, NewImage, Sandbox, SandboxSpec},
    variables,
};

const RUN: &str = include_str!("run.sh");
const KEEP: &str = include_str!("keep.sh");

/// The variables by which package managers are told of a CA bundle.
pub const CA_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "GIT_SSL_CAINFO",
];

/// On a saved image: the paths that its set-up added to the workspace, as JSON.
const OUTPUT_LABEL: &str = "skilltrial.setup-output";

const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// Compilers need more than most agents do.
const MIN_MEMORY_MB: u32 = 4096;

/// The most separate files and folders that a set-up may add to the workspace.
const MAX_OUTPUTS: usize = 1000;

/// How much of a failed script's output is shown.
const LAST_LINES: usize = 20;

/// The variables that a shell keeps for itself.
const SHELLS_OWN: [&str; 6] = ["_", "HOME", "OLDPWD", "PS1", "PWD", "SHLVL"];

/// How this machine gets packages.
#[derive(Clone, Default)]
pub struct PackageAccess {
    /// The variables that name its mirrors.
    pub variables: Vec<(String, String)>,
    /// Those of their values that hold a login or a token.
    pub secrets: Vec<String>,
    /// The certificates that it trusts, as PEM.
    pub certificates: String,
    /// What a sandbox may reach on its behalf.
    pub route: Route,
}

/// One script, to be run on one image.
pub struct ImageSetup<'a> {
    /// The id of the image that it starts from.
    pub base: &'a str,
    /// The name of the image that it makes.
    pub name: &'a str,
    /// The script.
    pub script: &'a str,
    /// The files among which it runs, in the workspace. Unset: it runs in an empty folder.
    pub files: Option<&'a Tree>,
    /// The run's limits.
    pub limits: &'a Limits,
    /// How it gets packages.
    pub access: &'a PackageAccess,
}

impl ImageSetup<'_> {
    /// Makes the image, and returns its id.
    pub async fn run(&self, docker: &Docker) -> anyhow::Result<String> {
        let spec = SandboxSpec {
            run_id: "setup".to_owned(),
            owner: crate::random_hex(),
            image: Some(self.base.to_owned()),
            limits: Limits {
                memory_mb: self.limits.memory_mb.max(MIN_MEMORY_MB),
                ..self.limits.clone()
            },
            allows_root: true,
            stays_offline: true,
            ..SandboxSpec::default()
        };
        let sandbox = docker.start(&spec).await?;
        let saved = match self.install(&sandbox).await {
            Ok(image) => sandbox.handle.save(&image).await,
            // The message of a guest's error has its source in it already.
            Err(error) => Err(anyhow!("{error}")),
        };
        sandbox.handle.destroy().await.and(saved)
    }

    async fn install(&self, sandbox: &Sandbox) -> anyhow::Result<NewImage> {
        let guest = &sandbox.guest;
        let folder = sandbox.runner_folder("setup");
        guest.sign_in("0:0").await?;
        let inputs = Tree::from_iter([
            ("script", Node::file(self.script)),
            ("own.crt", Node::file(&*self.access.certificates)),
            ("empty", Node::Folder),
        ]);
        guest.replace(&folder, &inputs).await?;
        let mut workdir = format!("{folder}/empty");
        if let Some(files) = self.files {
            workdir = sandbox.workspace();
            guest.replace(&workdir, files).await?;
            guest.remember(&workdir).await?;
        }
        self.run_script(sandbox, &folder, &workdir).await?;

        let mut image = NewImage {
            name: self.name.to_owned(),
            env: exported_variables(sandbox, &folder).await?,
            ..NewImage::default()
        };
        if self.files.is_some() {
            let outputs = serde_json::to_string(&keep_outputs(sandbox).await?)?;
            image.labels.insert(OUTPUT_LABEL.to_owned(), outputs);
            guest.replace(&workdir, &Tree::default()).await?;
        }
        let parent = sandbox.runner_folder("");
        guest.replace(&parent, &Tree::default()).await?;
        Ok(image)
    }

    async fn run_script(
        &self,
        sandbox: &Sandbox,
        folder: &str,
        workdir: &str,
    ) -> anyhow::Result<()> {
        let guest = &sandbox.guest;
        let proxy = Proxy::serve(guest.listen().await?, self.access.route.clone());
        proxy.allow([&[HostRule::Any], &self.limits.allowed_hosts[..]].concat());
        let mut command = Command::shell(RUN, workdir);
        let arguments = ["sh", folder, &CA_VARIABLES.join(" ")].map(str::to_owned);
        command.argv.extend(arguments);
        command.env = proxy_env(proxy.port);
        command.env.extend(variables([
            // A mirror may be on the user's own loopback.
            ("no_proxy", ""),
            ("NO_PROXY", ""),
            ("HOME", "/root"),
            ("LANG", "C.UTF-8"),
            ("DEBIAN_FRONTEND", "noninteractive"),
            ("PIP_NO_CACHE_DIR", "1"),
            ("PIP_ROOT_USER_ACTION", "ignore"),
            ("UV_NO_CACHE", "1"),
            ("UV_COMPILE_BYTECODE", "1"),
            ("npm_config_fetch_retry_mintimeout", "1000"),
            ("npm_config_fetch_retry_maxtimeout", "5000"),
        ]));
        command.env.extend(self.access.variables.clone());
        guest.conceal(self.access.secrets.clone());
        let finished = guest.run(command, TIME_LIMIT).await?;
        guest.kill_all().await?;
        if finished.succeeded() {
            return Ok(());
        }
        let mut cause = failure(&finished);
        if let Some(host) = proxy.refused().first() {
            cause += &format!("\n  {host} was refused, since its address is private");
        }
        Err(anyhow!(cause))
    }
}

/// The paths that the set-up of the image with that id added to the workspace.
pub async fn output_of(docker: &Docker, image: &str) -> anyhow::Result<Vec<String>> {
    let label = docker.label(image, OUTPUT_LABEL).await?;
    Ok(serde_json::from_str(label.as_deref().unwrap_or("[]"))?)
}

fn failure(finished: &Finished) -> String {
    let mut cause = match finished.exit {
        Some(exit) if exit.out_of_memory => "it ran out of memory".to_owned(),
        Some(exit) => format!("it exited with {}", exit.code),
        None => format!("it took longer than {} s", TIME_LIMIT.as_secs()),
    };
    let lines = finished.stdout.lines();
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    for line in &lines[lines.len().saturating_sub(LAST_LINES)..] {
        cause += &format!("\n  | {}", clip(line, 200));
    }
    cause
}

/// Those that the script has added or changed, less any that mean something only in its sandbox.
async fn exported_variables(
    sandbox: &Sandbox,
    folder: &str,
) -> Result<BTreeMap<String, String>, GuestError> {
    let mut spool = NamedTempFile::new()?;
    let noted = sandbox
        .guest
        .fetch(
            folder,
            &["before", "after"],
            &[],
            MAX_CHANGED_BYTES,
            &mut spool,
        )
        .await?;
    let before = variables_in(&noted, "before")?;
    let mut after = variables_in(&noted, "after")?;
    after.retain(|name, value| {
        before.get(name) != Some(value) && !SHELLS_OWN.contains(&&**name) && !value.contains(folder)
    });
    Ok(after)
}

fn variables_in(noted: &Tree, file: &str) -> std::io::Result<BTreeMap<String, String>> {
    let text = noted.content(file).map(|content| content.text());
    let text = text.transpose()?.unwrap_or_default();
    let pairs = text.split('\0').filter_map(|entry| entry.split_once('='));
    Ok(pairs
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect())
}

/// Moves what the script added, such as `node_modules`, out of the workspace. Returns its paths.
async fn keep_outputs(sandbox: &Sandbox) -> anyhow::Result<Vec<String>> {
    let mut outputs: Vec<String> = Vec::new();
    for change in sandbox.guest.added(&mut NamedTempFile::new()?).await? {
        let is_inside_last = outputs
            .last()
            .is_some_and(|last| change.path.starts_with(&format!("{last}/")));
        if !is_inside_last {
            outputs.push(change.path);
        }
    }
    outputs.retain(|path| !path.ends_with("__pycache__") && !path.ends_with("_cache"));
    // These could give the baseline the very instructions that are tested.
    outputs.retain(|path| !instructs_agents(path));
    outputs.sort();
    ensure!(
        outputs.len() <= MAX_OUTPUTS,
        "it added over {MAX_OUTPUTS} separate files and folders to the workspace"
    );
    let mut command = Command::shell(KEEP, &sandbox.workspace());
    command.argv.push("sh".to_owned());
    command.argv.push(SETUP_OUTPUT_FOLDER.to_owned());
    command.argv.extend(outputs.clone());
    let finished = sandbox.guest.run(command, TIME_LIMIT).await?;
    finished.require("keeping the files that it added")?;
    Ok(outputs)
}
