//! The parts that only a workflow task has: `mock/`, a customer, and a solution made of calls.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Customer, Digest, Problem, Workflow};

use super::{MANUAL, read_part};
use crate::{document::text_of, intake::Intake};

const DEFAULT_MAX_TURNS: u32 = 12;
const MOST_TURNS: u32 = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct CustomerFile {
    /// Who they are, what they know and what they want.
    persona: String,
    /// The most replies of the agent.
    #[schemars(range(min = 1, max = MOST_TURNS))]
    max_turns: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "it is parsed only to be checked")]
struct Call {
    tool: String,
    #[serde(default)]
    args: Map<String, Value>,
}

pub(super) fn read(
    customer: Option<CustomerFile>,
    task_file: &Path,
    intake: &Intake,
) -> Result<Workflow, Problem> {
    let customer = customer.map(|CustomerFile { persona, max_turns }| Customer {
        persona: persona.trim().to_owned(),
        max_turns: max_turns.unwrap_or(DEFAULT_MAX_TURNS),
    });
    if let Some(customer) = &customer
        && (customer.persona.is_empty() || !(1..=MOST_TURNS).contains(&customer.max_turns))
    {
        let remedy = format!("give it a `persona`, and a `maxTurns` from 1 to {MOST_TURNS}");
        return Err(Problem::at(
            task_file,
            "`customer` is empty or out of range",
            remedy,
        ));
    }
    let folder = task_file.parent().unwrap_or(task_file);
    let place = folder.join("mock");
    let part = read_part(folder, "mock", intake)?;
    let mut mock = part.map(|part| part.files).unwrap_or_default();
    normalise_required(&mut mock, "tools.mjs", &place)?;
    normalise_required(&mut mock, "db.json", &place)?;
    parse::<Value>(&mock, "db.json", &place)?;
    Ok(Workflow {
        mock: intake.pin(&mock, &place)?,
        customer,
    })
}

/// Pins `solution/` with its calls checked.
pub(super) fn solution(mut files: Tree, folder: &Path, intake: &Intake) -> Result<Digest, Problem> {
    let place = folder.join("solution");
    normalise_required(&mut files, "calls.json", &place)?;
    normalise(&mut files, "reply.md", &place)?;
    parse::<Vec<Call>>(&files, "calls.json", &place)?;
    intake.pin(&files, &place)
}

/// Gives a file its exact name and clean text, if it is there.
fn normalise(files: &mut Tree, name: &str, place: &Path) -> Result<(), Problem> {
    let content = files.content(name).or_else(|| {
        let (_, node) = files
            .iter()
            .find(|(path, _)| path.eq_ignore_ascii_case(name))?;
        node.content()
    });
    if let Some(content) = content {
        let text = text_of(content.open(), &place.join(name))?;
        files.insert(name, Node::file(text));
    }
    Ok(())
}

fn normalise_required(files: &mut Tree, name: &str, place: &Path) -> Result<(), Problem> {
    normalise(files, name, place)?;
    if files.content(name).is_none() {
        return Err(Problem::at(
            &place.join(name),
            "is missing, and a workflow task needs it",
            format!("add it; {MANUAL} shows how"),
        ));
    }
    Ok(())
}

fn parse<T: DeserializeOwned>(files: &Tree, name: &str, place: &Path) -> Result<T, Problem> {
    let bytes = files
        .content(name)
        .and_then(|content| content.read().ok())
        .unwrap_or_default();
    serde_json::from_slice(&bytes).map_err(|error| {
        Problem::at(
            &place.join(name),
            error,
            format!("correct the JSON; {MANUAL} describes the format"),
        )
    })
}
