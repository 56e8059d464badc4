//! Finds the programs that a piece of shell code starts.

use skilltrial_domain::NOTIFIERS;

use super::{Strength, Tool, Uses, text::is_known_program};

/// Words that come before a command's own name.
const PREFIXES: [&str; 14] = [
    "if", "then", "else", "elif", "do", "while", "until", "!", "{", "time", "exec", "sudo",
    "nohup", "env",
];

/// What the shell itself provides, and its other reserved words.
const BUILT_IN: &str = "alias bg break builtin case cd command compgen complete continue declare dirs disown \
    done echo esac eval exit export false fg fi for function getopts hash history in jobs kill let local mapfile \
    popd printf pushd pwd read readarray readonly return select set shift shopt source test trap true type \
    typeset ulimit umask unalias unset wait";

/// What scripts call only on other systems, or under another shell.
const FOREIGN: [&str; 8] = [
    "brew",
    "cygpath",
    "open",
    "osascript",
    "pbcopy",
    "setopt",
    "wslpath",
    "xdg-open",
];

/// One simple command.
pub(super) struct ShellCommand {
    pub words: Vec<String>,
    /// Whether it is indented, follows `&&` or `||`, or is itself followed by `||`.
    pub is_conditional: bool,
}

impl ShellCommand {
    /// The program that it starts from the `PATH`, if it starts one.
    pub fn program(&self) -> Option<&str> {
        let name = self.words.first()?.as_str();
        // A name with an underscore is nearly always a function's.
        let is_name = name.starts_with(|c: char| c.is_ascii_lowercase())
            && name
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
        (is_name && !BUILT_IN.split(' ').any(|word| word == name)).then_some(name)
    }
}

/// Adds the programs that a script starts.
pub(super) fn scan_script(script: &str, uses: &mut Uses) {
    // A file that it reads in may define any function.
    let has_library = script
        .lines()
        .any(|line| line.trim().starts_with("source ") || line.trim().starts_with(". "));
    let mut may_have_left = false;
    for command in commands_in(script) {
        may_have_left |= command.is_conditional && command.words == ["exit", "0"];
        let Some(program) = command.program() else {
            continue;
        };
        if defines_function(script, program) || (has_library && !is_known_program(program)) {
            continue;
        }
        let is_checked = checks_for(script, program);
        // This reader is no shell, so it passes over an odd word that stands deep in a script.
        let is_doubtful = command.is_conditional && !is_checked && !is_known_program(program);
        let is_optional =
            (command.is_conditional || is_checked || may_have_left) && !insists_on(script, program);
        if is_doubtful
            || NOTIFIERS.contains(&program)
            || (is_optional && FOREIGN.contains(&program))
        {
            continue;
        }
        let strength = if is_optional {
            Strength::Optional
        } else {
            Strength::Required
        };
        uses.add(Tool::Program(program.to_owned()), strength);
    }
}

pub(super) fn defines_function(script: &str, name: &str) -> bool {
    [
        format!("{name}()"),
        format!("{name} ()"),
        format!("function {name}"),
    ]
    .iter()
    .any(|form| script.contains(form))
}

/// Whether it first looks for that program.
pub(super) fn checks_for(script: &str, name: &str) -> bool {
    ["command -v", "which", "type", "hash"]
        .iter()
        .any(|check| script.contains(&format!("{check} {name}")))
}

/// Whether it begins by giving up with an error if that program is missing.
fn insists_on(script: &str, name: &str) -> bool {
    let lines: Vec<_> = script.lines().collect();
    (0..lines.len()).any(|index| {
        let line = lines[index];
        let fails_without =
            line.starts_with("if ! ") || (line.contains("||") && !line.starts_with([' ', '\t']));
        let reach = if line.ends_with('{') || line.ends_with("then") {
            4
        } else {
            1
        };
        fails_without
            && checks_for(line, name)
            && lines[index..]
                .iter()
                .take(reach)
                .any(|line| line.contains("exit 1"))
    })
}

