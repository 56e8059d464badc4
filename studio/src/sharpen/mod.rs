//! Has a skill's weakest sections rewritten, and judges the result on tasks that were held out.

mod card;
mod rewrite;
mod split;
mod tuning;

use card::HeldOutTrials;
pub use card::{CardRow, Gain};
use serde::Serialize;
use skilltrial_client::{Client, Error, RunOptions, internal::write_atomically};
use skilltrial_domain::{Arm, Problem};
use skilltrial_report::Comparison;
use split::{Split, held_out_of, split};
pub use tuning::Iteration;
use tuning::{Tuning, diff};

use crate::{
    Studied, Studio,
    study::{
        Conclusion, DESCRIPTION, Document, JudgeCheck, Study, StudyInputs, StudyKind, StudyOptions,
        StudyPlan, Suite, SuitePart, TaskCounts, Work,
    },
};

/// The most rewrites of one sharpening.
pub const MAX_ITERATIONS: u32 = 50;

const ORIGINAL: &str = "original";
const SHARPENED: &str = "sharpened";

/// How a skill is sharpened.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SharpenOptions {
    /// Its sections and scenarios.
    pub study: StudyOptions,
    /// The most rewrites that are tried.
    pub iterations: u32,
}

impl Default for SharpenOptions {
    fn default() -> Self {
        Self {
            study: StudyOptions::default(),
            iterations: 5,
        }
    }
}

/// What came of sharpening a skill. Every comparison in it is on the held-out tasks.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Sharpening {
    /// The skill.
    pub skill: String,
    /// The file that was rewritten.
    pub file: String,
    /// What the held-out tasks show.
    pub gain: Gain,
    /// The sharpened skill against the original on the scenarios, if a rewrite was kept.
    pub on_scenarios: Option<Comparison>,
    /// The same on the trigger prompts, if the description changed.
    pub on_triggers: Option<Comparison>,
    /// Before and after, by dimension and in all.
    pub card: Vec<CardRow>,
    /// Each rewrite that was tried.
    pub iterations: Vec<Iteration>,
    /// Why no more were.
    pub stopped_as: String,
    /// The ids of the tasks that chose the rewrites.
    pub tuned_on: Vec<String>,
    /// The ids of those that played no part in that.
    pub held_out: Vec<String>,
    /// The sharpened file against the original.
    pub diff: String,
    /// How the judge did on known answers, if one was needed.
    pub judge_check: Option<JudgeCheck>,
    /// Trials that ended in a fault, and count in no figure.
    pub faults: usize,
}

impl Studio {
    /// Sharpens a copy of the one skill of `options`, as `skill-sharpened.md` in the study's folder.
    pub async fn sharpen(
        &self,
        options: &RunOptions,
        how: &SharpenOptions,
    ) -> Result<Studied<Sharpening>, Error> {
        let (inputs, plan) = prepare(&self.side_client, options, how)?;
        inputs
            .run(&plan, async |study| sharpen(study, how.iterations).await)
            .await
    }

    /// What [`Self::sharpen`] would take. It needs no key.
    pub fn plan_sharpening(
        &self,
        options: &RunOptions,
        how: &SharpenOptions,
    ) -> Result<StudyPlan, Problem> {
        let (_, plan) = prepare(&self.side_client, options, how)?;
        Ok(plan)
    }
}

fn prepare<'a>(
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a SharpenOptions,
) -> Result<(StudyInputs<'a>, StudyPlan), Problem> {
    if !(1..=MAX_ITERATIONS).contains(&how.iterations) {
        let remedy = format!("give --iterations 1 to {MAX_ITERATIONS}");
        return Err(Problem::new(
            "the number of rewrites is out of range",
            remedy,
        ));
    }
    let inputs = StudyInputs::read(client, StudyKind::Sharpen, options, &how.study, &())?;
    inputs.subject.document()?;
    let Split { tuning, held_out } = split_counts(&inputs)?;
    let least = Work {
        scenario_trials: tuning.scenarios,
        trigger_trials: tuning.triggers,
        rewrites: 0,
    };
    // The original runs once, and then two versions for each rewrite. On the held-out scenarios
    // the bare agent is a third arm.
    let tuning_arms = 1 + 2 * how.iterations as usize;
    let most = Work {
        scenario_trials: tuning.scenarios * tuning_arms + held_out.scenarios * 3,
        trigger_trials: tuning.triggers * tuning_arms + held_out.triggers * 2,
        rewrites: how.iterations,
    };
    let plan = inputs.plan(least, most);
    Ok((inputs, plan))
}

