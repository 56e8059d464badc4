//! What a user asks for.

use std::{collections::BTreeSet, path::PathBuf};

use skilltrial_bundle::BlobStore;
use skilltrial_domain::{
    AgentSpec, Arm, Caveat, DEFAULT_MARGIN, Limits, NetworkCap, Shard, Task, Usd,
};
use skilltrial_report::{Gates, GenerationCost};
use skilltrial_worker::sandbox::KubernetesSettings;

use crate::{backends::SandboxKind, request::remote::Remote};

/// How a run uses a coordinator that is already running.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClusterOptions {
    /// The coordinator.
    pub coordinator: Remote,
    /// The sandbox that workers must have. Unset: any.
    pub sandbox: Option<SandboxKind>,
    /// The most trials at once. Unset: as many as there are slots.
    pub max_running: Option<u32>,
    /// Whether to return as soon as the run has been submitted.
    pub detach: bool,
}

impl From<Remote> for ClusterOptions {
    fn from(coordinator: Remote) -> Self {
        Self {
            coordinator,
            sandbox: None,
            max_running: None,
            detach: false,
        }
    }
}

/// The name of the suite that is a skill's own evals.
pub const EVALS_SUITE: &str = "evals";

/// A skill whose evals are among a run's tasks.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnEvals {
    /// As the user named it.
    pub skill: String,
    /// The arms whose verdicts rest on them. Empty: all, and the run has no other tasks.
    pub arms: Vec<String>,
}

/// Tasks that were written for a run's skills.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GeneratedTasks {
    /// Each folder of tasks, with the arms that it was written for.
    pub suites: Vec<(PathBuf, Vec<String>)>,
    /// Whether the built-in honesty task runs beside them.
    pub with_honesty: bool,
    /// What writing them cost.
    pub cost: GenerationCost,
}

/// Arms and tasks that are read already.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// The arms, with the baseline if it is wanted.
    pub arms: Vec<Arm>,
    /// The tasks.
    pub tasks: Vec<Task>,
    /// Holds the bundles of both.
    pub bundles: BlobStore,
}

