//! The settings in `task.toml`, or in the front matter of `task.md`. Aliases are BenchFlow's names.

use std::{collections::BTreeMap, num::NonZeroU32, path::Path};

use serde::Deserialize;
use serde_json::Value;
use skilltrial_domain::{HostRule, Problem};

use super::{
    unsupported,
    values::{Cpus, Env, Mebibytes, Millis, Name, SandboxPath, Seconds, Size, VariableName},
};
use crate::{
    intake::Intake,
    keys::{check_keys, misspelt},
};

/// The keys of a table that its type has no field for.
type Rest = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    pub task: Value,
    pub metadata: Value,
    pub agent: AgentTable,
    pub verifier: VerifierTable,
    #[serde(alias = "sandbox")]
    pub environment: MachineTable,
    #[serde(alias = "oracle")]
    pub solution: SolutionTable,
    pub evaluation: EvaluationTable,
    pub artifacts: Vec<ArtifactEntry>,
    pub image: Option<Name>,
    pub benchflow: Rest,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct AgentTable {
    pub timeout_sec: Option<Seconds>,
    pub user: Option<Name>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Option<Vec<HostRule>>,
    pub disallowed_tools: Vec<String>,
    pub prompt_prefix: Option<String>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct VerifierTable {
    pub timeout_sec: Option<Seconds>,
    pub env: Env,
    pub user: Option<Name>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Option<Vec<HostRule>>,
    #[serde(alias = "sandbox_mode")]
    pub environment_mode: Option<Place>,
    #[serde(alias = "sandbox")]
    pub environment: Option<MachineTable>,
    pub collect: Vec<HookTable>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct MachineTable {
    pub build_timeout_sec: Option<Seconds>,
    #[serde(alias = "image")]
    pub docker_image: Option<Name>,
    pub cpus: Option<Cpus>,
    pub memory_mb: Option<Mebibytes>,
    pub memory: Option<Size>,
    pub storage_mb: Option<Mebibytes>,
    pub storage: Option<Size>,
    pub workdir: Option<SandboxPath>,
    pub env: Env,
    pub required_env: Vec<VariableName>,
    pub skills_dir: Option<SandboxPath>,
    pub healthcheck: Option<HealthTable>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Option<Vec<HostRule>>,
    pub allow_internet: Option<bool>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct HealthTable {
    pub command: String,
    pub interval_sec: Option<Millis>,
    pub timeout_sec: Option<Seconds>,
    pub start_period_sec: Option<Millis>,
    pub start_interval_sec: Option<Millis>,
    pub retries: Option<NonZeroU32>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct HookTable {
    pub command: String,
    pub timeout_sec: Option<Seconds>,
    pub user: Option<Name>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SolutionTable {
    pub env: Env,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct EvaluationTable {
    pub required_files: Vec<SandboxPath>,
    #[serde(flatten)]
    rest: Rest,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "an artifact is a path without `..`, or a table with one as `source`"
)]
pub(super) enum ArtifactEntry {
    Path(SandboxPath),
    Table {
        source: SandboxPath,
        #[serde(default)]
        exclude: Vec<String>,
        #[serde(flatten)]
        rest: Rest,
    },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum NetworkMode {
    Public,
    NoNetwork,
    Allowlist,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Place {
    Shared,
    Separate,
}

/// What a table may hold.
struct Keys {
    /// Those that are read, and those that change no result.
    accepted: &'static str,
    refused: &'static [Refused],
}

/// A key that asks for something which skilltrial cannot provide.
struct Refused {
    key: &'static str,
    /// The one value, besides an empty one, that asks for nothing.
    harmless: &'static str,
    /// What any other value asks for.
    feature: &'static str,
}

const fn refuse(key: &'static str, feature: &'static str) -> Refused {
    refuse_unless(key, "", feature)
}

const fn refuse_unless(
    key: &'static str,
    harmless: &'static str,
    feature: &'static str,
) -> Refused {
    Refused {
        key,
        harmless,
        feature,
    }
}

const SIDECAR: Refused = refuse_unless("service", "main", "a service other than `main`");

const ROOT: Keys = Keys {
    accepted: "schema_version version source name task metadata agent verifier environment \
        sandbox solution oracle evaluation artifacts image benchflow multi_step_reward_strategy",
    refused: &[
        refuse("steps", "several steps"),
        refuse("agents", "several agents"),
        refuse("scenes", "several scenes"),
        refuse("user", "a simulated user"),
        refuse("profile", "one of BenchFlow's profiles"),
        refuse("profiles", "BenchFlow's profiles"),
        refuse("reward", "its own rule for rewards"),
    ],
};

const AGENT: Keys = Keys {
    accepted: "timeout_sec user network_mode allowed_hosts disallowed_tools prompt_prefix",
    refused: &[],
};

const VERIFIER: Keys = Keys {
    accepted: "timeout_sec env user network_mode allowed_hosts environment_mode environment \
        sandbox_mode sandbox collect judge memory hardening pytest_plugins",
    refused: &[
        SIDECAR,
        refuse_unless("type", "test-script", "a verifier that is not a script"),
        refuse("reward_range", "its own range of rewards"),
    ],
};

const MACHINE: Keys = Keys {
    accepted: "build_timeout_sec docker_image cpus memory_mb memory storage_mb storage workdir \
        env required_env skills_dir healthcheck network_mode allowed_hosts allow_internet \
        gpu_types bugswarm_image_tag",
    refused: &[
        refuse_unless("os", "linux", "Windows or another system than Linux"),
        refuse("gpus", "GPUs"),
        refuse("tpu", "a TPU"),
        refuse("mcp_servers", "MCP servers"),
        refuse("setup_commands", "set-up commands"),
        refuse("blocked_hosts", "a deny-list"),
        refuse("blocked_urls", "a deny-list"),
    ],
};

const HEALTH: Keys = Keys {
    accepted: "command interval_sec timeout_sec start_period_sec start_interval_sec retries",
    refused: &[],
};
const HOOK: Keys = Keys {
    accepted: "command timeout_sec user",
    refused: &[SIDECAR],
};
const ARTIFACT: Keys = Keys {
    accepted: "source destination exclude",
    refused: &[SIDECAR],
};
const SOLUTION: Keys = Keys {
    accepted: "env timeout_sec",
    refused: &[],
};
const EVALUATION: Keys = Keys {
    accepted: "required_files",
    refused: &[],
};

impl Config {
    /// Refuses misspelt keys and what can't be run, and notes other unknown keys.
    pub fn check(&self, path: &Path, intake: &mut Intake) -> Result<(), Problem> {
        ROOT.check(&self.rest, path, intake)?;
        AGENT.check(&self.agent.rest, path, intake)?;
        VERIFIER.check(&self.verifier.rest, path, intake)?;
        SOLUTION.check(&self.solution.rest, path, intake)?;
        EVALUATION.check(&self.evaluation.rest, path, intake)?;
        self.environment.check(path, intake)?;
        if let Some(machine) = &self.verifier.environment {
            machine.check(path, intake)?;
        }
        for hook in &self.verifier.collect {
            HOOK.check(&hook.rest, path, intake)?;
        }
        for entry in &self.artifacts {
            if let ArtifactEntry::Table { rest, .. } = entry {
                ARTIFACT.check(rest, path, intake)?;
            }
        }
        Ok(())
    }
}

impl MachineTable {
    fn check(&self, path: &Path, intake: &mut Intake) -> Result<(), Problem> {
        MACHINE.check(&self.rest, path, intake)?;
        if let Some(health) = &self.healthcheck {
            HEALTH.check(&health.rest, path, intake)?;
        }
        Ok(())
    }
}

impl Keys {
    fn check(&self, rest: &Rest, path: &Path, intake: &mut Intake) -> Result<(), Problem> {
        for refused in self.refused {
            if let Some(value) = rest.get(refused.key)
                && asks_for_something(value, refused.harmless)
            {
                return Err(unsupported(path, refused.key, refused.feature));
            }
        }
        let refused = self.refused.iter().map(|refused| refused.key);
        let known: Vec<_> = self.accepted.split(' ').chain(refused).collect();
        // Ignoring one of these would leave the task with a network, or its agent as root.
        for key in rest.keys().filter(|key| !known.contains(&key.as_str())) {
            let prefix = format!("{key}_");
            if let Some(meant) = known.iter().find(|longer| longer.starts_with(&prefix)) {
                return Err(misspelt(path, key, meant));
            }
            if key == "user" || key == "username" {
                return Err(misspelt(path, key, "user` under `[agent]` or `[verifier]"));
            }
        }
        check_keys(rest.keys(), &known, path, intake)
    }
}

/// Tools that write these files spell out every default.
pub(super) fn asks_for_something(value: &Value, harmless: &str) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(set) => *set,
        Value::Number(number) => number.as_f64() != Some(0.0),
        Value::String(text) => !text.trim().eq_ignore_ascii_case(harmless),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}
