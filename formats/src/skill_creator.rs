//! skill-creator's files: `evals.json`, and a trigger set.

use std::{collections::HashSet, path::Path};

use serde::Deserialize;
use serde_json::Value;
use skilltrial_bundle::{FolderReader, Links, Tree, digest_of, is_inside};
use skilltrial_domain::{
    AgentSettings, Caveat, CaveatCode, Check, Grader, Group, Problem, Target, Task, TaskKind,
    as_text,
    text::{clip, listed, one_line, slug},
};

use crate::{
    document::{parse_yaml, read_text},
    graders::MAX_GRADERS,
    intake::Intake,
    keys::check_keys,
    paths::{check_inside, entry_path, real_path},
    skill_use,
};

const REMEDY: &str = "correct it; docs/formats.md describes the file";

/// An agent that is going to use a skill does so early. The rest of its work would only cost.
const TRIGGER_TURNS: u32 = 4;

#[derive(Deserialize)]
struct Evals {
    evals: Vec<Eval>,
}

#[derive(Deserialize)]
struct Eval {
    id: Value,
    prompt: String,
    expected_output: Option<String>,
    files: Option<Vec<String>>,
    #[serde(alias = "assertions")]
    expectations: Option<Vec<Expectation>>,
    #[serde(flatten)]
    unknown: serde_json::Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "an expectation is a string, or an object with `text`"
)]
enum Expectation {
    Text(String),
    Object { text: String },
}

#[derive(Deserialize)]
struct Query {
    query: String,
    should_trigger: bool,
}

/// Reads either file. A trigger set is a list.
pub(crate) fn read_file(path: &Path, intake: &mut Intake) -> Result<Vec<Task>, Problem> {
    let text = read_text(path)?;
    let malformed = |cause| Problem::at(path, cause, REMEDY);
    let tasks: Vec<_> = if text.trim_start().starts_with('[') {
        parse_yaml::<Vec<Query>>(&text)
            .map_err(malformed)?
            .into_iter()
            .map(trigger_task)
            .collect()
    } else {
        let evals = parse_yaml::<Evals>(&text).map_err(malformed)?.evals;
        let tasks = evals.into_iter().map(|eval| eval_task(eval, path, intake));
        with_triggers_apart(tasks.collect::<Result<_, _>>()?, intake)
    };
    let mut seen = HashSet::new();
    for task in &tasks {
        if task.title.is_empty() {
            return Err(malformed(format!("the prompt of `{}` is empty", task.id)));
        }
        if !seen.insert(&task.id) {
            return Err(malformed(format!(
                "`{}` is in it twice: {}",
                task.id, task.title
            )));
        }
    }
    Ok(tasks)
}

/// An eval that only asks whether the skill is used can't compare it with a baseline. A file of
/// such evals is a trigger set.
fn with_triggers_apart(tasks: Vec<Task>, intake: &mut Intake) -> Vec<Task> {
    let (compared, mut triggers): (Vec<_>, Vec<_>) = tasks
        .into_iter()
        .partition(|task| task.graders.iter().any(|grader| grader.scored));
    if compared.is_empty() {
        for task in &mut triggers {
            make_trigger(task);
        }
        return triggers;
    }
    if !triggers.is_empty() {
        let message = format!(
            "These evals only ask whether the skill is used, which no baseline can do, so they are left out: {}. Run them as a trigger set.",
            listed(triggers.iter().map(|task| &task.id), 20)
        );
        intake
            .caveats
            .push(Caveat::new(CaveatCode::TaskLeftOut, message));
    }
    compared
}

fn make_trigger(task: &mut Task) {
    let should_trigger = task
        .graders
        .iter()
        .any(|grader| matches!(grader.check, Check::SkillOpened { wanted: true, .. }));
    task.graders.insert(0, trigger_grader(should_trigger));
    task.kind = TaskKind::Trigger;
}

fn trigger_grader(should_trigger: bool) -> Grader {
    let name = if should_trigger {
        "triggers"
    } else {
        "stays-out"
    };
    Grader {
        name: name.to_owned(),
        group: Group::Process,
        check: Check::SkillUsed {
            wanted: should_trigger,
        },
        ..Grader::default()
    }
}

