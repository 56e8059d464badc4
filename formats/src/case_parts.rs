//! What lies beside a `claude plugin eval` case's prompt: `graders/`, a scaffold and `reference/`.

use std::path::Path;

use serde_json::{Map, Value};
use skilltrial_bundle::{FolderReader, Links, Node, entries_of, is_inside};
use skilltrial_domain::{
    Check, Digest, Grader, MockServer, Problem, Scaffold, Target, as_text,
    text::{clip, one_line},
};

use crate::{
    Intake,
    document::{check_inside, find_entry, read_text},
    graders::{self, watches_skill},
    plugin_eval::{markdown_files, read_markdown},
    suite,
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
pub(crate) fn read_graders(
    mut entries: Vec<Value>,
    folder: &Path,
    main_file: &Path,
    mocks: &[MockServer],
    intake: &mut Intake,
) -> Result<Vec<Grader>, Problem> {
    let wrong = |path: &Path, cause: String| {
        Problem::at(
            path,
            cause,
            "correct it; docs/grading.md describes each grader",
        )
    };
    let own = folder.join(find_entry(folder, "graders").unwrap_or("graders".into()));
    let is_yaml = |path: &Path| {
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    };
    if let Some(file) = entries_of(&own).find(|file| is_yaml(file)) {
        let remedy =
            "make it the front matter of a .md file, or put it under `graders` in case.yaml";
        return Err(Problem::at(
            &file,
            "a grader in this folder must be Markdown",
            remedy,
        ));
    }
    for file in markdown_files(&own) {
        check_inside(&file, folder)?;
        let (Some(mut fields), body) = read_markdown::<Map<String, Value>>(&file)? else {
            intake.note(&file, "it has no front matter, so it is not a grader");
            continue;
        };
        fields
            .entry("name")
            .or_insert(suite::name_of(&file.with_extension("")).into());
        match fields
            .get("type")
            .map(as_text)
            .unwrap_or_default()
            .to_lowercase()
            .as_str()
        {
            "regex" => drop(fields.entry("pattern").or_insert(body.trim().into())),
            "llm" | "baseline" => drop(fields.entry("criteria").or_insert(body.trim().into())),
            _ => {}
        }
        entries.push(fields.into());
        graders::read_graders(&entries[entries.len() - 1..], folder)
            .map_err(|cause| wrong(&file, cause))?;
    }
    let mut graders =
        graders::read_graders(&entries, folder).map_err(|cause| wrong(main_file, cause))?;
    // The baseline has no mock of the plugin's own server, and would fail whatever it did.
    let baseline_has_mocks =
        !mocks.is_empty() && mocks.iter().all(|server| server.plugin.is_none());
    for (grader, entry) in graders.iter_mut().zip(&entries) {
        match &mut grader.check {
            Check::Tests => {
                return Err(wrong(
                    main_file,
                    "a case has no hidden tests; use task.yaml".into(),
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
        return Err(wrong(main_file, "it has no graders".into()));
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
            let remedy = "add one that the baseline can pass too, or give one `arm: both`";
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

/// A script may read the files beside it, and may well copy them all into the workspace.
pub(crate) fn read_scaffold(
    folder: &Path,
    script: &str,
    graders: &[Grader],
    intake: &Intake,
) -> Result<Scaffold, Problem> {
    let real = folder
        .canonicalize()
        .map_err(|error| Problem::unreadable(folder, error))?;
    let withheld = |path: &Path| {
        let name = suite::name_of(path).to_lowercase();
        let is_model_answer = |grader: &Grader| {
            matches!(&grader.check, Check::Baseline { reference, .. }
                if read_text(path).is_ok_and(|text| text == *reference))
        };
        (path.parent() == Some(&real) && NOT_FOR_THE_SCAFFOLD.contains(&&*name))
            || graders.iter().any(is_model_answer)
    };
    let mut files = FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &withheld,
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

/// `EXPECT` says how the tests stand at the start, and is no part of the solution.
pub(crate) fn read_reference(folder: &Path, intake: &Intake) -> Result<Option<Digest>, Problem> {
    let Some(path) = find_entry(folder, "reference")
        .map(|name| folder.join(name))
        .filter(|it| it.is_dir())
    else {
        return Ok(None);
    };
    check_inside(&path, folder)?;
    let files = FolderReader {
        links: Links::Keep,
        only: &[],
        withheld: &|_| false,
    }
    .read(&path)?;
    let solution = files.filter(|path| path != "EXPECT");
    (!solution.is_empty())
        .then(|| intake.pin(&solution, &path))
        .transpose()
}
