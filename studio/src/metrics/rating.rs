//! The questions that only a model can answer, and the figures that come of its replies.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_client::{Error, internal::write_json};
use skilltrial_domain::{Digest, Problem, Skill, Task, format, text::counted};
use skilltrial_formats::read_text;

use super::{
    columns::{ArmReadings, Readings},
    key_points::KeyPoints,
};
use crate::{
    batches::{BatchRunner, SessionRequest},
    prompt::{Prompt, abridged},
    skill_text::SkillText,
};

#[derive(Clone, Copy, PartialEq)]
enum QuestionKind {
    Skill,
    Coverage,
    Trajectory,
}

impl QuestionKind {
    const ALL: [Self; 3] = [Self::Skill, Self::Coverage, Self::Trajectory];

    fn prompt(self) -> &'static str {
        match self {
            Self::Skill => "metrics/skill",
            Self::Coverage => "metrics/coverage",
            Self::Trajectory => "metrics/trajectory",
        }
    }

    /// Its name for people, and the label of its batches.
    fn name(self) -> &'static str {
        match self {
            Self::Skill => "skills",
            Self::Coverage => "coverage",
            Self::Trajectory => "trajectories",
        }
    }
}

struct Question {
    kind: QuestionKind,
    request: SessionRequest,
    /// Where its answer counts.
    targets: Vec<Target>,
}

struct Target {
    /// The arm's index in the run.
    arm: usize,
    cluster: String,
}

/// The distinct questions, by id.
#[derive(Default)]
pub(super) struct Questions(BTreeMap<String, Question>);

impl Questions {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    fn add(
        &mut self,
        kind: QuestionKind,
        arm: usize,
        task: &Task,
        skills: &SkillText,
        material: Value,
    ) -> io::Result<()> {
        let request = rating_request(kind.prompt(), task, skills, material)?;
        let question = self.0.entry(request.id.clone()).or_insert(Question {
            kind,
            request,
            targets: Vec::new(),
        });
        question.targets.push(Target {
            arm,
            cluster: task.cluster.clone(),
        });
        Ok(())
    }

    /// Executability and safety, for each skill of a set by itself.
    pub fn on_each_skill(
        &mut self,
        arm: usize,
        task: &Task,
        skills: &[Skill],
        bundles: &BlobStore,
    ) -> io::Result<()> {
        for skill in skills {
            let Some(bundle) = &skill.bundle else {
                continue;
            };
            let tree = bundles.tree(bundle)?;
            let mut parts: Vec<_> = skill
                .folders
                .iter()
                .map(|folder| tree.subtree(&folder.path))
                .collect();
            if parts.is_empty() {
                parts.push(tree);
            }
            for part in parts {
                let text = SkillText::of_tree(&part)?;
                self.add(QuestionKind::Skill, arm, task, &text, json!({}))?;
            }
        }
        Ok(())
    }

    pub fn on_coverage(
        &mut self,
        arm: usize,
        task: &Task,
        skills: &SkillText,
        points: &[String],
    ) -> io::Result<()> {
        let material = json!({"keyPoints": points});
        self.add(QuestionKind::Coverage, arm, task, skills, material)
    }

    pub fn on_trajectory(
        &mut self,
        arm: usize,
        task: &Task,
        trace: &str,
        points: &KeyPoints,
    ) -> io::Result<()> {
        let material = json!({
            "keyPoints": points.trajectory,
            "steps": points.steps,
            "transcript": abridged(trace),
        });
        let no_skills = SkillText::of_tree(&Tree::default())?;
        self.add(QuestionKind::Trajectory, arm, task, &no_skills, material)
    }

