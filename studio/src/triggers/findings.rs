//! Counts where each prompt went.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use serde::Serialize;
use skilltrial_formats::RoutedPrompt;
use skilltrial_report::Row;

use super::library::Library;

/// Which skill of a library takes each prompt.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Triggers {
    /// The library.
    pub skill: String,
    /// Graded trials.
    pub trials: usize,
    /// Those in which the agent chose as the prompt's author wanted.
    pub right: usize,
    /// Each skill that the model may choose.
    pub skills: Vec<SkillRouting>,
    /// The cells of the confusion matrix that are not zero.
    pub matrix: Vec<Route>,
    /// The skills that lose prompts to another, the worst first.
    pub collisions: Vec<Collision>,
    /// The skills that have prompts of their own, and fired in no trial.
    pub never_fire: Vec<String>,
    /// The skills whose descriptions the agent left out of its listing.
    pub unlisted: Vec<String>,
    /// The skills that their authors hide from the model, or offer only for certain paths.
    pub hidden: Vec<String>,
    /// Each prompt.
    pub prompts: Vec<PromptResult>,
    /// Trials that ended in a fault, and count in no figure.
    pub faults: usize,
}

/// How one skill fared.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SkillRouting {
    /// The agent's name for it.
    pub skill: String,
    /// Trials of the prompts that are meant for it.
    pub trials: usize,
    /// Those that it took.
    pub taken: usize,
    /// Trials that it took of prompts that are meant for another skill or none, or that it should leave.
    pub wrongly_taken: usize,
}

/// How often prompts for one skill went to another, or to that one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Route {
    /// Unset: no skill should take them.
    pub meant_for: Option<String>,
    /// Unset: no skill did.
    pub taken_by: Option<String>,
    /// Trials.
    pub trials: usize,
}

/// A skill that loses prompts to another.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Collision {
    /// The skill that they are meant for.
    pub skill: String,
    /// The one that takes them. It may be one of the agent's own.
    pub taken_by: String,
    /// The trials that went there.
    pub trials: usize,
    /// All trials of the first skill's prompts.
    pub of: usize,
    /// The prompt that went there most.
    pub example: String,
}

/// Where one prompt went.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PromptResult {
    /// Its task's id.
    pub id: String,
    /// Its text.
    pub query: String,
    /// The skill that it is about. Unset: the library as a whole.
    pub expected_skill: Option<String>,
    /// Whether that should take it.
    pub should_trigger: bool,
    /// Whether a model wrote it.
    pub written: bool,
    /// Graded trials.
    pub trials: usize,
    /// Those that went as its author wanted.
    pub right: usize,
    /// Trials by the first skill that fired. In the rest, none did.
    pub taken_by: BTreeMap<String, usize>,
}

impl PromptResult {
    pub(super) fn new(id: &str, prompt: &RoutedPrompt, written: bool) -> Self {
        Self {
            id: id.to_owned(),
            query: prompt.text.clone(),
            expected_skill: prompt.skill.clone(),
            should_trigger: prompt.should_trigger,
            written,
            trials: 0,
            right: 0,
            taken_by: BTreeMap::new(),
        }
    }

    fn add(&mut self, row: &Row) {
        self.trials += 1;
        self.right += usize::from(row.pass);
        if let Some(first) = row.skills_fired.first() {
            *self.taken_by.entry(first.clone()).or_default() += 1;
        }
    }

    pub(super) fn untaken(&self) -> usize {
        self.trials - self.taken_by.values().sum::<usize>()
    }

    fn taken_by(&self, skill: &str) -> usize {
        self.taken_by.get(skill).copied().unwrap_or(0)
    }

    fn is_meant_for(&self, skill: &str) -> bool {
        self.should_trigger && self.expected_skill.as_deref() == Some(skill)
    }

    /// That one skill should leave a prompt says nothing against the others.
    fn is_wrong_for(&self, skill: &str) -> bool {
        match &self.expected_skill {
            Some(expected) => (expected == skill) != self.should_trigger,
            None => !self.should_trigger,
        }
    }

    /// Whether it says just which skill should take it, or that none should.
    fn has_one_answer(&self) -> bool {
        self.expected_skill.is_some() == self.should_trigger
    }
}

