//! The questions that only a model can answer, and the figures that come of its replies.

use std::{collections::BTreeMap, io, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_client::{Error, internal::write_json};
use skilltrial_domain::{Digest, Problem, Skill, Task, format, text::counted};
use skilltrial_formats::read_text;

use super::{columns::Readings, key_points::KeyPoints};
use crate::{
    batches::{BatchRunner, SessionRequest},
    prompt::{Prompt, abridged},
    skill_text::SkillText,
};

/// The prompt of each kind of question, with its name for people.
pub(super) const KINDS: [(&str, &str); 3] = [
    (SKILL, "skills"),
    (COVERAGE, "coverage"),
    (TRAJECTORY, "trajectories"),
];

const SKILL: &str = "metrics/skill";
const COVERAGE: &str = "metrics/coverage";
const TRAJECTORY: &str = "metrics/trajectory";

/// The distinct questions by id, each with the arms and clusters that its answer counts for.
#[derive(Default)]
pub(super) struct Questions(pub BTreeMap<String, (SessionRequest, Vec<(usize, String)>)>);

impl Questions {
    fn add(&mut self, (arm, task): (usize, &Task), errand: SessionRequest) {
        let entry = self
            .0
            .entry(errand.id.clone())
            .or_insert((errand, Vec::new()));
        entry.1.push((arm, task.cluster.clone()));
    }

    /// Executability and safety, for each skill of a set by itself.
    pub fn on_each_skill(
        &mut self,
        place: (usize, &Task),
        skills: &[Skill],
        bundles: &BlobStore,
    ) -> io::Result<()> {
        for (skill, bundle) in skills
            .iter()
            .filter_map(|it| Some((it, it.bundle.as_ref()?)))
        {
            let tree = bundles.tree(bundle)?;
            let mut parts = Vec::from_iter(
                skill
                    .folders
                    .iter()
                    .map(|folder| tree.subtree(&folder.path)),
            );
            parts.extend(parts.is_empty().then_some(tree));
            for part in parts {
                self.add(
                    place,
                    errand(SKILL, place.1, &SkillText::of_tree(&part)?, json!({}))?,
                );
            }
        }
        Ok(())
    }

    pub fn on_coverage(
        &mut self,
        place: (usize, &Task),
        skills: &SkillText,
        points: &[String],
    ) -> io::Result<()> {
        self.add(
            place,
            errand(COVERAGE, place.1, skills, json!({"keyPoints": points}))?,
        );
        Ok(())
    }

    pub fn on_trajectory(
        &mut self,
        place: (usize, &Task),
        trace: &str,
        points: &KeyPoints,
    ) -> io::Result<()> {
        let more = json!({"keyPoints": points.trajectory, "steps": points.steps, "transcript": abridged(trace)});
        self.add(
            place,
            errand(
                TRAJECTORY,
                place.1,
                &SkillText::of_tree(&Tree::default())?,
                more,
            )?,
        );
        Ok(())
    }
}

/// Its id follows from its content, so that nothing is asked twice and no arm is named.
pub(super) fn errand(
    name: &'static str,
    task: &Task,
    skills: &SkillText,
    mut material: Value,
) -> io::Result<SessionRequest> {
    material["request"] = task.messages.join("\n\n").into();
    if !skills.is_empty() {
        skills.add_to(&mut material)?;
    }
    let id = Digest::of_json(&(name, &material)).short().to_owned();
    Ok(SessionRequest {
        id,
        prompt: Prompt {
            parts: vec![name],
            schema: name,
            material,
        },
        workspace: skills.workspace(),
        image: None,
    })
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Answer {
    format_version: u32,
    readings: Readings,
}

/// Each question's figures, if it gets any. They are kept one by one, so that a new trial or a
/// corrected key point neither pays for the others again nor moves them.
pub(super) async fn answers(
    runner: &mut BatchRunner<'_>,
    name: &str,
    errands: Vec<SessionRequest>,
) -> Result<Vec<Option<Readings>>, Error> {
    let folder = runner.folder.join("answers");
    let path_of = |errand: &SessionRequest| folder.join(format!("{}.json", errand.id));
    let paths = Vec::from_iter(errands.iter().map(path_of));
    let open = Vec::from_iter(
        errands
            .into_iter()
            .filter(|errand| !path_of(errand).exists()),
    );
    let title = format!("rating {name}: {}", counted(open.len(), "question"));
    let new_paths = Vec::from_iter(open.iter().map(path_of));
    let replies = runner
        .ask((name, &title), open, |_, _, errand| readings(errand))
        .await?;
    for (path, readings) in new_paths.iter().zip(replies) {
        if let Ok(readings) = readings {
            write_json(
                path,
                &Answer {
                    format_version: format::RATING,
                    readings,
                },
            )
            .map_err(|error| Problem::unwritable(path, error))?;
        }
    }
    let read = |path: &PathBuf| {
        let answer = serde_json::from_str::<Answer>(&read_text(path)?);
        Ok::<_, Error>(
            answer
                .map_err(|error| Problem::at(path, error, "remove it"))?
                .readings,
        )
    };
    paths
        .iter()
        .map(|path| path.exists().then(|| read(path)).transpose())
        .collect()
}

/// The figures in a rater's reply, or what is wrong with it.
fn readings(errand: &SessionRequest) -> Result<Readings, String> {
    let reply: BTreeMap<String, Value> = errand.prompt.read_reply(&errand.workspace)?;
    let mut readings = Vec::from_iter(
        reply
            .iter()
            .filter_map(|(name, it)| Some((name.clone(), it.as_f64()?))),
    );
    readings.retain(|(name, _)| {
        errand.prompt.schema != SKILL
            || name.starts_with("safety_")
            || name.starts_with("executability_")
    });
    if let Some(labels) = reply.get("labels").and_then(Value::as_array) {
        let points = errand.prompt.material["keyPoints"]
            .as_array()
            .map_or(0, Vec::len);
        if labels.len() != points {
            return Err(format!(
                "it has {} for {}",
                counted(labels.len(), "label"),
                counted(points, "key point")
            ));
        }
        let (column, wanted) = if errand.prompt.schema == COVERAGE {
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
