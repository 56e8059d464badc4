//! Finds what each skill, hook and MCP server of a plugin is worth, and what it costs.

use serde::Serialize;
use skilltrial_client::{Client, Error, RunOptions, internal::find_own_evals};
use skilltrial_domain::{Arm, BASELINE, PartKind, Problem, text::clip};
use skilltrial_report::{
    Block, Comparison, Effect, Estimate, Headline, Ratio, Row,
    figures::{self, or_dash},
};
use skilltrial_stats::corrected_level;

use super::{
    AblateOptions, WHOLE, Worth,
    design::{Design, Removal},
    worth::{Outcome, headline, remark_on_scores, why_tasks_show_nothing},
};
use crate::{
    Studied, Studio,
    study::{
        Conclusion, JudgeCheck, Score, Study, StudyInputs, StudyKind, StudyPlan, Trials, Work,
        names_tasks,
    },
};

/// What each part of a plugin is worth.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartAblation {
    /// The plugin.
    pub skill: String,
    /// Within this fraction of zero, an effect counts as none.
    pub margin: f64,
    /// The whole plugin's score.
    pub whole: Option<Score>,
    /// The bare agent's.
    pub bare: Option<Score>,
    /// The whole plugin against the bare agent.
    pub against_bare: Comparison,
    /// Each part that was taken out.
    pub parts: Vec<PartEffect>,
    /// How the judge did on known answers, if one was needed.
    pub judge_check: Option<JudgeCheck>,
    /// Trials that ended in a fault, and count in no figure.
    pub faults: usize,
}

/// The whole plugin against the plugin without one part.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PartEffect {
    /// Its name in flags.
    pub id: String,
    /// Its kind.
    pub kind: PartKind,
    /// A skill's folder, a hook's event or a server's name.
    pub name: String,
    /// What a hook runs.
    pub action: Option<String>,
    /// Whether it was measured on its own evals, and not on every task.
    pub on_own_evals: bool,
    /// What the interval shows.
    pub worth: Worth,
    /// Why these trials could not show it to be dead, however many they were.
    pub cannot_be_dead: Option<&'static str>,
    /// The level of its intervals, which allows for the number of parts.
    pub level: f64,
    /// What it adds to the pass rate.
    pub effect: Option<Estimate>,
    /// What it adds to the share of checks that pass.
    pub score_effect: Option<Estimate>,
    /// The whole plugin's graded trials on its tasks.
    pub trials: usize,
    /// Those in which it was used. For a hook: those in which any hook of its event ran.
    pub used: usize,
    /// What it adds to the agent's first request, in bytes.
    pub context_bytes: Option<f64>,
    /// A trial's metered tokens with it, over those without.
    pub token_ratio: Option<Ratio>,
    /// The same for dollars.
    pub cost_ratio: Option<Ratio>,
    /// The same for time.
    pub time_ratio: Option<Ratio>,
}

impl Studio {
    /// Runs the one plugin of `options` whole, without each skill, hook and server, and not at all.
    pub async fn ablate_parts(
        &self,
        options: &RunOptions,
        how: &AblateOptions,
    ) -> Result<Studied<PartAblation>, Error> {
        let options = with_own_evals(&self.side_client, options)?;
        let (inputs, design, plan) = prepare(&self.side_client, &options, how)?;
        let arms = design.arms(&inputs)?;
        inputs
            .run(&plan, async |study| ablate(study, &design, arms).await)
            .await
    }

    /// What [`Self::ablate_parts`] would take. It needs no key.
    pub fn plan_part_ablation(
        &self,
        options: &RunOptions,
        how: &AblateOptions,
    ) -> Result<StudyPlan, Problem> {
        let options = with_own_evals(&self.side_client, options)?;
        let (_, _, plan) = prepare(&self.side_client, &options, how)?;
        Ok(plan)
    }
}

fn with_own_evals(client: &Client, options: &RunOptions) -> Result<RunOptions, Problem> {
    let mut options = options.clone();
    if !names_tasks(&options) {
        options.own_evals = find_own_evals(client, &options)?;
    }
    Ok(options)
}