impl Triggers {
    pub(super) fn of(
        name: &str,
        library: &Library,
        mut prompts: Vec<PromptResult>,
        rows: &[&Row],
    ) -> Self {
        let places: HashMap<_, _> = prompts
            .iter()
            .map(|prompt| prompt.id.clone())
            .zip(0..)
            .collect();
        let graded: Vec<_> = rows.iter().filter(|row| !row.is_fault()).collect();
        for row in &graded {
            if let Some(place) = places.get(&row.task) {
                prompts[*place].add(row);
            }
        }
        let fired: BTreeSet<_> = graded.iter().flat_map(|row| &row.skills_fired).collect();
        let unlisted: BTreeSet<_> = graded
            .iter()
            .flat_map(|row| &row.skills_unlisted)
            .cloned()
            .collect();
        let skills: Vec<_> = library
            .offered
            .iter()
            .map(|skill| routing_of(skill, &prompts))
            .collect();
        let never_fire = skills
            .iter()
            .filter(|routing| routing.trials > 0 && !fired.contains(&routing.skill))
            .map(|routing| routing.skill.clone());
        Self {
            skill: name.to_owned(),
            trials: graded.len(),
            right: graded.iter().filter(|row| row.pass).count(),
            matrix: matrix_of(&prompts),
            collisions: collisions_of(&skills, &prompts),
            never_fire: never_fire.collect(),
            unlisted: unlisted.into_iter().collect(),
            hidden: library.hidden.clone(),
            faults: rows.len() - graded.len(),
            skills,
            prompts,
        }
    }
}

fn routing_of(skill: &str, prompts: &[PromptResult]) -> SkillRouting {
    let mut routing = SkillRouting {
        skill: skill.to_owned(),
        ..SkillRouting::default()
    };
    for prompt in prompts {
        if prompt.is_meant_for(skill) {
            routing.trials += prompt.trials;
            routing.taken += prompt.taken_by(skill);
        } else if prompt.is_wrong_for(skill) {
            routing.wrongly_taken += prompt.taken_by(skill);
        }
    }
    routing
}

fn matrix_of(prompts: &[PromptResult]) -> Vec<Route> {
    let mut cells = BTreeMap::<_, usize>::new();
    for prompt in prompts.iter().filter(|prompt| prompt.has_one_answer()) {
        let meant_for = &prompt.expected_skill;
        for (skill, trials) in &prompt.taken_by {
            *cells.entry((meant_for, Some(skill))).or_default() += trials;
        }
        *cells.entry((meant_for, None)).or_default() += prompt.untaken();
    }
    cells.retain(|_, trials| *trials > 0);
    let routes = cells
        .into_iter()
        .map(|((meant_for, taken_by), trials)| Route {
            meant_for: meant_for.clone(),
            taken_by: taken_by.cloned(),
            trials,
        });
    routes.collect()
}

/// Another skill collides if it takes most trials of any one prompt, or a fifth of them all.
fn collisions_of(skills: &[SkillRouting], prompts: &[PromptResult]) -> Vec<Collision> {
    let mut collisions = Vec::new();
    for routing in skills {
        let own: Vec<_> = prompts
            .iter()
            .filter(|prompt| prompt.is_meant_for(&routing.skill))
            .collect();
        let takers: BTreeSet<_> = own
            .iter()
            .flat_map(|prompt| prompt.taken_by.keys())
            .collect();
        for rival in takers.into_iter().filter(|taker| **taker != routing.skill) {
            let trials = own.iter().map(|prompt| prompt.taken_by(rival)).sum();
            let wins_a_prompt = own
                .iter()
                .any(|prompt| 2 * prompt.taken_by(rival) > prompt.trials);
            let is_often = trials > 1 && 5 * trials >= routing.trials;
            let worst = own
                .iter()
                .min_by_key(|prompt| Reverse(prompt.taken_by(rival)));
            if let Some(worst) = worst
                && (wins_a_prompt || is_often)
            {
                collisions.push(Collision {
                    skill: routing.skill.clone(),
                    taken_by: rival.clone(),
                    trials,
                    of: routing.trials,
                    example: worst.query.clone(),
                });
            }
        }
    }
    collisions.sort_by(|a, b| (b.trials * a.of).cmp(&(a.trials * b.of)));
    collisions
}