/// The baseline has no skill to use, so an expectation about that is only an indicator.
fn expectation_grader(number: u32, criteria: String) -> Grader {
    let name = format!("{number}. {}", one_line(clip(&criteria, 60)));
    match skill_use::check_for(&criteria) {
        Some(check) => Grader {
            name,
            check,
            group: Group::Process,
            scored: false,
            skill_arms_only: true,
            ..Grader::default()
        },
        None => Grader {
            name,
            check: Check::Llm {
                criteria,
                focus: Target::Trace,
            },
            ..Grader::default()
        },
    }
}

/// Its id follows from its text, so that adding a query renames no other.
fn trigger_task(entry: Query) -> Task {
    let query = entry.query;
    let id = format!(
        "{}-{}",
        slug(clip(&query.to_lowercase(), 32)),
        &digest_of(query.as_bytes()).as_str()[..6]
    );
    Task {
        title: one_line(clip(&query, 100)),
        kind: TaskKind::Trigger,
        cluster: id.clone(),
        messages: vec![query],
        agent: AgentSettings {
            max_turns: Some(TRIGGER_TURNS),
            ..AgentSettings::default()
        },
        graders: vec![trigger_grader(entry.should_trigger)],
        id,
        ..Task::default()
    }
}

fn eval_task(eval: Eval, path: &Path, intake: &mut Intake) -> Result<Task, Problem> {
    let id = format!("eval-{}", slug(&as_text(&eval.id)));
    let wrong = |cause: String| Problem::at(path, format!("in `{id}`, {cause}"), REMEDY);
    let known = [
        "name",
        "expected_output",
        "files",
        "expectations",
        "assertions",
    ];
    check_keys(eval.unknown.keys(), &known, path, intake)?;
    let texts = eval
        .expectations
        .into_iter()
        .flatten()
        .map(|(Expectation::Text(text) | Expectation::Object { text })| text);
    let mut criteria: Vec<_> = texts.filter(|text| !text.trim().is_empty()).collect();
    if criteria
        .iter()
        .all(|text| skill_use::check_for(text).is_some())
    {
        criteria.extend(eval.expected_output.filter(|text| !text.trim().is_empty()));
    }
    if !(1..=MAX_GRADERS).contains(&criteria.len()) {
        return Err(wrong(format!(
            "there must be 1 to {MAX_GRADERS} `expectations`, or an `expected_output`"
        )));
    }

    let files: Vec<_> = eval
        .files
        .iter()
        .flatten()
        .map(|file| {
            file.trim_start_matches("./")
                .trim_end_matches('/')
                .to_owned()
        })
        .collect();
    if let Some(file) = files.iter().find(|file| !is_inside(file)) {
        return Err(wrong(format!(
            "the file `{file}` is not inside the skill's folder"
        )));
    }
    let workspace = inputs(&files, path, intake)?;
    let listing = if files.is_empty() {
        String::new()
    } else {
        format!("\n\nInput files: {}", files.join(", "))
    };
    Ok(Task {
        title: one_line(clip(&eval.prompt, 100)),
        kind: TaskKind::Case,
        cluster: id.clone(),
        messages: vec![eval.prompt + &listing],
        workspace: Some(intake.pin(&workspace, path)?),
        outputs: vec!["**".to_owned()],
        graders: (1..)
            .zip(criteria)
            .map(|(number, criteria)| expectation_grader(number, criteria))
            .collect(),
        id,
        ..Task::default()
    })
}

/// Each of `files` is named from the skill's folder, which holds the one that holds `path`.
fn inputs(files: &[String], path: &Path, intake: &mut Intake) -> Result<Tree, Problem> {
    if files.is_empty() {
        return Ok(Tree::default());
    }
    let real = real_path(path)?;
    let own_folder = real.parent().unwrap_or(&real);
    let skill = match own_folder.parent() {
        Some(parent) if own_folder.ends_with("evals") => parent,
        _ => own_folder,
    };
    for file in files {
        check_inside(&skill.join(file), skill)?;
    }
    // The file itself holds the answers, and SKILL.md would give the baseline the skill.
    let instructions = entry_path(skill, "SKILL.md");
    for file in files
        .iter()
        .filter(|file| instructions.is_some() && !skill.join(file).starts_with(own_folder))
    {
        intake.note(
            path,
            format!("`{file}` is a part of the skill, and the baseline gets it too"),
        );
    }
    FolderReader {
        links: Links::Follow,
        only: files,
        withheld: &|found| found == real || Some(found) == instructions.as_deref(),
    }
    .read(skill)
}
