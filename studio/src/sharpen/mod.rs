//! Has a skill's weakest sections rewritten, and judges the result on tasks that were held out.

mod card;
mod rewrite;
mod split;
mod tuning;

pub use card::{CardRow, Gain};
use serde::Serialize;
use skilltrial_client::{Error, RunOptions, internal::write_atomically};
use skilltrial_domain::{Arm, Problem};
use skilltrial_report::Comparison;
use split::{held_out_of, split};
pub use tuning::Iteration;
use tuning::{Tuning, diff};

use crate::{
    Studio,
    study::{
        DESCRIPTION, Document, JudgeCheck, Setting, Studied, Study, StudyOptions, StudyPlan, Suite,
        Trials, Work,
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
        let (setting, plan) = self.prepare_sharpening(options, how)?;
        let work = async |study: &mut Study<'_>| {
            let judge_check = study.check_judge().await?;
            let [tuned_on, held_out] = halves(&study.usual_suite().await?, options)?;
            let mut tuning = Tuning::begin(study, &tuned_on).await?;
            let stopped_as = tuning.run(study, how.iterations).await?.to_owned();
            let diff = write_files(&setting, &tuning.document)?;
            let trials = judge(study, &tuning.document, &held_out).await?;
            let ids = |suite: &Suite| {
                suite
                    .scenarios
                    .iter()
                    .chain(&suite.triggers)
                    .map(|it| it.id.clone())
                    .collect()
            };
            let sharpening = Sharpening {
                skill: setting.subject.arm.id.clone(),
                file: setting.subject.path()?.to_owned(),
                iterations: tuning.iterations,
                stopped_as,
                tuned_on: ids(&tuned_on),
                held_out: ids(&held_out),
                diff,
                judge_check,
                faults: study.faults,
                ..Sharpening::judged_by(&trials, options.margin)
            };
            let headline = sharpening.headline(&setting.folder);
            let blocks = sharpening.blocks(options.margin);
            Ok((sharpening, headline, blocks))
        };
        setting.carry_out(&plan, work).await
    }

    /// What [`Self::sharpen`] would take. It needs no key.
    pub fn plan_sharpening(
        &self,
        options: &RunOptions,
        how: &SharpenOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(self.prepare_sharpening(options, how)?.1)
    }

    fn prepare_sharpening<'a>(
        &'a self,
        options: &'a RunOptions,
        how: &'a SharpenOptions,
    ) -> Result<(Setting<'a>, StudyPlan), Problem> {
        if !(1..=MAX_ITERATIONS).contains(&how.iterations) {
            let remedy = format!("give --iterations 1 to {MAX_ITERATIONS}");
            return Err(Problem::new(
                "the number of rewrites is out of range",
                remedy,
            ));
        }
        let setting = Setting::new((&self.backstage, "sharpen"), options, &how.study, &())?;
        setting.subject.document()?;
        let [scenarios, triggers] = match &setting.given {
            Some(given) => {
                let [tuning, held_out] =
                    halves(given, options)?.map(|it| it.by_kind().map(|(_, it)| it.len()));
                [0, 1].map(|kind| (tuning[kind], held_out[kind]))
            }
            None if how.study.scenarios < 2 => return Err(too_few()),
            None => setting
                .task_counts()
                .map(|count| (count - held_out_of(count), held_out_of(count))),
        };
        let ends = |(tuning, held_out), last_arms: usize| {
            [
                tuning,
                tuning * (1 + 2 * how.iterations as usize) + held_out * last_arms,
            ]
        };
        let work = Work {
            scenarios: ends(scenarios, 3),
            triggers: ends(triggers, 2),
            rewrites: [0, how.iterations],
        };
        let plan = setting.plan(&work);
        Ok((setting, plan))
    }
}

fn halves(suite: &Suite, options: &RunOptions) -> Result<[Suite; 2], Problem> {
    let halves = split(suite, options.seed.unwrap_or_default());
    let [tuning, held_out] = halves
        .each_ref()
        .map(|it| it.by_kind().map(|(_, it)| it.is_empty()));
    if tuning == held_out {
        Ok(halves)
    } else {
        Err(too_few())
    }
}

fn too_few() -> Problem {
    let remedy = "give at least two scenarios that are not of one cluster, and no trigger prompts or at least two";
    Problem::new(
        "there are too few tasks to tune on some and hold others out",
        remedy,
    )
}

/// Returns the diff.
fn write_files(setting: &Setting, sharpened: &Document) -> Result<String, Problem> {
    let original = setting.subject.document()?;
    let diff = diff(setting.subject.path()?, original, sharpened);
    for (name, text) in [
        ("skill-original.md", &original.text()),
        ("skill-sharpened.md", &sharpened.text()),
        ("skill.diff", &diff),
    ] {
        let path = setting.folder.join(name);
        write_atomically(&path, text).map_err(|error| Problem::unwritable(&path, error))?;
    }
    Ok(diff)
}

/// The held-out trials of the scenarios and of the triggers, as far as the rewrites could matter.
async fn judge(
    study: &mut Study<'_>,
    sharpened: &Document,
    held_out: &Suite,
) -> Result<[Trials; 2], Error> {
    let subject = &study.setting.subject;
    let title = "judging the result on held-out tasks";
    let original = subject.document()?;
    let mut trials = [Trials(None), Trials(None)];
    let arms = vec![
        subject.version(ORIGINAL, original)?,
        subject.version(SHARPENED, sharpened)?,
    ];
    if sharpened.text() != original.text() {
        let with_bare = [vec![Arm::baseline()], arms.clone()].concat();
        trials[0] = study
            .compare(
                ("held-out-scenarios", title),
                with_bare,
                &held_out.scenarios,
            )
            .await?;
    }
    if sharpened.text_of(DESCRIPTION) != original.text_of(DESCRIPTION) {
        trials[1] = study
            .compare(("held-out-triggers", title), arms, &held_out.triggers)
            .await?;
    }
    Ok(trials)
}
