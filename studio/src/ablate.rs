//! Finds what each section of a skill is worth, by running the skill without it.

use std::collections::BTreeMap;

use serde::Serialize;
use skilltrial_client::{Error, RunOptions};
use skilltrial_domain::{
    Arm, BASELINE, Problem,
    text::{counted, nearest},
};
use skilltrial_report::{
    Block, Comparison, Effect, Estimate, Headline, Ratio, Row, Verdict,
    figures::{self, or_dash},
};
use skilltrial_stats::corrected_level;

use crate::{
    Studio,
    scenarios::aim::section_of,
    study::{
        JudgeCheck, Score, Section, Setting, Studied, Study, StudyOptions, StudyPlan, Trials, Work,
    },
};

/// Each is an arm.
const MAX_SECTIONS: usize = 50;

const WHOLE: &str = "whole";

/// How a skill is ablated.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AblateOptions {
    /// Its sections and scenarios.
    pub study: StudyOptions,
    /// The ids of the sections to take out. Empty: each of them.
    pub sections: Vec<String>,
}

/// What each section is worth.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Ablation {
    /// The skill.
    pub skill: String,
    /// The file that has the sections.
    pub file: String,
    /// The level of the sections' intervals, which allows for their number.
    pub level: f64,
    /// Within this fraction of zero, an effect counts as none.
    pub margin: f64,
    /// The whole skill's score.
    pub whole: Option<Score>,
    /// The bare agent's.
    pub bare: Option<Score>,
    /// The whole skill against the bare agent, at 95%.
    pub against_bare: Comparison,
    /// Each section that was taken out.
    pub sections: Vec<SectionEffect>,
    /// How the judge did on known answers, if one was needed.
    pub judge_check: Option<JudgeCheck>,
    /// Trials that ended in a fault, and count in no figure.
    pub faults: usize,
}

/// The whole skill against the skill without one section.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SectionEffect {
    /// The section.
    #[serde(flatten)]
    pub section: Section,
    /// What the interval shows.
    pub worth: Worth,
    /// Why these trials could not show it to be dead, however many they were.
    pub cannot_be_dead: Option<&'static str>,
    /// What the section adds to the pass rate.
    pub effect: Option<Estimate>,
    /// What it adds to the share of checks that pass.
    pub score_effect: Option<Estimate>,
    /// A trial's metered tokens with it, over those without.
    pub token_ratio: Option<Ratio>,
    /// The score without it.
    pub without: Option<Score>,
}

/// What an ablation shows of a section, on its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Worth {
    /// The skill does worse without it.
    Helps,
    /// The skill does better without it.
    Hurts,
    /// Any effect is within the margin.
    Dead,
    /// The trials can't tell.
    Inconclusive,
}

impl Studio {
    /// Runs the one skill of `options` whole, without each section, and not at all.
    pub async fn ablate(
        &self,
        options: &RunOptions,
        how: &AblateOptions,
    ) -> Result<Studied<Ablation>, Error> {
        let (setting, sections, plan) = self.prepare_ablation(options, how)?;
        let subject = &setting.subject;
        let mut arms = vec![
            Arm::baseline(),
            Arm {
                id: WHOLE.to_owned(),
                ..subject.arm.clone()
            },
        ];
        for section in &sections {
            arms.push(subject.version(
                &arm_without(section),
                &subject.document()?.without(&section.id),
            )?);
        }
        let work = async |study: &mut Study<'_>| {
            let judge_check = study.check_judge().await?;
            let suite = study.usual_suite().await?;
            let trials = study
                .compare(("ablation", "ablating"), arms, &suite.scenarios)
                .await?;
            let ablation = Ablation {
                judge_check,
                faults: study.faults,
                ..Ablation::of(&setting, &sections, &trials)?
            };
            let headline = ablation.headline();
            let blocks = ablation.blocks();
            Ok((ablation, headline, blocks))
        };
        setting.carry_out(&plan, work).await
    }

    /// What [`Self::ablate`] would take. It needs no key.
    pub fn plan_ablation(
        &self,
        options: &RunOptions,
        how: &AblateOptions,
    ) -> Result<StudyPlan, Problem> {
        Ok(self.prepare_ablation(options, how)?.2)
    }

    fn prepare_ablation<'a>(
        &'a self,
        options: &'a RunOptions,
        how: &'a AblateOptions,
    ) -> Result<(Setting<'a>, Vec<Section>, StudyPlan), Problem> {
        let setting = Setting::new((&self.backstage, "ablate"), options, &how.study, &())?;
        let (sections, [scenarios, _]) = (choose(&setting, &how.sections)?, setting.task_counts());
        if scenarios == 0 {
            let cause = "a trigger set measures the description, which can't be taken out";
            return Err(Problem::new(cause, "name other tasks"));
        }
        let work = Work {
            scenarios: [scenarios * (sections.len() + 2); 2],
            ..Work::default()
        };
        let plan = StudyPlan {
            sections: sections.clone(),
            ..setting.plan(&work)
        };
        Ok((setting, sections, plan))
    }
}