fn prepare<'a>(
    client: &'a Client,
    options: &'a RunOptions,
    how: &'a AblateOptions,
) -> Result<(StudyInputs<'a>, Design, StudyPlan), Problem> {
    let inputs = StudyInputs::read(client, StudyKind::Ablate, options, &how.study, &"by skill")?;
    let design = Design::new(&inputs, &how.sections)?;
    let tasks = match &inputs.given {
        Some(suite) => design.tasks_among(&suite.scenarios).len(),
        None => inputs.task_counts().scenarios,
    };
    if tasks == 0 {
        let cause = "a trigger set has no baseline to measure a part against";
        return Err(Problem::new(
            cause,
            "name other tasks, or use `skilltrial triggers`",
        ));
    }
    for sentence in &design.left_out {
        client.note(sentence);
    }
    let work = Work {
        scenario_trials: tasks * (design.arm_count() + 2),
        ..Work::default()
    };
    let plan = StudyPlan {
        sections: Vec::new(),
        parts: design
            .removals
            .iter()
            .map(|removal| removal.id.clone())
            .collect(),
        ..inputs.plan(work, work)
    };
    Ok((inputs, design, plan))
}

async fn ablate(
    study: &mut Study<'_>,
    design: &Design,
    arms: Vec<Arm>,
) -> Result<Conclusion<PartAblation>, Error> {
    let judge_check = study.check_judge().await?;
    let tasks = design.tasks_among(&study.usual_suite().await?.scenarios);
    let trials = study
        .decide("ablation", "ablating", arms, WHOLE, &tasks)
        .await?;

    let arm = &study.inputs.subject.arm;
    let margin = study.inputs.options.margin;
    let level = corrected_level(design.removals.len());
    let whole = trials.of(WHOLE);
    let bare = trials.of(BASELINE);
    let parts = design.removals.iter();
    let ablation = PartAblation {
        skill: arm.id.clone(),
        margin,
        whole: Score::of(&whole, |_| true),
        bare: Score::of(&bare, |_| true),
        against_bare: Comparison::between(&whole, &bare, 0.95, margin),
        parts: parts
            .map(|removal| PartEffect::of(removal, arm, &trials, level, margin))
            .collect(),
        judge_check,
        faults: study.faults,
    };
    let mut headline = ablation.headline();
    headline.remarks.extend(design.left_out.iter().cloned());
    Ok(Conclusion {
        headline,
        blocks: ablation.blocks(),
        findings: ablation,
    })
}

impl PartEffect {
    fn of(removal: &Removal, arm: &Arm, trials: &Trials, level: f64, margin: f64) -> Self {
        let whole = rows_for(removal, trials, WHOLE);
        let without = rows_for(removal, trials, &removal.arm());
        let bare = rows_for(removal, trials, BASELINE);
        let comparison = Comparison::between_versions([&whole, &without], &bare, level, margin);

        let graded = whole.iter().filter(|row| !row.is_fault());
        let used = graded
            .clone()
            .filter(|row| was_used(removal, arm, row))
            .count();
        let graded = graded.count();
        // A part that few tasks call for moves their mean little, however much it does for those.
        let cannot_be_dead = if used == 0 {
            Some("no trial used it")
        } else if 2 * used < graded {
            Some("under half of the trials used it")
        } else {
            why_tasks_show_nothing(&whole, &bare)
        };
        let part = &removal.part;
        Self {
            id: removal.id.clone(),
            kind: part.kind,
            name: part.name.clone(),
            action: (part.kind == PartKind::Hook).then(|| part.action().to_owned()),
            on_own_evals: !removal.own_tasks.is_empty(),
            worth: Worth::of(&comparison, margin, cannot_be_dead.is_some()),
            cannot_be_dead,
            level: comparison.level.unwrap_or(level),
            effect: comparison.delta,
            score_effect: comparison.score_delta,
            trials: graded,
            used,
            context_bytes: added_bytes(&whole, &without),
            token_ratio: comparison.token_ratio,
            cost_ratio: comparison.cost_ratio,
            time_ratio: comparison.time_ratio,
        }
    }

    fn plotted(&self) -> Option<Effect> {
        Some(Effect {
            label: self.id.clone(),
            badge: self.worth.word().to_owned(),
            tone: self.worth.tone(),
            estimate: self.effect?,
        })
    }

