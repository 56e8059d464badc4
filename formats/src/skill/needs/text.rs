//! What a skill's Markdown tells the agent to run, import or install.

use std::collections::HashSet;

use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag, TagEnd};
use serde_json::Value;
use skilltrial_domain::json::items;

use super::{
    Strength, Tool, Uses, code,
    shell::{self, ShellCommand},
};
use crate::front_matter::{head_of, parse_skill_file};

/// Programs that skills rely on. Outside a block of shell code, only these are recognised.
const KNOWN_PROGRAMS: &str = "ast-grep aws az bun codeql curl cwebp deno dot exiftool fd ffmpeg ffprobe gcloud gh glab \
    gs helm inkscape jq kubectl libreoffice magick mmdc ocrmypdf pandoc pdfimages pdflatex pdftk pdftoppm pdftotext \
    plantuml psql pwsh qpdf rg rsync semgrep shellcheck soffice sox sqlite3 terraform tesseract typst unzip uv uvx \
    wget wkhtmltopdf xelatex xmllint yq yt-dlp zip";

/// Libraries that skills work with. Any other import in an example may be of the user's own project.
const KNOWN_LIBRARIES: &str = "bs4 cv2 docx exceljs fitz lxml markitdown matplotlib numpy openpyxl pandas pdf-lib \
    pdf2image pdfplumber PIL playwright pptx pptxgenjs puppeteer pymupdf pypdf PyPDF2 pytesseract reportlab scipy \
    seaborn sharp xlsxwriter";

/// A project's own tools. An image has those that its tasks call for, whatever a skill's examples show.
const PROJECT_TOOLS: &str = "apt apt-get black brew bundle cargo choco cmake composer conda dart dnf docker \
    docker-compose dotnet eslint flutter gem go gofmt gradle java javac jest mix mvn mypy nano open pacman php pipenv pipx pnpm \
    poetry prettier rails rake ruby ruff rustc rustup scoop start swift tsc vim vitest winget xcodebuild xdg-open yarn yum";

/// A skill as short as this has no room for commands that it does not mean.
const SHORT_SKILL_BYTES: usize = 2000;

const SHELL_LANGUAGES: [&str; 5] = ["bash", "sh", "shell", "zsh", "console"];

pub(super) fn is_known_program(name: &str) -> bool {
    is_among(KNOWN_PROGRAMS, name)
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|own| own == name)
}

/// Adds what the text of a `SKILL.md` or of instructions uses.
pub(super) fn scan(markdown: &str, uses: &mut Uses) {
    let parsed = parse_skill_file(markdown).ok();
    for requirement in parsed.iter().flat_map(|file| &file.requirements) {
        scan_declaration(requirement, uses);
    }
    let body = parsed.as_ref().map_or(markdown, |file| &file.body);
    scan_injected_commands(body, uses);
    let mut shown = Uses::default();
    let mut prominent = head_of(markdown).to_owned();
    let mut block: Option<(String, String)> = None;
    for event in Parser::new(body) {
        match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let language = info
                    .split_whitespace()
                    .next()
                    .unwrap_or_default()
                    .to_lowercase();
                block = Some((language, String::new()));
            }
            Event::Text(text) => match &mut block {
                Some((_, code)) => code.push_str(&text),
                None => scan_sentences(&text, &mut shown),
            },
            Event::End(TagEnd::CodeBlock) => {
                if let Some((language, code)) = block.take() {
                    scan_block(&language, &code, &mut shown);
                }
            }
            Event::Code(code) => {
                scan_commands(&code, false, &mut shown);
                prominent.push_str(&format!(" {code}"));
            }
            _ => {}
        }
    }
    let prominent: HashSet<_> = prominent
        .split(|c: char| !c.is_alphanumeric() && c != '-')
        .collect();
    for (tool, strength) in shown.0 {
        // A long skill has asides and examples, often of other people's tools.
        let is_example = match &tool {
            Tool::Program(name) if body.len() > SHORT_SKILL_BYTES => {
                let is_named = is_known_program(name) || prominent.contains(name.as_str());
                let is_central =
                    body.matches(name).count() >= 3 || head_of(markdown).contains(name);
                !(is_named && is_central)
            }
            _ => false,
        };
        uses.add(
            tool,
            if is_example {
                Strength::Optional
            } else {
                strength
            },
        );
    }
}

/// `compatibility` is a sentence, and `requires` has a list of `bins`.
fn scan_declaration(declared: &Value, uses: &mut Uses) {
    for program in items(&declared["bins"]).filter_map(Value::as_str) {
        uses.add(Tool::Program(program.to_owned()), Strength::Required);
    }
    for tool in known_tools_in(declared.as_str().unwrap_or_default()) {
        uses.add(tool, Strength::Shown);
    }
}

