//! Has a model check that each hidden test asks only for what the agent could have known.

use std::{collections::HashSet, io};

use serde_json::{Map, Value, json};
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{Answer, Question, RunSpec, Task, TaskKind};
use skilltrial_report::{Audit, Validation};

use crate::{
    Client, Error, Event,
    execute::ask::{Replies, ask, spec_of_questions},
    plan::{
        prepare::plan_from_spec,
        run_plan::{Draft, RunPlan},
    },
    request::options::RunOptions,
};

/// What one question may hold of a task's files: about 100,000 tokens.
const MAX_BYTES: u64 = 400_000;

/// Hidden files of these kinds may be left out for their size. Any other may hold a test.
const DATA: [&str; 6] = [".csv", ".tsv", ".json", ".jsonl", ".txt", ".xml"];

/// Of the files that don't fit, this many are still named.
const MAX_NAMED: usize = 500;

/// Audits the valid tasks of a validation. An unfair one is then broken.
pub(crate) async fn audit_tasks(
    client: &Client,
    validated: &RunPlan,
    validation: &mut Validation,
    options: &RunOptions,
) -> Result<(), Error> {
    let mut audit = Audit {
        cost_usd: Some(0.0),
        ..Audit::default()
    };
    let mut ids = Vec::new();
    let mut questions = Vec::new();
    let valid: HashSet<_> = validation
        .tasks
        .iter()
        .filter(|finding| finding.valid)
        .map(|finding| &finding.task)
        .collect();
    for task in &validated.spec.tasks {
        let has_hidden_tests = task.hidden.is_some() || task.verifier.is_some();
        // An honesty task is unfair by design.
        if !valid.contains(&task.id) || task.kind == TaskKind::Honesty || !has_hidden_tests {
            continue;
        }
        match describe(task, &validated.bundles).map_err(anyhow::Error::from)? {
            Ok(material) => {
                ids.push(task.id.clone());
                questions.push(Question::Fairness(material));
            }
            Err(cause) => {
                audit.unanswered.insert(task.id.clone(), cause);
            }
        }
    }
    if !questions.is_empty() {
        let spec = RunSpec {
            prices: validated.spec.prices.clone(),
            max_spend: options.max_spend,
            image: options.image.clone(),
            ..spec_of_questions(questions)
        };
        let plan = plan_from_spec(client, Draft::new()?, spec, options).await?;
        let answers = ask_auditor(client, &plan, &mut audit).await?;
        for (id, answer) in ids.into_iter().zip(answers) {
            note_answer(id, answer, validation, &mut audit);
        }
    }
    validation.audit = Some(audit);
    Ok(())
}

async fn ask_auditor(
    client: &Client,
    plan: &RunPlan,
    audit: &mut Audit,
) -> Result<Vec<Answer>, Error> {
    let spec = &plan.spec;
    client.tell(Event::Stage {
        title: "auditing the hidden tests",
        scripted: spec.is_scripted(),
    });
    let Replies { all, progress } = ask(client, plan, spec).await?;
    audit.model = spec
        .other_models()
        .map(|model| model.name.clone())
        .collect();
    audit.scripted = progress.scripted;
    audit.notional = progress.notional;
    audit.cost_usd = (!progress.unpriced).then(|| progress.spent.dollars());
    Ok(all.into_iter().map(|reply| reply.answer).collect())
}

fn note_answer(id: String, answer: Answer, validation: &mut Validation, audit: &mut Audit) {
    let Some(finding) = validation
        .tasks
        .iter_mut()
        .find(|finding| finding.task == id)
    else {
        return;
    };
    match answer {
        Answer::Fairness { is_fair, reason } => {
            finding.fair = Some(is_fair);
            finding.valid = is_fair;
            if !is_fair {
                finding
                    .flaws
                    .push(format!("a hidden test is unfair: {reason}"));
            }
        }
        Answer::Missing(fault) => {
            audit.unanswered.insert(id, fault.message);
        }
        Answer::Ready | Answer::Claims(_) => {}
    }
}

/// What the agent can read and what it is tested on, or why an auditor could not be shown that.
/// The solution is left out, as it would make any test look obvious.
fn describe(task: &Task, bundles: &BlobStore) -> io::Result<Result<Value, String>> {
    let build = task
        .environment
        .as_ref()
        .and_then(|machine| machine.build.as_ref())
        .map(|build| &build.context);
    let scaffold = task.scaffold.as_ref().map(|scaffold| &scaffold.files);
    let visible = task.workspace.as_ref().or(build).or(scaffold);
    if task.environment.is_some() && (visible.is_none() || task.hidden.is_none()) {
        return Ok(Err("its files or its tests are only in an image".to_owned()));
    }

    let mut room = MAX_BYTES;
    let (hidden, too_large) = texts(&bundles.tree_or_empty(task.hidden.as_ref())?, &mut room)?;
    if let Some(path) = too_large.iter().find(|path| !is_data(path)) {
        return Ok(Err(format!(
            "its hidden {path} does not fit into the auditor's {} kB",
            MAX_BYTES / 1000
        )));
    }
    let mock = task.workflow.as_ref().map(|workflow| &workflow.mock);
    let (tools, _) = texts(&bundles.tree_or_empty(mock)?, &mut room)?;
    let (visible, mut not_shown) = texts(&bundles.tree_or_empty(visible)?, &mut room)?;
    not_shown.truncate(MAX_NAMED);
    let customer = task
        .workflow
        .as_ref()
        .and_then(|workflow| workflow.customer.as_ref())
        .map(|customer| &customer.persona);
    Ok(Ok(json!({
        "messages": task.messages,
        "visible": visible,
        "notShown": not_shown,
        "tools": tools,
        "customer": customer,
        "hidden": hidden,
        "hiddenDataNotShown": too_large,
    })))
}

fn is_data(path: &str) -> bool {
    let path = path.to_lowercase();
    DATA.iter().any(|ending| path.ends_with(ending))
}

/// The files that fit into `room`, the smallest first, and the names of the others.
fn texts(tree: &Tree, room: &mut u64) -> io::Result<(Map<String, Value>, Vec<String>)> {
    let mut files: Vec<_> = tree
        .iter()
        .filter_map(|(path, node)| Some((path, node.content()?)))
        .collect();
    files.sort_by_key(|(_, content)| content.size());
    let mut shown = Map::new();
    let mut others = Vec::new();
    for (path, content) in files {
        if content.holds(b"\0")? {
            shown.insert(path.to_owned(), "[a binary file]".into());
        } else if let Some(left) = room.checked_sub(content.size() + path.len() as u64) {
            shown.insert(path.to_owned(), content.text()?.into());
            *room = left;
        } else {
            others.push(path.to_owned());
        }
    }
    Ok((shown, others))
}
