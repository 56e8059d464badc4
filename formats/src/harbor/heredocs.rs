//! Rewrites a Dockerfile's heredocs for Docker's classic builder, which has none.

use std::collections::BTreeMap;

use skilltrial_bundle::{Content, Globs, Node, Tree};

use super::dockerfile::{DOCKERFILE, Heredoc, Instruction, instructions, sources, words};

/// Where the text of each `COPY` heredoc goes in the context.
const FOLDER: &str = ".heredocs";

/// The classic builder reads no longer line.
const MAX_LINE_BYTES: usize = 65_534;

/// `context`, with a Dockerfile that means to the classic builder what its own does to BuildKit.
///
/// A Dockerfile with no heredoc is left as it is. The error names a line that has no equal.
/// A `SHELL` that is set in a base image can't be seen from here, and is taken to be `/bin/sh -c`.
pub fn without_heredocs(context: &Tree) -> Result<Tree, String> {
    let mut context = context.clone();
    let Some(bytes) = read(&context, DOCKERFILE)? else {
        return Ok(context);
    };
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    let instructions = instructions(&text);
    let Some(first) = instructions
        .iter()
        .find(|instruction| !instruction.heredocs.is_empty())
    else {
        return Ok(context);
    };
    if is_malformed {
        return Err(on_line(
            first.lines.start + 1,
            "a heredoc is in a file that is not UTF-8",
        ));
    }
    let mut lines: Vec<_> = text.split_inclusive('\n').map(str::to_owned).collect();
    for (index, line) in lines.iter_mut().enumerate() {
        let Some((name, value)) = directive(line) else {
            break;
        };
        match name.as_str() {
            "syntax" if value.contains("docker/dockerfile") => line.clear(),
            "escape" if value != "\\" => {
                return Err(on_line(index + 1, "heredocs need the usual escape"));
            }
            _ => {}
        }
    }
    let mut shells = Shells::default();
    let mut files = Tree::default();
    for instruction in &instructions {
        shells.follow(instruction);
        if !instruction.heredocs.is_empty() {
            let line = rewrite(instruction, &shells, &mut files)
                .map_err(|cause| on_line(instruction.lines.start + 1, &cause))?;
            lines[instruction.lines.clone()].fill(String::new());
            lines[instruction.lines.start] = line + "\n";
        }
    }
    if !files.is_empty() {
        if let Some((line, _)) = sources(&text)
            .iter()
            .find(|(_, source)| may_take_folder(source))
        {
            return Err(on_line(
                *line,
                "it would also copy the files that stand for heredocs",
            ));
        }
        context.overlay(&files);
        if let Some(rules) = read(&context, ".dockerignore")? {
            let rules = [rules, format!("\n!{FOLDER}\n").into()].concat();
            context.insert(".dockerignore", Node::file(rules));
        }
    }
    context.insert(DOCKERFILE, Node::file(lines.concat()));
    Ok(context)
}

fn on_line(line: usize, cause: &str) -> String {
    format!("line {line} of the Dockerfile: {cause}")
}

fn read(context: &Tree, name: &str) -> Result<Option<Vec<u8>>, String> {
    context
        .content(name)
        .map(Content::read)
        .transpose()
        .map_err(|error| format!("{name}: {error}"))
}

fn directive(line: &str) -> Option<(String, &str)> {
    let (name, value) = line.trim().strip_prefix('#')?.split_once('=')?;
    Some((name.trim().to_lowercase(), value.trim()))
}

fn may_take_folder(source: &str) -> bool {
    let top = source.split('/').next().unwrap_or_default();
    top.is_empty()
        || top.starts_with('$')
        || Globs::new(&[top]).is_ok_and(|globs| globs.matches(FOLDER))
}

/// The `SHELL` of each stage so far.
#[derive(Default)]
struct Shells {
    stage: Option<String>,
    current: Option<String>,
    by_stage: BTreeMap<String, String>,
}

impl Shells {
    fn follow(&mut self, instruction: &Instruction) {
        if instruction.keyword == "SHELL" {
            self.current = Some(instruction.arguments.clone());
        } else if instruction.keyword == "FROM" {
            if let (Some(stage), Some(shell)) = (self.stage.take(), self.current.take()) {
                self.by_stage.insert(stage, shell);
            }
            let arguments = instruction.arguments.to_lowercase();
            let mut words = arguments
                .split_whitespace()
                .filter(|word| !word.starts_with("--"));
            self.current = words
                .next()
                .and_then(|base| self.by_stage.get(base).cloned());
            self.stage = words.nth(1).map(str::to_owned);
        }
    }