/// The settings of a run. Start from the default and set what differs.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunOptions {
    /// The skills, one for each arm, named as `docs/guides/skills.md` describes.
    pub skills: Vec<String>,
    /// Further arms: folders with a skill set for each task, as `docs/guides/learning.md` describes.
    pub skill_sets: Vec<PathBuf>,
    /// Further arms, each as `NAME:KEY=VALUE,…`, which `docs/guides/arms.md` describes.
    pub arms: Vec<String>,
    /// Values to cross every arm with, each as `KEY=A,B`.
    pub variations: Vec<String>,
    /// Whether each arm with skills gets another beside it, of neutral text.
    pub placebo: bool,
    /// The arm that the others are compared with. Unset: `none`.
    pub baseline: Option<String>,
    /// What the run must pass. The summary says how it fared.
    pub gates: Gates,
    /// A registry of skills, in place of the bundled one.
    pub registry: Option<PathBuf>,
    /// Whether to fetch remote skills again, unless they name a commit.
    pub refresh: bool,
    /// Whether a branch or tag that the cache has is taken from there, without asking its remote.
    pub offline: bool,
    /// The skills, hooks and servers that may be broken, by their own names or their sources'.
    pub allow_broken: BTreeSet<String>,
    /// Doubts that the caller already has about the run, for its reports.
    pub caveats: Vec<Caveat>,
    /// For prepared arms: the skills that they were made from, as `skills` named them.
    pub(crate) original_skills: Vec<String>,
    /// The ids of the tasks. Empty: all of them.
    pub tasks: Vec<String>,
    /// Keeps only the tasks that have one of these tags. Empty: all of them.
    pub tags: Vec<String>,
    /// The built-in suites, by name. Empty: the default one, or any that has `tasks` or `tags`.
    pub suites: Vec<String>,
    /// A folder or file of tasks, in place of the built-in suites.
    pub tasks_dir: Option<PathBuf>,
    /// Generated tasks, in place of all those.
    pub generated: Option<GeneratedTasks>,
    /// The skills whose own evals are tasks, in place of all but the generated ones.
    #[doc(hidden)]
    pub own_evals: Vec<OwnEvals>,
    /// Arms and tasks, in place of `skills` and all those.
    pub(crate) prepared: Option<Prepared>,
    /// Trials of each arm on each task.
    pub trials: u32,
    /// Whether to stop an arm once it is decided.
    pub until_decided: bool,
    /// An earlier run, whose trials are taken for the arms and tasks that have not changed.
    pub reuse: Option<PathBuf>,
    /// The only share of the trials to run. [`StoredRun::merge`](crate::StoredRun::merge) joins the shares.
    pub shard: Option<Shard>,
    /// How near to zero, as a fraction, Δ must be for "equivalent".
    pub margin: f64,
    /// Trials at once.
    pub concurrency: usize,
    /// Decides the order of trials. Unset: chosen at random, and recorded.
    pub seed: Option<u64>,
    /// The agent.
    pub agent: AgentSpec,
    /// Whether that agent is the one that writes, so that its model comes from `generator_model`.
    pub(crate) is_generator: bool,
    /// The agent's executable or package folder. Unset: the one on `PATH`.
    pub agent_bin: Option<PathBuf>,
    /// The same for any agents that arms have. Which agent each is, its files tell.
    pub other_agent_bins: Vec<PathBuf>,
    /// `anthropic`, `scripted` or `scripted:FILE`. Unset: the agent's usual one.
    pub provider: Option<String>,
    /// The provider's address.
    pub base_url: Option<String>,
    /// `none`, `MODEL`, `PROVIDER:MODEL` or `scripted:FILE`. Unset: a small model if the run is paid.
    pub judge: Option<String>,
    /// The judge's address.
    pub judge_base_url: Option<String>,
    /// The model that writes and audits tasks and plays customers, as `judge` takes it. Unset: one of the provider's.
    pub generator_model: Option<String>,
    /// Whether `validate` also has a model check that the hidden tests are fair.
    pub audit: bool,
    /// The most that the whole run may spend. Unset: twice a high estimate, and at least $10.
    pub max_spend: Option<Usd>,
    /// Whether it goes without that default cap.
    pub uncapped: bool,
    /// How long a request waits for a provider that is down, in seconds. Unset: an hour.
    pub outage_wait_sec: Option<u64>,
    /// A file of prices, laid over the built-in and configured ones.
    pub prices: Option<PathBuf>,
    /// Where trials run.
    pub sandbox: SandboxKind,
    /// For the Kubernetes sandbox.
    pub kubernetes: KubernetesSettings,
    /// A cluster to run on, in place of this process. `sandbox` and `concurrency` are then unused.
    pub cluster: Option<ClusterOptions>,
    /// The image of tasks that name none. Unset: the default sandbox.
    pub image: Option<String>,
    /// A script that installs what every task's image needs besides.
    pub setup: Option<String>,
    /// Whether the packages that skills declare are left out, to keep an earlier run's images.
    pub(crate) skips_skill_packages: bool,
    /// The repository through which images that are built here reach a cluster.
    pub push_to: Option<String>,
    /// What one trial may use.
    pub limits: Limits,
    /// Whether the run folder also gets each trial's workspace, as its agent left it.
    pub keep: bool,
    /// The run's name. Unset: made from the time, the skill and the agent.
    pub run_id: Option<String>,
    /// The run folder. Unset: `results/<run id>`. If it holds the same run, or a smaller one, that goes on.
    pub out: Option<PathBuf>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            skills: Vec::new(),
            skill_sets: Vec::new(),
            arms: Vec::new(),
            variations: Vec::new(),
            placebo: false,
            baseline: None,
            gates: Gates::default(),
            registry: None,
            refresh: false,
            offline: false,
            allow_broken: BTreeSet::new(),
            caveats: Vec::new(),
            original_skills: Vec::new(),
            tasks: Vec::new(),
            tags: Vec::new(),
            suites: Vec::new(),
            tasks_dir: None,
            generated: None,
            own_evals: Vec::new(),
            prepared: None,
            trials: 3,
            until_decided: false,
            reuse: None,
            shard: None,
            margin: DEFAULT_MARGIN,
            concurrency: 3,
            seed: None,
            agent: AgentSpec::default(),
            is_generator: false,
            agent_bin: None,
            other_agent_bins: Vec::new(),
            provider: None,
            base_url: None,
            judge: None,
            judge_base_url: None,
            generator_model: None,
            audit: false,
            max_spend: None,
            uncapped: false,
            outage_wait_sec: None,
            prices: None,
            sandbox: SandboxKind::default(),
            kubernetes: KubernetesSettings::default(),
            cluster: None,
            image: None,
            setup: None,
            skips_skill_packages: false,
            push_to: None,
            limits: Limits {
                network: NetworkCap::Proxy,
                ..Limits::default()
            },
            keep: false,
            run_id: None,
            out: None,
        }
    }
}

impl RunOptions {
    /// Whether trials run on other engines than this machine's.
    pub(crate) fn is_remote(&self) -> bool {
        self.cluster.is_some() || self.sandbox.is_remote()
    }

    /// Whether trials run in a sandbox that has no images.
    #[doc(hidden)]
    pub fn has_no_images(&self) -> bool {
        let cluster = self.cluster.as_ref();
        cluster.map_or(Some(self.sandbox), |cluster| cluster.sandbox) == Some(SandboxKind::Process)
    }
}
