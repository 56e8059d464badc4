//! The fields of a set-up: the name of each, the flag that sets it, and when it must be equal.

/// What results are wanted for. Each use needs some fields of their set-ups to be equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// More trials are added to a run. A later release may do that.
    Resume,
    /// A run's trials are compared with those of new arms, which may bring agents of their own.
    Extend,
    /// Shards become one run.
    Merge,
    /// Runs of different days and machines are ranked on one board.
    Rank,
    /// A study takes its stored runs in place of paying again.
    Replay,
    /// A run that was graded again stands in for the run in its study.
    Regrade,
    /// The finding of a free rehearsal is taken from the cache.
    Rehearse,
}

/// One field of a [`Setup`](super::Setup).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Field {
    /// Which agent.
    Agent,
    /// The version that it reported.
    AgentVersion,
    /// The release of it that the user named.
    AskedAgentVersion,
    /// The hash of its program.
    AgentExecutable,
    /// The shell command that is the agent.
    AgentCommand,
    /// Its further arguments.
    AgentArguments,
    /// The hash of the program of an agent that only other arms than the baseline have.
    OtherExecutable(String),
    /// The model that the user named.
    AskedModel,
    /// The model that the agent asked for.
    Model,
    /// The model that the user's account has for a short name, such as `haiku`.
    PinnedModel(String),
    /// The reasoning effort that the user named.
    Effort,
    /// Whether any model was the scripted one.
    Scripted,
    /// Who serves the model.
    Provider,
    /// Where, with any secret left out.
    ProviderAddress,
    /// The same for a provider that only other arms than the baseline have.
    OtherAddress(String),
    /// The hash of the scripted model's script.
    Script,
    /// Whether the agent goes around the gateway.
    Unmetered,
    /// Whether a subscription pays.
    Subscription,
    /// The judge, as the user named it.
    Judge,
    /// Where it is served.
    JudgeAddress,
    /// The hash of a scripted judge's script.
    JudgeScript,
    /// The model that plays customers.
    Customer,
    /// The hash of a scripted customer's script.
    CustomerScript,
    /// The agent's time.
    TimeLimit,
    /// The agent's spend.
    TrialBudget,
    /// The agent's model responses.
    MostTurns,
    /// Its wait for background commands.
    BackgroundWait,
    /// A sandbox's memory.
    Memory,
    /// A sandbox's processors.
    Processors,
    /// A sandbox's processes.
    MostProcesses,
    /// How much of the network that they ask for tasks get.
    Network,
    /// The hosts that the agent may reach besides.
    AllowedHosts,
    /// The user's variables that tasks may have.
    AllowedVariables,
    /// The kind of sandbox.
    Sandbox,
    /// Whether that isolates nothing.
    NoIsolation,
    /// Whether sandboxes could not be cut off from the network.
    OpenNetwork,
    /// The images' names. A run needs no such check to resume, since its tasks pin their images.
    Images,
    /// What one model charges.
    Price(String),
    /// The release of skilltrial.
    Release,
}

impl Field {
    /// Its name in tables.
    pub fn label(&self) -> String {
        let (label, ..) = self.rule();
        match self {
            Self::Price(name) | Self::OtherExecutable(name) | Self::OtherAddress(name) => {
                format!("{label} of {name}")
            }
            Self::PinnedModel(name) => format!("{label} for {name}"),
            _ => label.to_owned(),
        }
    }

