//! What a script needs: its interpreter, and the libraries that it imports.

use std::collections::BTreeSet;

use super::{Files, Strength, Tool, Uses, shell, text::is_known_program};

/// The interpreters of scripts that have no `#!` line, by extension.
const INTERPRETERS: [(&str, &str); 7] = [
    ("py", "python3"),
    ("js", "node"),
    ("mjs", "node"),
    ("cjs", "node"),
    ("sh", "sh"),
    ("rb", "ruby"),
    ("pl", "perl"),
];

/// Scans those scripts, and the skill's own modules that they import.
pub(super) fn scan_scripts(paths: Vec<String>, files: &Files, uses: &mut Uses) {
    let mut pending: Vec<_> = paths
        .into_iter()
        .map(|path| (path, Strength::Required))
        .collect();
    let mut seen = BTreeSet::new();
    while let Some((path, strength)) = pending.pop() {
        if !seen.insert((path.clone(), strength)) {
            continue;
        }
        let Some(text) = files.text(&path) else {
            continue;
        };
        let Some(interpreter) = interpreter_of(&path, &text) else {
            continue;
        };
        let mut own = Uses::default();
        own.add(Tool::Program(interpreter.to_owned()), Strength::Required);
        let modules = match interpreter {
            "sh" | "bash" | "zsh" => {
                shell::scan_script(&text, &mut own);
                Vec::new()
            }
            "node" => scan_javascript(&text, &mut own),
            _ if path.ends_with(".py") || interpreter.starts_with("python") => {
                scan_python(&text, &mut own)
            }
            _ => Vec::new(),
        };
        for (tool, own_strength) in own.0 {
            uses.add(tool, own_strength.min(strength));
        }
        for (module, own_strength) in modules {
            if let Some(found) = resolve(&module, &path, files) {
                pending.push((found, own_strength.min(strength)));
            }
        }
    }
}

fn interpreter_of<'a>(path: &str, text: &'a str) -> Option<&'a str> {
    if let Some(line) = text.lines().next().and_then(|line| line.strip_prefix("#!")) {
        let mut programs = line
            .split_whitespace()
            .map(|word| word.rsplit('/').next().unwrap_or(word));
        return programs.find(|program| *program != "env" && !program.starts_with('-'));
    }
    let (_, extension) = path.rsplit_once('.')?;
    INTERPRETERS
        .iter()
        .find(|(own, _)| *own == extension)
        .map(|(_, program)| *program)
}

/// The skill's file for a module that the script at `from` imports, given as a path.
fn resolve(module: &str, from: &str, files: &Files) -> Option<String> {
    let folders = from
        .rmatch_indices('/')
        .map(|(at, _)| &from[..=at])
        .chain([""]);
    let module = module.trim_start_matches(['.', '/']);
    let mut paths = folders.flat_map(|folder| {
        ["", ".py", "/__init__.py", ".js", "/index.js"]
            .map(|ending| format!("{folder}{module}{ending}"))
    });
    paths.find(|path| files.tree.content(path).is_some())
}

/// Only a statement that is not indented runs whatever happens.
fn strength_of(line: &str) -> Strength {
    if line.starts_with([' ', '\t']) {
        Strength::Optional
    } else {
        Strength::Required
    }
}

/// Returns each import as a path too, in case it is of the skill's own.
pub(super) fn scan_python(text: &str, uses: &mut Uses) -> Vec<(String, Strength)> {
    let mut modules = Vec::new();
    let mut is_in_string = false;
    let lines: Vec<_> = text.lines().collect();
    for (index, line) in lines.iter().enumerate() {
        let was_in_string = is_in_string;
        is_in_string ^= (line.matches("\"\"\"").count() + line.matches("'''").count()) % 2 == 1;
        if was_in_string {
            continue;
        }
        let statement = line.split('#').next().unwrap_or_default().trim();
        for module in imported_modules(statement) {
            let top = module.split('.').next().unwrap_or_default();
            let strength = if insists_on_import(&lines, index) {
                Strength::Required
            } else {
                strength_of(line)
            };
            uses.add(Tool::PythonModule(top.to_owned()), strength);
            modules.push((module.replace('.', "/"), strength));
        }
        scan_started_programs(statement, uses);
    }
    modules
}

/// Whether that line is in a top-level `try` whose `except` ends the script.
fn insists_on_import(lines: &[&str], index: usize) -> bool {
    const REACH: usize = 10;
    let opening = lines[..index]
        .iter()
        .rev()
        .take(REACH)
        .find(|line| !is_indented(line));
    let mut rest = lines[index..]
        .iter()
        .take(2 * REACH)
        .skip_while(|line| is_indented(line));
    opening.is_some_and(|line| line.trim_end() == "try:")
        && rest.next().is_some_and(|line| line.starts_with("except"))
        && rest
            .take_while(|line| is_indented(line))
            .any(|line| line.contains("exit(") || line.trim().starts_with("raise"))
}

fn is_indented(line: &str) -> bool {
    line.is_empty() || line.starts_with([' ', '\t'])
}

fn imported_modules(statement: &str) -> Vec<&str> {
    let words: Vec<_> = statement.split_whitespace().collect();
    if let ["from", module, "import", ..] = words[..] {
        return vec![module];
    }
    let Some(list) = statement.strip_prefix("import ") else {
        return Vec::new();
    };
    let list = list.split(';').next().unwrap_or_default();
    let modules = list.split(',').map(
        |item| match item.split_whitespace().collect::<Vec<_>>()[..] {
            [module] | [module, "as", _] => Some(module),
            _ => None,
        },
    );
    modules.collect::<Option<_>>().unwrap_or_default()
}

/// A well-known program at the start of a list of arguments, as in `["soffice", "--headless"]`.
fn scan_started_programs(statement: &str, uses: &mut Uses) {
    for start in [statement]
        .into_iter()
        .chain(statement.split(['[', '(']).skip(1))
    {
        if let Some(name) = quoted_at_start(start).filter(|name| is_known_program(name)) {
            uses.add(Tool::Program(name.to_owned()), Strength::Optional);
        }
    }
}

/// Returns the imports that are paths.
pub(super) fn scan_javascript(text: &str, uses: &mut Uses) -> Vec<(String, Strength)> {
    let mut modules = Vec::new();
    for line in text.lines() {
        let statement = line.trim();
        if statement.starts_with(['/', '*']) || statement.starts_with("import type") {
            continue;
        }
        let is_import = statement.starts_with("import ") || statement.starts_with("} from ");
        let is_guarded = statement.starts_with("try") || statement.starts_with("if");
        let imported = if is_import {
            statement.rsplit_once("from ").or(statement.split_once(' '))
        } else {
            None
        };
        let Some((_, rest)) = imported.or(statement.split_once("require(")) else {
            continue;
        };
        let Some(module) = quoted_at_start(rest) else {
            continue;
        };
        let strength = if is_guarded {
            Strength::Optional
        } else {
            strength_of(line)
        };
        if module.starts_with('.') {
            modules.push((module.to_owned(), strength));
        } else {
            let parts = if module.starts_with('@') { 2 } else { 1 };
            let package = module.split('/').take(parts).collect::<Vec<_>>().join("/");
            uses.add(Tool::NodePackage(package), strength);
        }
    }
    modules
}

fn quoted_at_start(text: &str) -> Option<&str> {
    let rest = text.trim_start().strip_prefix(['"', '\''])?;
    rest.split_once(['"', '\'']).map(|(inside, _)| inside)
}