    fn worth_row(&self) -> Vec<String> {
        let tasks = if self.on_own_evals {
            "its evals"
        } else {
            "all"
        };
        vec![
            self.id.clone(),
            self.worth.word().to_owned(),
            or_dash(self.effect, figures::estimate),
            tasks.to_owned(),
            format!("{}/{}", self.used, self.trials),
        ]
    }

    fn cost_row(&self) -> Vec<String> {
        vec![
            self.id.clone(),
            or_dash(self.context_bytes, |bytes| format!("{bytes:+.0}")),
            or_dash(self.token_ratio, figures::ratio),
            or_dash(self.cost_ratio, figures::ratio),
            or_dash(self.time_ratio, figures::ratio),
        ]
    }
}

fn rows_for<'a>(removal: &Removal, trials: &'a Trials, arm: &str) -> Vec<&'a Row> {
    let mut rows = trials.of(arm);
    rows.retain(|row| removal.is_measured_on(&row.task));
    rows
}

fn was_used(removal: &Removal, arm: &Arm, row: &Row) -> bool {
    let name = &removal.part.name;
    match removal.part.kind {
        PartKind::Skill => {
            let skill = removal.source(arm);
            let mut folders = skill.folders.iter().filter(|folder| folder.name == *name);
            folders.any(|folder| row.skills_fired.contains(&skill.qualified_name(folder)))
        }
        PartKind::Hook => row
            .hooks
            .iter()
            .any(|hook| hook.split(':').next() == Some(name)),
        PartKind::Server => {
            let mut tools = row
                .activity
                .iter()
                .flat_map(|activity| activity.tools.keys());
            tools.any(|tool| tool.starts_with("mcp__") && tool.contains(&format!("_{name}__")))
        }
    }
}

/// The mean over the trials that both arms have, since tasks' prompts differ in length.
fn added_bytes(whole: &[&Row], without: &[&Row]) -> Option<f64> {
    let mut differences = Vec::new();
    for row in whole {
        let found = without
            .binary_search_by_key(&(&row.task, row.trial), |other| (&other.task, other.trial));
        if let Ok(place) = found
            && let Some((own, other)) = row
                .first_request_bytes
                .zip(without[place].first_request_bytes)
        {
            differences.push(own as f64 - other as f64);
        }
    }
    (!differences.is_empty()).then(|| differences.iter().sum::<f64>() / differences.len() as f64)
}

impl PartAblation {
    fn headline(&self) -> Headline {
        let outcomes = self.parts.iter().map(|part| Outcome {
            id: &part.id,
            worth: part.worth,
            cannot_be_dead: part.cannot_be_dead,
        });
        let scores = remark_on_scores(self.whole, self.bare, &self.against_bare);
        headline("part", &self.skill, &Vec::from_iter(outcomes), scores)
    }

    fn blocks(&self) -> Vec<Block> {
        let legend = format!(
            "The whole plugin's pass rate minus the pass rate without the part, with {} intervals.",
            figures::levels(self.parts.iter().map(|part| part.level))
        );
        let effects = self.parts.iter().filter_map(PartEffect::plotted);
        let hooks = self.parts.iter().filter_map(|part| {
            Some(format!(
                "{} runs {}",
                part.id,
                clip(part.action.as_ref()?, 200)
            ))
        });
        vec![
            Block::effects("What each part adds", self.margin, effects).explained(&legend),
            Block::table(
                "What each part is worth",
                &["Part", "Verdict", "Δ points", "Tasks", "Used"],
                self.parts.iter().map(PartEffect::worth_row),
            )
            .explained(format!(
                "Δ: {legend} Used: how many of the whole plugin's trials used the part."
            )),
            Block::table(
                "What each part costs",
                &["Part", "Bytes", "Tokens", "Cost", "Time"],
                self.parts.iter().map(PartEffect::cost_row),
            )
            .explained(
                "Bytes: what the part adds to every request, whether or not it is used. The \
                 other columns are ratios of a trial with the part to a trial without it.",
            ),
            Block::list("Hooks", hooks),
        ]
    }
}
