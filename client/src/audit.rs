//! Has a model check that each hidden test asks only for what the agent could have known.

use std::io;

use serde_json::{Map, Value, json};
use skilltrial_bundle::{BlobStore, Tree};
use skilltrial_domain::{
    AgentKind, AgentSpec, Arm, Digest, Ending, Outcome, Problem, Purpose, RunSpec, Task, TaskKind,
    TrialResult, format,
};
use skilltrial_report::{Audit, Validation};

use crate::{
    Client, Error, Event, RunOptions,
    judge::{self, Chosen},
    provider::{self, Keys},
    setup::{Draft, RunPlan},
};

/// What one question may hold of a task's files: about 100,000 tokens.
const MAX_BYTES: u64 = 400_000;

/// Hidden files of these kinds may be left out for their size. Any other may hold a test.
const DATA: [&str; 6] = [".csv", ".tsv", ".json", ".jsonl", ".txt", ".xml"];

/// Of the files that don't fit, this many are still named.
const MAX_NAMED: usize = 500;

/// `--generator-model`, or else a `--judge` that is named, or else one of the provider's.
pub(crate) fn auditor(options: &RunOptions, keys: &Keys) -> Result<Chosen, Problem> {
    if options.generator_model.is_none()
        && let Some(chosen) = judge::choose(options, false, keys)?
    {
        return Ok(chosen);
    }
    let provider = provider::scripted(options)?.unwrap_or_default();
    judge::choose_generator(options, ("auditor", judge::PROVIDER), &provider, keys)
}

impl Client {
    /// Audits the valid tasks of a validation. An unfair one is then broken.
    pub(crate) async fn audit(
        &self,
        validated: &RunPlan,
        validation: &mut Validation,
        options: &RunOptions,
    ) -> Result<(), Error> {
        let mut audit = Audit {
            cost_usd: Some(0.0),
            ..Audit::default()
        };
        let mut tasks = Vec::new();
        let valid: std::collections::HashSet<_> = validation
            .tasks
            .iter()
            .filter(|it| it.valid)
            .map(|it| &it.task)
            .collect();
        // An honesty task is unfair by design.
        let is_due = |task: &&Task| {
            valid.contains(&task.id)
                && task.kind != TaskKind::Honesty
                && (task.hidden.is_some() || task.verifier.is_some())
        };
        for task in validated.spec.tasks.iter().filter(is_due) {
            match describe(task, &validated.bundles).map_err(anyhow::Error::from)? {
                Ok(material) => tasks.push(Task {
                    id: task.id.clone(),
                    messages: vec![material.to_string()],
                    ..Task::default()
                }),
                Err(cause) => drop(audit.unanswered.insert(task.id.clone(), cause)),
            }
        }
        if !tasks.is_empty() {
            let spec = RunSpec {
                format_version: format::RUN_SPEC,
                id: "audit".to_owned(),
                purpose: Purpose::Audit,
                arms: vec![Arm::baseline()],
                rounds: 1,
                agent: AgentSpec {
                    kind: AgentKind::Oracle,
                    ..AgentSpec::default()
                },
                prices: validated.spec.prices.clone(),
                max_spend: options.max_spend,
                image: options.image.clone(),
                tasks,
                ..RunSpec::default()
            };
            self.ask_auditor(
                self.equip(Draft::new()?, spec, options).await?,
                validation,
                &mut audit,
            )
            .await?;
        }
        validation.audit = Some(audit);
        Ok(())
    }

    async fn ask_auditor(
        &self,
        setup: RunPlan,
        validation: &mut Validation,
        audit: &mut Audit,
    ) -> Result<(), Error> {
        let spec = &setup.spec;
        audit.model = spec
            .other_models()
            .map(|model| model.name.clone())
            .collect();
        self.tell(Event::Stage {
            title: "auditing the hidden tests",
            scripted: spec.is_scripted(),
        });
        let (results, progress) = self.check(&setup, spec).await?;
        audit.scripted = spec.is_scripted() || progress.scripted;
        audit.notional = progress.notional;
        audit.cost_usd = (!progress.unpriced).then(|| progress.spent.dollars());
        let cut_short = match progress.ending {
            Some(Ending::Aborted(reason)) => reason,
            Some(Ending::BudgetSpent) => "--max-run-usd was reached".to_owned(),
            _ => "the audit was interrupted".to_owned(),
        };
        audit.unanswered.extend(
            spec.tasks
                .iter()
                .map(|task| (task.id.clone(), cut_short.clone())),
        );
        for TrialResult {
            trial,
            mut evidence,
            ..
        } in results
        {
            let id = &spec.tasks[trial.task as usize].id;
            if let Outcome::Fault(fault) = evidence.outcome {
                audit.unanswered.insert(id.clone(), fault.message);
            }
            let finding = validation
                .tasks
                .iter_mut()
                .find(|finding| finding.task == *id);
            let Some((finding, grade)) = finding.zip(evidence.grading.graders.pop()) else {
                continue;
            };
            audit.unanswered.remove(id);
            finding.fair = Some(grade.pass);
            finding.valid = grade.pass;
            finding.flaws.extend(
                (!grade.pass).then(|| format!("a hidden test is unfair: {}", grade.evidence)),
            );
        }
        Ok(())
    }
}

/// What the agent can read and what it is tested on, or why an auditor could not be shown that.
/// The solution is left out, as it would make any test look obvious.
fn describe(task: &Task, bundles: &BlobStore) -> io::Result<Result<Value, String>> {
    let open =
        |digest: Option<&Digest>| digest.map_or(Ok(Tree::default()), |digest| bundles.tree(digest));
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
    let is_data = |path: &str| {
        DATA.iter()
            .any(|ending| path.to_lowercase().ends_with(ending))
    };
    let mut room = MAX_BYTES;
    let (hidden, too_large) = texts(&open(task.hidden.as_ref())?, &mut room)?;
    if let Some(path) = too_large.iter().find(|path| !is_data(path)) {
        return Ok(Err(format!(
            "its hidden {path} does not fit into the auditor's {} kB",
            MAX_BYTES / 1000
        )));
    }
    let (tools, _) = texts(&open(task.workflow.as_ref().map(|it| &it.mock))?, &mut room)?;
    let (visible, mut not_shown) = texts(&open(visible)?, &mut room)?;
    not_shown.truncate(MAX_NAMED);
    let customer = task
        .workflow
        .as_ref()
        .and_then(|it| it.customer.as_ref())
        .map(|it| &it.persona);
    Ok(Ok(
        json!({"messages": task.messages, "visible": visible, "notShown": not_shown, "tools": tools, "customer": customer, "hidden": hidden, "hiddenDataNotShown": too_large}),
    ))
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