    /// Adds the answers to each arm's readings, and returns how many questions got none.
    pub async fn rate(
        self,
        runner: &mut BatchRunner,
        arms: &mut [ArmReadings],
    ) -> Result<usize, Error> {
        let mut questions: Vec<_> = self.0.into_values().collect();
        let mut unrated = 0;
        for kind in QuestionKind::ALL {
            let (requests, targets): (Vec<_>, Vec<_>) = questions
                .extract_if(.., |question| question.kind == kind)
                .map(|question| (question.request, question.targets))
                .unzip();
            let answers = answers(runner, kind, requests).await?;
            for (answer, targets) in answers.into_iter().zip(targets) {
                let Some(readings) = answer else {
                    unrated += 1;
                    continue;
                };
                for target in targets {
                    arms[target.arm].add(&target.cluster, &readings);
                }
            }
        }
        Ok(unrated)
    }
}

/// Its id follows from its content, so that nothing is asked twice and no arm is named.
pub(super) fn rating_request(
    name: &'static str,
    task: &Task,
    skills: &SkillText,
    mut material: Value,
) -> io::Result<SessionRequest> {
    material["request"] = task.messages.join("\n\n").into();
    if !skills.is_empty() {
        skills.add_to(&mut material)?;
    }
    let key = Digest::of_json(&(name, &material));
    let prompt = Prompt::named(name, material);
    Ok(SessionRequest::new(key.short(), prompt, skills.workspace()))
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    format_version: u32,
    readings: Readings,
}

/// Each question's figures, if it gets any. They are kept one by one, so that a new trial or a
/// corrected key point neither pays for the others again nor moves them.
async fn answers(
    runner: &mut BatchRunner,
    kind: QuestionKind,
    mut requests: Vec<SessionRequest>,
) -> Result<Vec<Option<Readings>>, Error> {
    let paths: Vec<_> = requests
        .iter()
        .map(|request| answer_path(runner, request))
        .collect();
    requests.retain(|request| !answer_path(runner, request).exists());
    let new_paths: Vec<_> = requests
        .iter()
        .map(|request| answer_path(runner, request))
        .collect();
    let name = kind.name();
    let title = format!("rating {name}: {}", counted(requests.len(), "question"));
    let replies = runner
        .ask(name, &title, requests, |_, _, request| {
            readings(kind, request)
        })
        .await?;
    for (path, reply) in new_paths.iter().zip(replies) {
        if let Ok(readings) = reply {
            let answer = Answer {
                format_version: format::RATING,
                readings,
            };
            write_json(path, &answer).map_err(|error| Problem::unwritable(path, error))?;
        }
    }
    paths.iter().map(|path| read_answer(path)).collect()
}

fn answer_path(runner: &BatchRunner, request: &SessionRequest) -> PathBuf {
    runner
        .folder
        .join("answers")
        .join(format!("{}.json", request.id))
}

fn read_answer(path: &Path) -> Result<Option<Readings>, Error> {
    if !path.exists() {
        return Ok(None);
    }
    let answer: Answer = serde_json::from_str(&read_text(path)?)
        .map_err(|error| Problem::at(path, error, "remove it"))?;
    Ok(Some(answer.readings))
}

/// The figures in a rater's reply, or what is wrong with it.
fn readings(kind: QuestionKind, request: &SessionRequest) -> Result<Readings, String> {
    let reply: BTreeMap<String, Value> = request.read_reply()?;
    let mut readings: Readings = reply
        .iter()
        .filter_map(|(name, value)| Some((name.clone(), value.as_f64()?)))
        .collect();
    if kind == QuestionKind::Skill {
        readings
            .retain(|(name, _)| name.starts_with("safety_") || name.starts_with("executability_"));
    }
    if let Some(labels) = reply.get("labels").and_then(Value::as_array) {
        let points = request.prompt.material["keyPoints"]
            .as_array()
            .map_or(0, Vec::len);
        if labels.len() != points {
            return Err(format!(
                "it has {} for {}",
                counted(labels.len(), "label"),
                counted(points, "key point")
            ));
        }
        let (column, wanted) = if kind == QuestionKind::Coverage {
            ("coverage", "mentioned")
        } else {
            ("trajectory_key_point_recall", "recalled")
        };
        // With no key points it is zero, as in the benchmark.
        let met = labels.iter().filter(|label| *label == wanted).count();
        readings.push((column.to_owned(), met as f64 / points.max(1) as f64));
    }
    Ok(readings)
}