    fn command(&self, script: String) -> Result<String, String> {
        let shell = self.current.as_deref().unwrap_or(r#"["/bin/sh", "-c"]"#);
        let mut command: Vec<String> =
            serde_json::from_str(shell).map_err(|_| "its SHELL is not a JSON list")?;
        command.push(script);
        Ok(serde_json::Value::from(command).to_string())
    }
}

fn rewrite(instruction: &Instruction, shells: &Shells, files: &mut Tree) -> Result<String, String> {
    if let Some(open) = instruction
        .heredocs
        .iter()
        .find(|heredoc| heredoc.body.is_none())
    {
        return Err(format!("no line `{}` ends the heredoc", open.name));
    }
    let line = match instruction.keyword.as_str() {
        "RUN" => format!("RUN {}", shells.command(script(instruction)?)?),
        "ONBUILD" => return Err("a heredoc in ONBUILD needs BuildKit".to_owned()),
        _ => copy(instruction, files)?,
    };
    if line.len() > MAX_LINE_BYTES {
        return Err("the heredoc is too long for the classic builder".to_owned());
    }
    Ok(line)
}

/// Its text as BuildKit itself uses it.
fn content(heredoc: &Heredoc) -> String {
    let lines = heredoc
        .body
        .iter()
        .flat_map(|body| body.split_inclusive('\n'));
    lines.map(|line| heredoc.unindented(line)).collect()
}

/// What the shell is given for a `RUN`.
fn script(run: &Instruction) -> Result<String, String> {
    let words = words(&run.arguments);
    if words[0].starts_with("--") {
        return Err(format!("`{}` needs BuildKit", words[0]));
    }
    if words.len() > 1 {
        let mut script = run.arguments.clone();
        for heredoc in &run.heredocs {
            let body = heredoc.body.as_deref().unwrap_or_default();
            script += &format!("\n{body}{}", heredoc.name);
        }
        return Ok(script);
    }
    let text = content(&run.heredocs[0]);
    let Some(shebang) = text
        .strip_prefix("#!")
        .and_then(|rest| rest.split('\n').next())
    else {
        return Ok(text);
    };
    // The kernel passes all that follows the interpreter as one argument.
    let interpreter = shebang
        .trim_matches([' ', '\t'])
        .splitn(2, [' ', '\t'])
        .map(str::trim_start);
    let interpreter = interpreter.map(quoted).collect::<Vec<_>>().join(" ");
    // Any user may write in /dev/shm and no layer keeps it, but nothing there may be executed.
    Ok(format!(
        "printf %s {} >/dev/shm/script && {interpreter} /dev/shm/script",
        quoted(&text)
    ))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A `COPY` or `ADD` of files that this adds to `files`.
fn copy(instruction: &Instruction, files: &mut Tree) -> Result<String, String> {
    let mut words = words(&instruction.arguments);
    let destination = words
        .pop()
        .filter(|last| Heredoc::opened_by(last).is_none());
    let destination = destination.ok_or("the heredoc has no destination")?;
    words.retain(|word| Heredoc::opened_by(word).is_none());
    let is_alone = words.iter().all(|word| word.starts_with("--"));
    let mut line = vec![instruction.keyword.clone()];
    let mut executable = false;
    for word in words {
        match word
            .strip_prefix("--chmod=")
            .map(|mode| mode.trim_start_matches('0'))
        {
            Some(mode @ ("644" | "755")) if is_alone => executable = mode == "755",
            _ if word.starts_with("--") && !word.starts_with("--chown=") => {
                return Err(format!("`{word}` needs BuildKit"));
            }
            _ => line.push(word.to_owned()),
        }
    }
    for heredoc in &instruction.heredocs {
        let name = &heredoc.name;
        let text = content(heredoc);
        if !heredoc.is_quoted && text.contains(['$', '\\']) {
            return Err(format!(
                "BuildKit would expand `$` and `\\` in the unquoted `{name}`"
            ));
        }
        // The name is the file's, if the destination is a folder.
        let path = format!("{FOLDER}/{}/{name}", instruction.lines.start + 1);
        let is_plain = name
            .chars()
            .all(|c| c.is_alphanumeric() || "._-".contains(c));
        if !is_plain || name.trim_matches('.').is_empty() || files.has(&path) {
            return Err(format!("`{name}` cannot be the name of a file of its own"));
        }
        let content = Content::Memory(text.into_bytes().into());
        files.insert(
            &path,
            Node::File {
                content,
                executable,
            },
        );
        line.push(path);
    }
    Ok(format!("{} {destination}", line.join(" ")))
}

#[cfg(test)]
mod tests;