/// The words of each simple command in a piece of shell code.
pub fn simple_commands(script: &str) -> Vec<Vec<String>> {
    let commands = commands_in(script).into_iter();
    commands.map(|command| command.words).collect()
}

/// The programs that a piece of shell code starts from the `PATH`.
pub fn programs_in(script: &str) -> Vec<String> {
    let commands = commands_in(script);
    let programs = commands.iter().filter_map(ShellCommand::program);
    programs.map(str::to_owned).collect()
}

/// The simple commands in `script`, also those inside `$(…)`.
pub(super) fn commands_in(script: &str) -> Vec<ShellCommand> {
    let mut reader = Reader::default();
    let mut heredoc_end: Option<String> = None;
    for line in script.replace("\\\n", " ").lines() {
        if let Some(end) = &heredoc_end {
            if line.trim() == end {
                heredoc_end = None;
            }
            continue;
        }
        reader.read_line(line);
        heredoc_end = heredoc_in(line);
    }
    reader.commands
}

fn heredoc_in(line: &str) -> Option<String> {
    let (_, rest) = line.split_once("<<")?;
    let rest = rest.trim_start_matches(['-', ' ', '\'', '"', '\\']);
    let word: String = rest
        .chars()
        .take_while(|c| c.is_ascii_alphanumeric() || *c == '_')
        .collect();
    word.starts_with(|c: char| c.is_ascii_alphabetic())
        .then_some(word)
}

/// What a character lies inside of.
#[derive(Clone, Copy, PartialEq)]
enum Inside {
    SingleQuotes,
    DoubleQuotes,
    /// `$(…)` or a subshell.
    Commands,
    /// An array, arithmetic, `${…}` or `[[…]]`, up to this character.
    Data(char),
}

#[derive(Default)]
struct Reader {
    commands: Vec<ShellCommand>,
    nesting: Vec<Inside>,
    words: Vec<String>,
    word: String,
    is_conditional: bool,
}

impl Reader {
    fn read_line(&mut self, line: &str) {
        if self.words.is_empty() && self.word.is_empty() {
            self.is_conditional = line.starts_with([' ', '\t']);
        }
        let line = if self.nesting.is_empty() {
            without_case_pattern(line)
        } else {
            line
        };
        let mut characters = line.chars().peekable();
        while let Some(character) = characters.next() {
            let next = characters.peek().copied();
            match (self.nesting.last().copied(), character) {
                (Some(Inside::SingleQuotes), '\'') | (Some(Inside::DoubleQuotes), '"') => {
                    self.nesting.pop();
                }
                (Some(Inside::SingleQuotes), _) => self.word.push(character),
                (_, '\\') => self.word.extend(characters.next()),
                (_, '$') if next == Some('(') => {
                    characters.next();
                    if characters.peek() == Some(&'(') {
                        self.word.push('$');
                        self.nesting.push(Inside::Data(')'));
                    } else {
                        self.end_command();
                        self.nesting.push(Inside::Commands);
                    }
                }
                (Some(Inside::DoubleQuotes), _) => self.word.push(character),
                (_, '\'') => self.open_quotes(Inside::SingleQuotes),
                (_, '"') => self.open_quotes(Inside::DoubleQuotes),
                (Some(Inside::Data(end)), _) if character == end => {
                    self.nesting.pop();
                }
                (Some(Inside::Data(')')), '(') => self.nesting.push(Inside::Data(')')),
                (Some(Inside::Data(']')), '[') => self.nesting.push(Inside::Data(']')),
                (Some(Inside::Data(_)), _) => {}
                (_, '#') if self.word.is_empty() => break,
                (_, '{') if self.word.ends_with('$') => self.nesting.push(Inside::Data('}')),
                (_, '[') if self.word.is_empty() && next == Some('[') => {
                    self.word.push('[');
                    self.nesting.push(Inside::Data(']'));
                }
                (_, '(') if !self.word.is_empty() || next == Some('(') => {
                    self.word.push('(');
                    self.nesting.push(Inside::Data(')'));
                }
                (_, '(') => {
                    self.end_command();
                    self.nesting.push(Inside::Commands);
                }
                (_, ')') => {
                    self.end_command();
                    self.nesting.pop();
                    // What follows is the rest of the outer command, and no new one.
                    self.words.push("$".to_owned());
                }
                (_, '&') if self.word.ends_with(['>', '<']) || next == Some('>') => {
                    self.word.push(character)
                }
                (_, '&' | '|') if next == Some(character) => {
                    characters.next();
                    self.is_conditional |= character == '|';
                    self.end_command();
                    self.is_conditional = true;
                }
                (_, ';' | '|' | '&') => self.end_command(),
                (_, ' ' | '\t') => self.end_word(),
                _ => self.word.push(character),
            }
        }
        if matches!(self.nesting.last(), None | Some(Inside::Commands)) {
            self.end_command();
        }
    }

