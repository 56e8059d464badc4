//! What lies beside a `claude plugin eval` case's prompt: `graders/`, a scaffold and `reference/`.

use std::path::Path;

use serde_json::{Map, Value};
use skilltrial_bundle::{FolderReader, Links, Node, entries_of, is_inside};
use skilltrial_domain::{
    Check, Digest, Grader, MockServer, Problem, Scaffold, Target, as_text,
    text::{clip, one_line},
};

use super::markdown::{markdown_files, read_markdown};
use crate::{
    document::read_text,
    graders::{self, invalid_grader, watches_skill},
    intake::Intake,
    paths::{check_inside, entry_path, has_extension, name_of, read_folder, real_path},
};

/// What defines a case, or gives its answer away.
const NOT_FOR_THE_SCAFFOLD: [&str; 6] = [
    "case.yaml",
    "case.yml",
    "prompt.md",
    "graders",
    "mocks",
    "reference",
];

/// Those of `case.yaml`, and then one for each file in `graders/`.
pub(super) fn read_graders(
    mut entries: Vec<Value>,
    folder: &Path,
    main_file: &Path,
    mocks: &[MockServer],
    intake: &mut Intake,
) -> Result<Vec<Grader>, Problem> {
    entries.extend(read_grader_files(folder, intake)?);
    let mut graders = graders::read_graders(&entries, folder)
        .map_err(|cause| invalid_grader(main_file, cause))?;
    // The baseline has no mock of the plugin's own server, and would fail whatever it did.
    let baseline_has_mocks =
        !mocks.is_empty() && mocks.iter().all(|server| server.plugin.is_none());
    for (grader, entry) in graders.iter_mut().zip(&entries) {
        match &mut grader.check {
            Check::Tests => {
                return Err(invalid_grader(
                    main_file,
                    "a case has no hidden tests; use task.yaml",
                ));
            }
            Check::Regex {
                target: target @ Target::Trace,
                ..
            } => *target = Target::RawTrace,
            Check::Regex {
                target: target @ Target::Files,
                ..
            } => *target = Target::FileList,
            Check::Regex {
                target: Target::MockCalls,
                ..
            }
            | Check::Llm {
                focus: Target::MockCalls,
                ..
            } if entry["arm"].is_null() && !baseline_has_mocks => {
                grader.scored = false;
                grader.skill_arms_only = true;
            }
            _ => {}
        }
    }
    if graders.is_empty() {
        return Err(invalid_grader(main_file, "it has no graders"));
    }
    if !graders.iter().any(|grader| grader.scored) {
        for grader in graders
            .iter_mut()
            .filter(|grader| watches_skill(&grader.check))
        {
            grader.scored = true;
            grader.skill_arms_only = false;
        }
        if !graders.iter().any(|grader| grader.scored) {
            let remedy =
                "add a grader that the baseline can pass too, or set `arm: both` on a grader";
            return Err(Problem::at(
                main_file,
                "none of its graders is scored in both arms",
                remedy,
            ));
        }
        intake.note(
            main_file,
            "only its use of the skill is scored, in the baseline too",
        );
    }
    Ok(graders)
}

/// The fields of each grader in `graders/`. Each is checked here, so that an error names its file.
fn read_grader_files(case: &Path, intake: &mut Intake) -> Result<Vec<Value>, Problem> {
    let Some(folder) = entry_path(case, "graders") else {
        return Ok(Vec::new());
    };
    for file in entries_of(&folder) {
        if has_extension(&file, "yaml") || has_extension(&file, "yml") {
            let remedy =
                "make it the front matter of a .md file, or put it under `graders` in case.yaml";
            return Err(Problem::at(
                &file,
                "a grader in this folder must be Markdown",
                remedy,
            ));
        }
    }
    let mut entries = Vec::new();
    for file in markdown_files(&folder) {
        check_inside(&file, case)?;
        let (Some(mut fields), body) = read_markdown::<Map<String, Value>>(&file)? else {
            intake.note(&file, "it has no front matter, so it is not a grader");
            continue;
        };
        let name = name_of(&file.with_extension(""));
        fields.entry("name").or_insert(name.into());
        let kind = fields.get("type").map(as_text).unwrap_or_default();
        let key_of_body = match kind.to_lowercase().as_str() {
            "regex" => Some("pattern"),
            "llm" | "baseline" => Some("criteria"),
            _ => None,
        };
        if let Some(key) = key_of_body {
            fields.entry(key).or_insert(body.trim().into());
        }
        let entry = Value::Object(fields);
        graders::read_graders(std::slice::from_ref(&entry), case)
            .map_err(|cause| invalid_grader(&file, cause))?;
        entries.push(entry);
    }
    Ok(entries)
}

/// A script may read the files beside it, and may well copy them all into the workspace.
pub(super) fn read_scaffold(
    folder: &Path,
    script: &str,
    graders: &[Grader],
    intake: &Intake,
) -> Result<Scaffold, Problem> {
    let real = real_path(folder)?;
    let mut files = FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &|path| gives_answer_away(path, &real, graders),
    }
    .read(folder)?;
    let script = script.trim().trim_start_matches("./");
    if !is_inside(script) || files.content(script).is_none() {
        let cause = format!(
            "`scaffold_script` names `{}`, which is not a file in it",
            clip(&one_line(script), 80)
        );
        return Err(Problem::at(
            folder,
            cause,
            "put the script in a file beside case.yaml, and name that",
        ));
    }
    // Bash takes a carriage return for a part of the command.
    files.insert(script, Node::file(read_text(&folder.join(script))?));
    Ok(Scaffold {
        files: intake.pin(&files, folder)?,
        script: script.to_owned(),
    })
}

fn gives_answer_away(path: &Path, case: &Path, graders: &[Grader]) -> bool {
    let name = name_of(path).to_lowercase();
    if path.parent() == Some(case) && NOT_FOR_THE_SCAFFOLD.contains(&name.as_str()) {
        return true;
    }
    graders.iter().any(|grader| match &grader.check {
        Check::Baseline { reference, .. } => read_text(path).is_ok_and(|text| text == *reference),
        _ => false,
    })
}

/// `EXPECT` says how the tests stand at the start, and is no part of the solution.
pub(super) fn read_reference(folder: &Path, intake: &Intake) -> Result<Option<Digest>, Problem> {
    let Some(path) = entry_path(folder, "reference").filter(|path| path.is_dir()) else {
        return Ok(None);
    };
    check_inside(&path, folder)?;
    let solution = read_folder(&path)?.filter(|path| path != "EXPECT");
    if solution.is_empty() {
        return Ok(None);
    }
    intake.pin(&solution, &path).map(Some)
}
