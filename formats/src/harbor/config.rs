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
    Intake,
    document::{check_keys, misspelt},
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
    /// Each with the one value, besides an empty one, that asks for nothing, and what others ask for.
    refused: &'static [(&'static str, &'static str, &'static str)],
}

const SIDECAR: (&str, &str, &str) = ("service", "main", "a service other than `main`");

const ROOT: Keys = Keys {
    accepted: "schema_version version source name task metadata agent verifier environment \
        sandbox solution oracle evaluation artifacts image benchflow multi_step_reward_strategy",
    refused: &[
        ("steps", "", "several steps"),
        ("agents", "", "several agents"),
        ("scenes", "", "several scenes"),
        ("user", "", "a simulated user"),
        ("profile", "", "one of BenchFlow's profiles"),
        ("profiles", "", "BenchFlow's profiles"),
        ("reward", "", "its own rule for rewards"),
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
        ("type", "test-script", "a verifier that is not a script"),
        ("reward_range", "", "its own range of rewards"),
    ],
};

const MACHINE: Keys = Keys {
    accepted: "build_timeout_sec docker_image cpus memory_mb memory storage_mb storage workdir \
        env required_env skills_dir healthcheck network_mode allowed_hosts allow_internet \
        gpu_types bugswarm_image_tag",
    refused: &[
        ("os", "linux", "Windows or another system than Linux"),
        ("gpus", "", "GPUs"),
        ("tpu", "", "a TPU"),
        ("mcp_servers", "", "MCP servers"),
        ("setup_commands", "", "set-up commands"),
        ("blocked_hosts", "", "a deny-list"),
        ("blocked_urls", "", "a deny-list"),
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
        let mut tables = vec![
            (&self.rest, ROOT),
            (&self.agent.rest, AGENT),
            (&self.verifier.rest, VERIFIER),
            (&self.solution.rest, SOLUTION),
            (&self.evaluation.rest, EVALUATION),
        ];
        for machine in [&self.environment]
            .into_iter()
            .chain(&self.verifier.environment)
        {
            tables.push((&machine.rest, MACHINE));
            tables.extend(
                machine
                    .healthcheck
                    .iter()
                    .map(|check| (&check.rest, HEALTH)),
            );
        }
        tables.extend(self.verifier.collect.iter().map(|hook| (&hook.rest, HOOK)));
        tables.extend(self.artifacts.iter().filter_map(|entry| match entry {
            ArtifactEntry::Table { rest, .. } => Some((rest, ARTIFACT)),
            ArtifactEntry::Path(_) => None,
        }));
        for (rest, keys) in tables {
            for (key, harmless, what) in keys.refused {
                if rest
                    .get(*key)
                    .is_some_and(|value| asks_for_something(value, harmless))
                {
                    return Err(unsupported(path, key, what));
                }
            }
            let refused = keys.refused.iter().map(|(key, ..)| *key);
            let known: Vec<_> = keys.accepted.split(' ').chain(refused).collect();
            // Ignoring one of these would leave the task with a network, or its agent as root.
            for key in rest.keys().filter(|key| !known.contains(&key.as_str())) {
                let is_cut_short = |it: &&&str| {
                    it.strip_prefix(&**key)
                        .is_some_and(|rest| rest.starts_with('_'))
                };
                if let Some(meant) = known.iter().find(is_cut_short) {
                    return Err(misspelt(path, key, meant));
                }
                if ["user", "username"].contains(&&**key) {
                    return Err(misspelt(path, key, "user` under `[agent]` or `[verifier]"));
                }
            }
            check_keys(rest.keys(), &known, path, intake)?;
        }
        Ok(())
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