fn choose(setting: &Setting, wanted: &[String]) -> Result<Vec<Section>, Problem> {
    let all = Vec::from_iter(setting.subject.document()?.sections());
    let (ids, path) = (
        || all.iter().map(|it| &*it.id),
        setting.subject.path()?.as_ref(),
    );
    let wanted = Vec::from_iter(wanted.iter().map(|id| id.trim().to_lowercase()));
    if let Some(unknown) = wanted.iter().find(|id| ids().all(|own| own != *id)) {
        let remedy = nearest(unknown, ids())
            .map_or("--dry-run alone lists them".to_owned(), |id| {
                format!("did you mean `{id}`?")
            });
        return Err(Problem::at(
            path,
            format!("has no section `{unknown}`"),
            remedy,
        ));
    }
    let chosen = all
        .iter()
        .filter(|it| wanted.is_empty() || wanted.contains(&it.id));
    match Vec::from_iter(chosen.map(|it| (*it).clone())) {
        _ if all.len() < 2 => Err(Problem::at(
            path,
            "has no two sections",
            "give another --depth, or measure it whole with `skilltrial run`",
        )),
        chosen if chosen.len() > MAX_SECTIONS => {
            let cause = format!("has {} sections", chosen.len());
            Err(Problem::at(
                path,
                cause,
                format!("choose up to {MAX_SECTIONS} with --sections or --depth"),
            ))
        }
        chosen => Ok(chosen),
    }
}

fn arm_without(section: &Section) -> String {
    format!("without-{}", section.id)
}

/// Why no effect could show, however much the section matters.
fn blindness([whole, bare]: [&[&Row]; 2], section: &str, is_loaded: bool) -> Option<&'static str> {
    let graded = || whole.iter().filter(|row| !row.is_fault());
    let tested = Vec::from_iter(graded().filter_map(|row| section_of(&row.tags)));
    if 2 * graded().filter(|row| row.skill_used == Some(false)).count() > graded().count() {
        Some("the agent opened the skill in under half of its trials")
    } else if !graded().any(|row| row.pass) {
        Some("the whole skill passed no trial")
    } else if bare.iter().all(|row| row.pass || row.is_fault()) {
        Some("the bare agent passed every trial")
    } else if !is_loaded {
        Some("nothing shows that the agent opened this file")
    } else {
        (!tested.is_empty() && tested.iter().all(|id| id != section))
            .then_some("no scenario is aimed at it")
    }
}

impl Worth {
    /// A pass needs every check, so a section's own may move while the pass rate does not.
    fn of(comparison: &Comparison, margin: f64, is_blind: bool) -> Self {
        let checks_stay = comparison
            .score_delta
            .is_none_or(|it| -margin <= it.lo && it.hi <= margin);
        match comparison.verdict {
            Some(Verdict::Helps) => Self::Helps,
            Some(Verdict::Hurts) => Self::Hurts,
            Some(Verdict::Equivalent) if checks_stay && !is_blind => Self::Dead,
            _ => Self::Inconclusive,
        }
    }

    fn word_and_tone(self) -> (&'static str, Verdict) {
        match self {
            Self::Helps => ("helps", Verdict::Helps),
            Self::Hurts => ("hurts", Verdict::Hurts),
            Self::Dead => ("dead", Verdict::Equivalent),
            Self::Inconclusive => ("inconclusive", Verdict::Inconclusive),
        }
    }
}

impl Ablation {
    fn of(setting: &Setting, sections: &[Section], trials: &Trials) -> Result<Self, Problem> {
        let whole = trials.of(WHOLE);
        let bare = trials.of(BASELINE);
        let level = corrected_level(sections.len());
        let margin = setting.options.margin;
        let effect = |section: &Section| {
            let without = trials.of(&arm_without(section));
            let cannot_be_dead = blindness(
                [&whole, &bare],
                &section.id,
                setting.subject.is_loaded_with_skill(),
            );
            let comparison = Comparison::between_versions([&whole, &without], &bare, level, margin);
            SectionEffect {
                section: section.clone(),
                worth: Worth::of(&comparison, margin, cannot_be_dead.is_some()),
                cannot_be_dead,
                effect: comparison.delta,
                score_effect: comparison.score_delta,
                token_ratio: comparison.token_ratio,
                without: Score::of(&without, |_| true),
            }
        };
        Ok(Self {
            skill: setting.subject.arm.id.clone(),
            file: setting.subject.path()?.to_owned(),
            level,
            margin,
            whole: Score::of(&whole, |_| true),
            bare: Score::of(&bare, |_| true),
            against_bare: Comparison::between(&whole, &bare, 0.95, margin),
            sections: sections.iter().map(effect).collect(),
            judge_check: None,
            faults: 0,
        })
    }