/// How many tasks each side has, or would have.
fn split_counts(inputs: &StudyInputs) -> Result<Split<TaskCounts>, Problem> {
    if let Some(given) = &inputs.given {
        let Split { tuning, held_out } = checked_split(given, inputs.options)?;
        return Ok(Split {
            tuning: TaskCounts::of(&tuning),
            held_out: TaskCounts::of(&held_out),
        });
    }
    let all = inputs.task_counts();
    if all.scenarios < 2 {
        return Err(too_few());
    }
    let held_out = TaskCounts {
        scenarios: held_out_of(all.scenarios),
        triggers: held_out_of(all.triggers),
    };
    let tuning = TaskCounts {
        scenarios: all.scenarios - held_out.scenarios,
        triggers: all.triggers - held_out.triggers,
    };
    Ok(Split { tuning, held_out })
}

/// Refuses a suite whose scenarios or triggers would all be on one side.
fn checked_split(suite: &Suite, options: &RunOptions) -> Result<Split<Suite>, Problem> {
    let split = split(suite, options.seed.unwrap_or_default());
    for part in SuitePart::ALL {
        if split.tuning.part(part).is_empty() != split.held_out.part(part).is_empty() {
            return Err(too_few());
        }
    }
    Ok(split)
}

fn too_few() -> Problem {
    let remedy = "give at least two scenarios that are not in the same cluster; if you give \
        trigger prompts, give at least two";
    Problem::new(
        "there are too few tasks to tune on some and hold others out",
        remedy,
    )
}

async fn sharpen(
    study: &mut Study<'_>,
    most_iterations: u32,
) -> Result<Conclusion<Sharpening>, Error> {
    let inputs = study.inputs;
    let margin = inputs.options.margin;
    let judge_check = study.check_judge().await?;
    let tasks = checked_split(&study.usual_suite().await?, inputs.options)?;
    let mut tuning = Tuning::begin(study, &tasks.tuning).await?;
    let stopped_as = tuning.run(study, most_iterations).await?.to_owned();
    let diff = write_files(inputs, &tuning.document)?;
    let trials = run_held_out(study, &tuning.document, &tasks.held_out).await?;
    let sharpening = Sharpening {
        skill: inputs.subject.arm.id.clone(),
        file: inputs.subject.path()?.to_owned(),
        iterations: tuning.iterations,
        stopped_as,
        tuned_on: task_ids(&tasks.tuning),
        held_out: task_ids(&tasks.held_out),
        diff,
        judge_check,
        faults: study.faults,
        ..Sharpening::judged_by(&trials, margin)
    };
    Ok(Conclusion {
        headline: sharpening.headline(&inputs.folder.path),
        blocks: sharpening.blocks(margin),
        findings: sharpening,
    })
}

fn task_ids(suite: &Suite) -> Vec<String> {
    suite.tasks().map(|task| task.id.clone()).collect()
}

/// Returns the diff.
fn write_files(inputs: &StudyInputs, sharpened: &Document) -> Result<String, Problem> {
    let original = inputs.subject.document()?;
    let diff = diff(inputs.subject.path()?, original, sharpened);
    for (name, text) in [
        ("skill-original.md", &original.text()),
        ("skill-sharpened.md", &sharpened.text()),
        ("skill.diff", &diff),
    ] {
        let path = inputs.folder.path.join(name);
        write_atomically(&path, text).map_err(|error| Problem::unwritable(&path, error))?;
    }
    Ok(diff)
}

/// Runs the held-out scenarios and triggers, as far as the rewrites could matter to them.
async fn run_held_out(
    study: &mut Study<'_>,
    sharpened: &Document,
    held_out: &Suite,
) -> Result<HeldOutTrials, Error> {
    let subject = &study.inputs.subject;
    let title = "judging the result on held-out tasks";
    let original = subject.document()?;
    let mut trials = HeldOutTrials::default();
    let arms = vec![
        subject.version(ORIGINAL, original)?,
        subject.version(SHARPENED, sharpened)?,
    ];
    if sharpened.text() != original.text() {
        let with_bare = [vec![Arm::baseline()], arms.clone()].concat();
        trials.scenarios = study
            .decide(
                "held-out-scenarios",
                title,
                with_bare,
                ORIGINAL,
                &held_out.scenarios,
            )
            .await?;
    }
    if sharpened.text_of(DESCRIPTION) != original.text_of(DESCRIPTION) {
        trials.triggers = study
            .compare("held-out-triggers", title, arms, &held_out.triggers)
            .await?;
    }
    Ok(trials)
}