    fn open_quotes(&mut self, quotes: Inside) {
        // A quoted first word is far more often data than a program's name.
        if self.words.is_empty() && self.word.is_empty() {
            self.word.push('"');
        }
        self.nesting.push(quotes);
    }

    fn end_word(&mut self) {
        let word = std::mem::take(&mut self.word);
        // On one line with its `case`, a pattern would pass for a command.
        self.is_conditional |= self.words.is_empty() && word == "case";
        let is_before_name =
            self.words.is_empty() && (PREFIXES.contains(&word.as_str()) || word.contains('='));
        if is_before_name {
            self.is_conditional |= ["then", "else", "do"].contains(&word.as_str());
        } else if !word.is_empty() {
            self.words.push(word);
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        let words = std::mem::take(&mut self.words);
        if !words.is_empty() {
            self.commands.push(ShellCommand {
                words,
                is_conditional: self.is_conditional,
            });
        }
    }
}

/// A line of a `case`, without the `start|stop)` that it begins with.
fn without_case_pattern(line: &str) -> &str {
    match line.split_once(')') {
        Some((pattern, rest))
            if !pattern.contains(['(', '#'])
                && !pattern.replace(" | ", "|").trim().contains(' ') =>
        {
            rest
        }
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(script: &str, expected: &str) {
        let mut uses = Uses::default();
        scan_script(script, &mut uses);
        let found = uses.0.iter().map(|(tool, strength)| {
            let Tool::Program(name) = tool else {
                panic!("{tool} is no program")
            };
            format!(
                "{name}{}",
                if *strength == Strength::Optional {
                    "?"
                } else {
                    ""
                }
            )
        });
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected, "{script}");
    }

    #[test]
    fn programs_are_found_wherever_a_command_begins() {
        check("name=\"$(cat | jq -r '.a | .b')\" # awk", "cat jq");
        check(
            "A=1 pandoc in.md \\\n  out.pdf 2>&1 | tee log",
            "pandoc tee",
        );
        check("if [[ $a =~ (x|y) ]]; then\n  soffice\nfi", "soffice?");
        check("command -v gh >/dev/null || exit 0\ngh pr list", "gh?");
        check(
            "if ! command -v gh; then\n  echo Install it\n  exit 1\nfi\ngh pr list",
            "gh",
        );
        check("[ -f .swiftlint.yml ] || exit 0\nswiftlint", "swiftlint?");
        check("magick a b || sox a b", "magick? sox?");
    }

    #[test]
    fn data_is_not_taken_for_a_program() {
        check(
            "cat <<'END'\nhello there\nEND\nlist=(one\ntwo)\n(( count++ ))",
            "cat",
        );
        check("case $1 in all | only-new) ;; esac", "");
        check("greet() { echo \"two\nlines\"; }\ngreet", "");
        check(
            "case $1 in\n  start|stop) jq . ;;\nesac\necho $(date) later",
            "date jq?",
        );
    }
}