    /// The flag that sets it, without its dashes.
    pub fn flag(&self) -> Option<&'static str> {
        let (_, flag, _) = self.rule();
        flag
    }

    /// Whether it must be equal for that use.
    pub fn matters_for(&self, wanted: Use) -> bool {
        let (.., uses) = self.rule();
        uses.contains(&wanted) || (wanted == Use::Extend && uses.contains(&Use::Resume))
    }

    /// Whether only finished trials show it.
    pub fn is_observed(&self) -> bool {
        matches!(self, Self::AgentVersion | Self::Model | Self::Scripted)
    }

    /// Whether a set-up that has no value for it may just not know.
    pub(super) fn may_be_unknown(&self, wanted: Use) -> bool {
        match self {
            // A shard has the prices of the models that answered in it.
            Self::Price(_) => matches!(wanted, Use::Merge | Use::Extend),
            Self::OtherExecutable(_) | Self::OtherAddress(_) => wanted == Use::Extend,
            // A study does not know a program that is a download, or its workers' own.
            Self::AgentExecutable => wanted == Use::Replay,
            _ => false,
        }
    }

    /// Its name in a sentence.
    pub(super) fn noun(&self) -> String {
        match self {
            Self::AskedModel => "the model".to_owned(),
            Self::Subscription => "whether a subscription pays".to_owned(),
            Self::Unmetered => "whether the agent is unmetered".to_owned(),
            Self::OpenNetwork => "whether the network is open".to_owned(),
            Self::NoIsolation => "whether sandboxes isolate nothing".to_owned(),
            Self::MostTurns => "the limit on turns".to_owned(),
            Self::MostProcesses => "the limit on processes".to_owned(),
            Self::Processors => "the number of processors".to_owned(),
            Self::AgentArguments | Self::AllowedHosts | Self::AllowedVariables => {
                format!("the list of {}", self.label().to_lowercase())
            }
            Self::Images => "the image".to_owned(),
            Self::Price(model) => format!("the price of {model}"),
            _ => {
                let label = self.label().to_lowercase();
                let (name, _unit) = label.split_once(',').unwrap_or((&label, ""));
                format!("the {name}")
            }
        }
    }

    fn rule(&self) -> (&'static str, Option<&'static str>, &'static [Use]) {
        use Use::*;
        match self {
            Self::Agent => (
                "Agent",
                Some("agent"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::AgentVersion => ("Agent's version", Some("agent"), &[Rank]),
            Self::AskedAgentVersion => (
                "Agent's pinned release",
                Some("agent"),
                &[Resume, Merge, Replay, Rehearse],
            ),
            Self::AgentExecutable => (
                "Agent's executable",
                Some("agent-bin"),
                &[Resume, Merge, Replay, Rehearse],
            ),
            Self::AgentCommand => (
                "Agent's command",
                Some("agent-command"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::AgentArguments => (
                "Agent's arguments",
                Some("agent-args"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::AskedModel => (
                "Model asked for",
                Some("model"),
                &[Resume, Merge, Replay, Rehearse],
            ),
            Self::Model => ("Model", Some("model"), &[Rank]),
            Self::PinnedModel(_) => ("Account's model", None, &[Resume, Merge, Rank, Replay]),
            Self::Effort => (
                "Effort",
                Some("effort"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::OtherExecutable(_) => {
                ("Executable", Some("agent-bin"), &[Resume, Merge, Rehearse])
            }
            Self::OtherAddress(_) => ("Address", None, &[Resume, Merge]),
            Self::Scripted => ("Scripted", None, &[Rank]),
            Self::Provider => ("Provider", Some("provider"), &[Resume, Merge, Rank, Replay]),
            Self::ProviderAddress => (
                "Provider's address",
                Some("base-url"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::Script => ("Script", None, &[Resume, Merge, Rank, Replay]),
            Self::Unmetered => (
                "Unmetered",
                Some("token-in-sandbox"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::Subscription => ("Subscription", None, &[Resume, Merge]),
            Self::Judge => (
                "Judge",
                Some("judge"),
                &[Resume, Merge, Rank, Replay, Regrade],
            ),
            Self::JudgeAddress => (
                "Judge's address",
                Some("judge-base-url"),
                &[Resume, Merge, Rank, Replay, Regrade],
            ),
            Self::JudgeScript => ("Judge's script", None, &[Resume, Merge, Replay, Regrade]),
            Self::Customer => (
                "Customer's model",
                Some("generator-model"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::CustomerScript => ("Customer's script", None, &[Resume, Merge, Replay]),
            Self::TimeLimit => (
                "Time limit, seconds",
                Some("timeout"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::TrialBudget => (
                "Budget of a trial, dollars",
                Some("max-budget-usd"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::MostTurns => (
                "Most turns",
                Some("max-turns"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::BackgroundWait => (
                "Background wait, seconds",
                Some("background-wait"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::Memory => (
                "Memory, MiB",
                Some("memory-mb"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::Processors => ("Processors", Some("cpus"), &[Resume, Merge, Rank, Replay]),
            Self::MostProcesses => (
                "Most processes",
                Some("max-processes"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::Network => ("Network", Some("network"), &[Resume, Merge, Rank, Replay]),
            Self::AllowedHosts => (
                "Allowed hosts",
                Some("allow-host"),
                &[Resume, Merge, Rank, Replay, Rehearse],
            ),
            Self::AllowedVariables => (
                "Allowed variables",
                Some("allow-env"),
                &[Resume, Merge, Rank, Replay],
            ),
            Self::Sandbox => (
                "Sandbox",
                Some("sandbox"),
                &[Resume, Merge, Replay, Rehearse],
            ),
            Self::NoIsolation => ("No isolation", Some("sandbox"), &[Resume, Merge, Rank]),
            Self::OpenNetwork => ("Open network", None, &[Resume, Merge, Rank]),
            Self::Images => ("Images", Some("image"), &[Merge, Rank, Replay]),
            Self::Release => ("skilltrial", None, &[Merge, Rehearse]),
            Self::Price(_) => ("Price", None, &[Resume, Merge, Replay]),
        }
    }
}
