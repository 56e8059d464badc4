//! The parts that only a workflow task has: `mock/`, a customer, and a solution made of calls.

use std::path::Path;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};
use skilltrial_bundle::{Node, Tree};
use skilltrial_domain::{Customer, Digest, Problem, Workflow};

use super::{MANUAL, read_part};
use crate::{Intake, document::text_of};

const DEFAULT_MAX_TURNS: u32 = 12;
const MOST_TURNS: u32 = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct CustomerFile {
    persona: String,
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
    if customer
        .as_ref()
        .is_some_and(|it| it.persona.is_empty() || !(1..=MOST_TURNS).contains(&it.max_turns))
    {
        let remedy = format!("give it a `persona`, and a `maxTurns` from 1 to {MOST_TURNS}");
        return Err(Problem::at(
            task_file,
            "`customer` is empty or out of range",
            remedy,
        ));
    }
    let folder = task_file.parent().unwrap_or(task_file);
    let (mut mock, place) = (
        read_part(folder, "mock", intake)?
            .map(|(_, tree)| tree)
            .unwrap_or_default(),
        folder.join("mock"),
    );
    for name in ["tools.mjs", "db.json"] {
        tidy(&mut mock, name, &place)?.ok_or_else(|| missing(&place, name))?;
    }
    parse::<Value>(&mock, "db.json", &place)?;
    Ok(Workflow {
        mock: intake.pin(&mock, &place)?,
        customer,
    })
}

/// Pins `solution/` with its calls checked.
pub(super) fn solution(mut files: Tree, folder: &Path, intake: &Intake) -> Result<Digest, Problem> {
    let place = folder.join("solution");
    tidy(&mut files, "calls.json", &place)?.ok_or_else(|| missing(&place, "calls.json"))?;
    tidy(&mut files, "reply.md", &place)?;
    parse::<Vec<Call>>(&files, "calls.json", &place)?;
    intake.pin(&files, &place)
}

/// Gives a file its exact name and clean text, or returns `None` if there is no such file.
fn tidy(files: &mut Tree, name: &str, place: &Path) -> Result<Option<()>, Problem> {
    let in_any_case = || {
        files
            .iter()
            .find(|(path, _)| path.eq_ignore_ascii_case(name))?
            .1
            .content()
    };
    let Some(content) = files.content(name).or_else(in_any_case) else {
        return Ok(None);
    };
    let text = text_of(content.open(), &place.join(name))?;
    files.insert(name, Node::file(text));
    Ok(Some(()))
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

fn missing(place: &Path, name: &str) -> Problem {
    Problem::at(
        &place.join(name),
        "is missing, and a workflow task needs it",
        format!("add it; {MANUAL} shows how"),
    )
}
