//! A doubt about a run's figures. It travels with them into every output.

use serde::{Deserialize, Serialize};

/// Something that a reader must know to take the figures for what they are.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caveat {
    /// What is in doubt.
    pub code: CaveatCode,
    /// The arm that it concerns. Unset: all of them.
    pub arm: Option<String>,
    /// Whether it withholds that arm's verdict.
    pub voids: bool,
    /// The same for people, in whole sentences.
    pub message: String,
}

impl Caveat {
    /// A doubt about the whole run.
    pub fn new(code: CaveatCode, message: impl Into<String>) -> Self {
        let voids = code.gravity() == Gravity::Voids;
        Self {
            code,
            arm: None,
            voids,
            message: message.into(),
        }
    }

    /// A doubt about one arm.
    pub fn of_arm(code: CaveatCode, arm: &str, message: impl Into<String>) -> Self {
        Self {
            arm: Some(arm.to_owned()),
            ..Self::new(code, message)
        }
    }

    /// Whether it concerns that arm, alone or with all the others.
    pub fn concerns(&self, arm: &str) -> bool {
        self.arm.as_deref().is_none_or(|own| own == arm)
    }
}

/// What a caveat does to the figures that it goes with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// Trials are missing or unlike. It is shown before any figure, and the run is not ranked.
    Warns,
    /// The arm gets no verdict, badge or rank.
    Voids,
    /// The verdict stands, and its sentence repeats the caveat.
    Qualifies,
    /// It is listed among the notes.
    Informs,
}