/// As in "Requires pandoc."
fn scan_sentences(text: &str, uses: &mut Uses) {
    for sentence in text.split(". ") {
        let start = sentence.split_whitespace().next().unwrap_or_default();
        if ["needs", "requires"]
            .iter()
            .any(|verb| start.eq_ignore_ascii_case(verb))
        {
            for tool in known_tools_in(sentence) {
                uses.add(tool, Strength::Shown);
            }
        }
    }
}

fn known_tools_in(sentence: &str) -> Vec<Tool> {
    let mut tools = Vec::new();
    for word in sentence.split(|c: char| !c.is_alphanumeric() && c != '-') {
        if word.eq_ignore_ascii_case("libreoffice") {
            tools.push(Tool::Program("soffice".to_owned()));
        } else if is_known_program(word) && word != "dot" {
            tools.push(Tool::Program(word.to_owned()));
        } else if [
            "openpyxl",
            "pandas",
            "numpy",
            "pypdf",
            "pdfplumber",
            "matplotlib",
        ]
        .contains(&word)
        {
            tools.push(Tool::PythonModule(word.to_owned()));
        }
    }
    tools
}

/// Claude Code runs each `` !`command` `` before the model sees the skill. Opening it shows whether one fails.
fn scan_injected_commands(body: &str, uses: &mut Uses) {
    for (at, _) in body.match_indices("!`") {
        let starts_word = body[..at]
            .chars()
            .next_back()
            .is_none_or(char::is_whitespace);
        if starts_word && let Some((command, _)) = body[at + 2..].split_once('`') {
            scan_commands(command, true, uses);
        }
    }
}

fn scan_block(language: &str, code: &str, uses: &mut Uses) {
    let mut imports = Uses::default();
    match language {
        "python" | "py" => {
            code::scan_python(code, &mut imports);
        }
        "javascript" | "js" => {
            code::scan_javascript(code, &mut imports);
        }
        _ if SHELL_LANGUAGES.contains(&language) => {
            // In a transcript, only the lines after a prompt are commands.
            let typed: Vec<_> = code
                .lines()
                .filter_map(|line| line.strip_prefix("$ "))
                .collect();
            let script = if typed.is_empty() {
                code.to_owned()
            } else {
                typed.join("\n")
            };
            scan_commands(&script, true, uses);
        }
        "" => scan_commands(code, false, uses),
        _ => {}
    }
    for (tool, strength) in imports.0 {
        if matches!(&tool, Tool::PythonModule(name) | Tool::NodePackage(name) if is_among(KNOWN_LIBRARIES, name))
        {
            uses.add(tool, strength.min(Strength::Shown));
        }
    }
}

fn scan_commands(script: &str, is_surely_shell: bool, uses: &mut Uses) {
    for command in shell::commands_in(script) {
        let strength = if command.is_conditional {
            Strength::Optional
        } else {
            Strength::Shown
        };
        for tool in installed_by(&command) {
            uses.add(tool, strength);
        }
        let Some(program) = command.program() else {
            continue;
        };
        // This tells people how to install the skill.
        if program == "claude"
            && command
                .words
                .get(1)
                .is_some_and(|word| word == "plugin" || word == "mcp")
        {
            continue;
        }
        // A lone word, or one that is followed by `=`, is more often a name than a command.
        let has_arguments = command.words.get(1).is_some_and(|word| word != "=");
        let is_wanted = is_known_program(program)
            || (is_surely_shell
                && !is_among(PROJECT_TOOLS, program)
                && !shell::defines_function(script, program));
        if has_arguments && is_wanted {
            let is_checked = shell::checks_for(script, program);
            uses.add(
                Tool::Program(program.to_owned()),
                if is_checked {
                    Strength::Optional
                } else {
                    strength
                },
            );
        }
    }
}

/// The packages of a `pip install`, or of an `npm install -g`.
fn installed_by(command: &ShellCommand) -> Vec<Tool> {
    let words: Vec<_> = command.words.iter().map(String::as_str).collect();
    let (tool, arguments): (fn(String) -> Tool, _) = match words[..] {
        ["pip" | "pip3", "install", ref rest @ ..]
        | ["uv", "pip", "install", ref rest @ ..]
        | ["python" | "python3", "-m", "pip", "install", ref rest @ ..] => {
            (Tool::PythonPackage, rest)
        }
        ["npm", "install" | "i", "-g" | "--global", ref rest @ ..] => (Tool::NodePackage, rest),
        _ => return Vec::new(),
    };
    // These install the project's own requirements, or take a value that is no package.
    if arguments
        .iter()
        .any(|word| ["-r", "-e", "-i", "-f", "-t", "--target"].contains(word))
    {
        return Vec::new();
    }
    let mut tools = Vec::new();
    for word in arguments
        .iter()
        .filter(|word| !word.contains("://") && !word.starts_with(|c: char| c.is_ascii_digit()))
    {
        let end = word
            .char_indices()
            .find(|&(at, c)| "[=<>~!".contains(c) || (c == '@' && at > 0))
            .map_or(word.len(), |(at, _)| at);
        tools.push(tool(word[..end].to_owned()));
    }
    tools
}