    fn headline(&self) -> Headline {
        let with = |worth| self.sections.iter().filter(move |it| it.worth == worth);
        let kinds = [Worth::Hurts, Worth::Helps, Worth::Dead, Worth::Inconclusive];
        let found = Vec::from_iter(kinds.into_iter().filter(|worth| with(*worth).count() > 0));
        let clause = |worth: &Worth| {
            let word = worth.word_and_tone().0;
            let count = with(*worth).count();
            match worth {
                Worth::Inconclusive => format!("{word}: {count}"),
                _ => format!(
                    "{word}: {}",
                    Vec::from_iter(with(*worth).map(|it| &*it.section.id)).join(", ")
                ),
            }
        };
        let clauses = Vec::from_iter(found.iter().map(clause)).join("; ");
        let mut remarks = vec![format!(
            "The whole skill scores {} and the bare agent {}: Δ {} points.",
            Score::cell(self.whole),
            Score::cell(self.bare),
            or_dash(self.against_bare.delta, figures::estimate)
        )];
        let mut blind = BTreeMap::<_, Vec<_>>::new();
        for it in with(Worth::Inconclusive) {
            it.cannot_be_dead
                .iter()
                .for_each(|why| blind.entry(*why).or_default().push(&*it.section.id));
        }
        remarks.extend(
            blind
                .iter()
                .map(|(why, ids)| format!("Not called dead, since {why}: {}.", ids.join(", "))),
        );
        remarks.extend(found.contains(&Worth::Inconclusive).then(|| {
            "Inconclusive is not dead. More --trials on fewer --sections, or a wider --margin, may decide it.".to_owned()
        }));
        remarks.extend(found.contains(&Worth::Dead).then(|| {
            "Dead holds for these tasks, one section at a time: two that say the same both look dead.".to_owned()
        }));
        let (badge, tone) = found[0].word_and_tone();
        let text = format!(
            "Of {} in {}, {clauses}.",
            counted(self.sections.len(), "section"),
            self.file
        );
        Headline {
            tone,
            badge: badge.to_owned(),
            text,
            remarks,
        }
    }

    fn blocks(&self) -> Vec<Block> {
        let legend = format!(
            "The whole skill's pass rate less that without the section, with {} intervals.",
            figures::level(self.level)
        );
        let effects = self.sections.iter().filter_map(|it| {
            let (badge, tone) = it.worth.word_and_tone();
            Some(Effect {
                label: it.section.title.clone(),
                badge: badge.to_owned(),
                tone,
                estimate: it.effect?,
            })
        });
        let rows = self.sections.iter().map(|it| {
            vec![
                it.section.id.clone(),
                format!("{}–{}", it.section.lines[0], it.section.lines[1]),
                it.worth.word_and_tone().0.to_owned(),
                or_dash(it.effect, figures::estimate),
                format!("~{}", it.section.tokens),
                or_dash(it.token_ratio, figures::ratio),
            ]
        });
        let header = [
            "Section",
            "Lines",
            "Verdict",
            "Δ points",
            "Tokens",
            "A trial's tokens",
        ];
        vec![
            Block::effects("What each section adds", self.margin, effects).explained(&legend),
            Block::table("Sections", &header, rows).explained(format!(
                "Δ: {legend} Tokens: its size, estimated. A trial's tokens: as metered, with it over without."
            )),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_dead_only_when_both_intervals_show_it_and_an_effect_could_have() {
        let worth = |trials: u32, pass: bool, score_without: f64, used: bool| {
            let rows = |score| {
                Vec::from_iter((1..=trials).map(|trial| {
                    let mut row = Row::default();
                    row.trial = trial;
                    row.pass = pass && trial % 100 > 0;
                    row.skill_used = Some(used);
                    row.score = Some(if row.pass { 1.0 } else { score });
                    row
                }))
            };
            let whole = rows(0.5);
            let without = rows(score_without);
            let [whole, without] = [&whole, &without].map(Vec::from_iter);
            Worth::of(
                &Comparison::between(&whole, &without, 0.95, 0.05),
                0.05,
                blindness([&whole, &[&Row::default()]], "a", true).is_some(),
            )
        };
        assert_eq!(worth(400, true, 0.5, true), Worth::Dead);
        assert_eq!(worth(6, true, 0.5, true), Worth::Inconclusive);
        assert_eq!(worth(400, true, 0.5, false), Worth::Inconclusive);
        assert_eq!(worth(400, false, 0.0, true), Worth::Inconclusive);

        let mut passed = Row::default();
        let failed = Row::default();
        passed.pass = true;
        passed.tags = vec!["section:a".to_owned()];
        let is_blind = |bare, section, is_loaded| {
            blindness([&[&passed], &[bare]], section, is_loaded).is_some()
        };
        let cases = [
            (&failed, "a", true),
            (&passed, "a", true),
            (&failed, "b", true),
            (&failed, "a", false),
        ];
        assert_eq!(
            cases.map(|(bare, section, is_loaded)| is_blind(bare, section, is_loaded)),
            [false, true, true, true]
        );
    }
}