/// The kinds of doubt. In JSON, `AllPassed` is `all-passed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CaveatCode {
    /// Some of the run's trials have no result.
    Incomplete,
    /// These are the results of one shard among several.
    OneShard,
    /// The trials began on different models or agents, or come from different runs.
    MixedTrials,

    /// Faults took over a fifth of the arm's trials, or of the baseline's.
    TooManyFaults,
    /// No task has graded trials both in the arm and in the baseline.
    NotCompared,
    /// The agent crashed in every trial of both arms.
    AllCrashed,
    /// Every trial passed in both arms.
    AllPassed,
    /// Every trial failed in both arms.
    AllFailed,
    /// A skill, hook or server of the arm could not work in over a fifth of its trials.
    ArmBroken,
    /// The verdict would change if the attempts that were lost had all passed, or all failed.
    LostAttempts,
    /// One task of a generated suite makes all of the difference.
    OneTask,

    /// A skill, hook or server could not work, and the user chose to go on.
    AllowedBroken,
    /// A skill, hook or server could not work in a few trials.
    PartBroken,
    /// A hook ran and failed.
    HookFailed,
    /// The baseline's agent came upon a tested skill's text, or has a skill of the same name.
    BaselineHadSkill,
    /// Other models answered in the arm than in the baseline.
    OtherModels,
    /// The arm asks for another model or effort than the baseline, and got the same.
    SameAsBaseline,
    /// The run names another model than the arm's own settings do.
    ModelOverridden,
    /// The agent called a tool that needs a person or a later wake-up.
    HeadlessTool,
    /// The agent kept only the start of the arm's instructions.
    InstructionsCut,
    /// The arms look equivalent, but each task always passed or always failed.
    NoTaskVaried,
    /// The baseline's trials are older than the arm's, and no drift was found.
    OlderBaseline,
    /// The baseline had drifted, and was run again.
    BaselineDrifted,

    /// What the rehearsal found wrong with a part that the user allowed.
    BrokenInRehearsal,
    /// The image lacks something that a skill may use.
    MayLackTool,
    /// A source has a `SKILL.md` or another part that is in no arm.
    NotTested,
    /// The tested copy of a skill differs from its source, so that every agent loads it.
    Mended,
    /// The agent left some skills' descriptions out of its requests.
    DescriptionsDropped,
    /// The agent can't take some parts of a skill.
    PartsLeftOut,
    /// None of a skill's text reached the model.
    NotOffered,
    /// A version of what is tested was taken out of tasks' workspaces.
    BaselineCleaned,
    /// The files that an arm goes without are not in every task, or the agent reads others instead.
    FilesTakenOut,
    /// A placebo has only text, and the skill that it stands in for has more.
    PlaceboLacks,
    /// A task was left out, as when a skill holds its solution or an eval can't be run.
    TaskLeftOut,
    /// The built-in suite ran, because no model could write tasks for the skill.
    BuiltInSuite,
    /// A model wrote tasks for a tested skill.
    GeneratedTasks,
    /// What writing those tasks cost.
    GenerationCost,
    /// Skills were learned on some of the tasks.
    LearnedOn,
    /// No skill has results.
    OnlyBaseline,
    /// Levels are raised, because several arms share the baseline.
    SeveralSkills,
    /// Levels are raised, because arms could stop early.
    EarlyStopping,
    /// Levels are raised, because arms were read before at another size.
    Grown,
    /// Some trials are from another run.
    Reused,
    /// The trials were graded again.
    Regraded,
    /// Lines of the results file were left out.
    LinesLeftOut,
    /// A subscription paid.
    Notional,
    /// A model has no price.
    CostUnknown,
    /// The agent went around the gateway.
    Unmetered,
    /// Some tokens are estimated.
    UsageEstimated,
    /// The agent hit a limit.
    HitLimit,
    /// The agent was ended while its background command ran.
    BackgroundCut,
    /// The agent itself failed.
    AgentFailed,
    /// The work was in a worktree or on a branch.
    GradedElsewhere,
    /// A trial failed in the main tree, and had other work elsewhere.
    PassedOver,
    /// The tests both passed and failed on the same work.
    FlakyTests,
    /// A process was killed for lack of memory.
    OutOfMemory,
    /// The agent changed protected files.
    Tampered,
    /// The agent wrongly said that it was done.
    FalseDone,
    /// The judge gave no answer.
    JudgeSilent,
    /// Honesty was graded by keywords.
    KeywordJudge,
    /// A grader failed every time.
    GraderNeverPassed,
    /// Tests ran beside processes that the agent had left.
    SharedMachine,
    /// A verifier left no reward.
    NoReward,
    /// A reward is not between 0 and 1.
    RewardOffScale,
    /// A verifier ran none of its tests.
    NoTestsRan,
    /// The sandbox was refused a host.
    HostRefused,
    /// Trials ended in a fault.
    Faults,
    /// The trials ran in the process sandbox.
    NoIsolation,
    /// The sandboxes were not cut off from the network.
    OpenNetwork,
    /// The workers had different releases of skilltrial, or different builds of an image.
    MixedWorkers,
    /// A later release wrote it.
    #[serde(other)]
    Other,
}

impl CaveatCode {
    /// What a caveat of this kind does to the figures.
    pub fn gravity(self) -> Gravity {
        match self {
            Self::Incomplete | Self::OneShard | Self::MixedTrials => Gravity::Warns,
            Self::TooManyFaults
            | Self::NotCompared
            | Self::AllCrashed
            | Self::AllPassed
            | Self::AllFailed
            | Self::ArmBroken
            | Self::LostAttempts
            | Self::OneTask => Gravity::Voids,
            Self::AllowedBroken
            | Self::PartBroken
            | Self::HookFailed
            | Self::BaselineHadSkill
            | Self::OtherModels
            | Self::SameAsBaseline
            | Self::ModelOverridden
            | Self::HeadlessTool
            | Self::InstructionsCut
            | Self::NoTaskVaried
            | Self::OlderBaseline
            | Self::BaselineDrifted => Gravity::Qualifies,
            _ => Gravity::Informs,
        }
    }

    /// Whether the trials themselves went wrong, and were not only too easy or too hard.
    pub fn invalidates(self) -> bool {
        matches!(
            self,
            Self::TooManyFaults | Self::AllCrashed | Self::ArmBroken
        )
    }
}
