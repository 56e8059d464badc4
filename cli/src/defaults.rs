//! Turns `skilltrial.toml` into the flags that the command line lacks.

use std::{error::Error, ffi::OsString, path::Path};

use clap::{
    Arg, ArgAction, ArgMatches, Command,
    error::{ContextKind, ErrorKind},
    parser::ValueSource,
};
use skilltrial_client::internal::{PROJECT_FILE, PROJECT_FLAGS, Setting, read_project_file};
use skilltrial_domain::Problem;

const SWITCH: &str = "no-defaults";

/// Flags that mean something else to one command, such as a change to what a run has stored.
const NOT_FOR: [(&str, &str); 10] = [
    ("report", "baseline"),
    ("comment", "baseline"),
    ("resume", "max-run-usd"),
    ("resume", "sandbox"),
    ("resume", "trials"),
    ("ablate", "until-decided"),
    ("sharpen", "until-decided"),
    ("regrade", "setup"),
    ("regrade", "tasks-dir"),
    ("worker", "image"),
];

/// Each address, and the flags that decide which key is sent to it.
pub const CHOOSE_KEY: [(&str, &[&str]); 2] = [
    ("base-url", &["provider", "agent", "agent-file"]),
    ("judge-base-url", &["judge"]),
];

/// Adds `--no-defaults` to a command that the file can affect.
pub fn with_switch(command: Command) -> Command {
    if PROJECT_FLAGS
        .iter()
        .all(|name| flag(&command, name).is_none())
    {
        return command;
    }
    let switch = Arg::new(SWITCH)
        .long(SWITCH)
        .action(ArgAction::SetTrue)
        .help_heading(None);
    command.arg(switch.help(format!("Do not read {PROJECT_FILE}")))
}

/// What the file adds to a command line.
#[derive(Default)]
pub struct Defaults {
    pub flags: Vec<String>,
    /// The lines that they come from.
    pub settings: Vec<Setting>,
}

/// The flags to add to `words`, or `None` if no file is read.
pub fn flags_for(grammar: &Command, words: &[OsString]) -> Result<Option<Defaults>, Problem> {
    // A required flag may be in the file. Any other error comes again in the real parse.
    let Ok(matches) = grammar
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(words)
    else {
        return Ok(None);
    };
    let Some((name, given)) = matches.subcommand() else {
        return Ok(None);
    };
    let Some(command) = grammar.find_subcommand(name) else {
        return Ok(None);
    };
    let line = CommandLine { command, given };
    if flag(command, SWITCH).is_none() || line.has_flag(SWITCH) {
        return Ok(None);
    }
    let run = grammar
        .find_subcommand("run")
        .expect("it is the default command");
    let run_flags: Vec<_> = run.get_arguments().filter_map(Arg::get_long).collect();
    let Some(settings) = read_project_file(&run_flags)? else {
        return Ok(None);
    };
    check(run, &settings)?;
    if name == "doctor" {
        for setting in &settings {
            check_paths(setting)?;
        }
    }

    let mut defaults = Defaults::default();
    for setting in line.without_unused_repository(settings) {
        if NOT_FOR.contains(&(name, setting.flag.as_str())) {
            continue;
        }
        let Some(arg) = arg_for(command, &setting) else {
            continue;
        };
        if line.overrides(&setting, arg) {
            continue;
        }
        line.check_choice_of_key(&setting)?;
        defaults.flags.extend(as_words(&setting, arg)?);
        defaults.settings.push(setting);
    }
    Ok(Some(defaults))
}

/// A flag that a command was given. The skills count as the flag `skills`.
pub struct GivenFlag {
    pub name: String,
    /// A switch has none.
    pub values: Vec<String>,
    pub is_from_file: bool,
}

impl GivenFlag {
    /// As it would be typed.
    pub fn words(&self) -> Vec<String> {
        let name = &self.name;
        if self.values.is_empty() {
            return vec![format!("--{name}")];
        }
        let mut words = Vec::new();
        for value in &self.values {
            match name.as_str() {
                "skills" => words.push(value.clone()),
                _ if value.starts_with('-') => words.push(format!("--{name}={value}")),
                _ => words.extend([format!("--{name}"), value.clone()]),
            }
        }
        words
    }
}

/// The flags in `given`, of which those in `settings` came from the file.
pub fn given_flags(command: &Command, given: &ArgMatches, settings: &[Setting]) -> Vec<GivenFlag> {
    let line = CommandLine { command, given };
    let mut flags = Vec::new();
    for arg in command.get_arguments().filter(|arg| line.has(arg)) {
        let id = arg.get_id().as_str();
        let name = arg.get_long().unwrap_or(id);
        let mut values = Vec::new();
        if arg.get_action().takes_values() {
            let raw = given.get_raw(id).into_iter().flatten();
            values.extend(raw.map(|value| value.to_string_lossy().into_owned()));
        }
        flags.push(GivenFlag {
            name: name.to_owned(),
            values,
            is_from_file: settings.iter().any(|setting| setting.flag == name),
        });
    }
    flags
}

/// A command, and what the user typed for it.
struct CommandLine<'a> {
    command: &'a Command,
    given: &'a ArgMatches,
}

impl CommandLine<'_> {
    fn has(&self, arg: &Arg) -> bool {
        self.given.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine)
    }

    fn has_flag(&self, name: &str) -> bool {
        flag(self.command, name).is_some_and(|arg| self.has(arg))
    }

    /// A repository is one source of tasks, and gives way to any other. With it goes the choice of
    /// no generator, which suits no other source.
    fn without_unused_repository(&self, mut settings: Vec<Setting>) -> Vec<Setting> {
        let others = ["tasks-dir", "suite", "tasks", "tags"];
        let is_unused = flag(self.command, "from-repo").is_none()
            || others.iter().any(|name| self.has_flag(name));
        if is_unused && settings.iter().any(|setting| setting.flag == "from-repo") {
            settings.retain(|setting| match setting.flag.as_str() {
                "from-repo" => false,
                "generator-model" => setting.values != ["none"],
                _ => true,
            });
        }
        settings
    }

    /// Whether it has the setting's own `arg`, or one that conflicts with that.
    fn overrides(&self, setting: &Setting, arg: &Arg) -> bool {
        let mut typed = self.command.get_arguments().filter(|other| self.has(other));
        typed.any(|other| {
            other == arg
                || (other.get_id() == "skills" && setting.flag == "skills")
                || self.command.get_arg_conflicts_with(arg).contains(&other)
                || self.command.get_arg_conflicts_with(other).contains(&arg)
        })
    }

    /// The file must not decide which key is sent to an address that the user typed.
    fn check_choice_of_key(&self, setting: &Setting) -> Result<(), Problem> {
        // OpenCode takes its provider from a model's prefix.
        let names_provider = setting.flag == "model"
            && setting.values.iter().any(|model| model.contains('/'))
            && !self.has_flag("provider");
        let chooser = if names_provider {
            "provider"
        } else {
            &setting.flag
        };
        for (address, choosers) in CHOOSE_KEY {
            if choosers.contains(&chooser) && self.has_flag(address) {
                let cause = format!("would choose the key for --{address}");
                let remedy = format!("give --{} on the command line too", setting.flag);
                return Err(setting.problem(cause, remedy));
            }
        }
        Ok(())
    }
}

/// A flag, or else a positional argument, since `rehearse` has its skills only as those.
fn arg_for<'a>(command: &'a Command, setting: &Setting) -> Option<&'a Arg> {
    flag(command, &setting.flag).or_else(|| {
        command
            .get_positionals()
            .find(|arg| *arg.get_id() == *setting.flag)
    })
}

/// Tries the settings on `run`, which has every flag, so that an error can name its line.
fn check(run: &Command, settings: &[Setting]) -> Result<(), Problem> {
    let mut words = vec!["run".to_owned()];
    for setting in settings {
        let arg = flag(run, &setting.flag).expect("`run` has every flag that a project can set");
        words.extend(as_words(setting, arg)?);
        let Err(error) = run.clone().try_get_matches_from(&words) else {
            continue;
        };
        if error.kind() == ErrorKind::ArgumentConflict {
            let other = context(&error, ContextKind::InvalidArg).unwrap_or_default();
            let other = other
                .trim_start_matches('-')
                .split(' ')
                .next()
                .unwrap_or_default();
            return Err(setting.problem(format!("conflicts with `{other}`"), "keep one of them"));
        }
        let choices =
            context(&error, ContextKind::ValidValue).map(|values| format!("choose from {values}"));
        let why = error.source().map(ToString::to_string).or(choices);
        let cause = format!(
            "has a wrong value: {}",
            why.as_deref().unwrap_or("it cannot be read")
        );
        return Err(setting.problem(cause, "`skilltrial run --help` says what it takes"));
    }
    Ok(())
}

fn context(error: &clap::Error, kind: ContextKind) -> Option<String> {
    error
        .get(kind)
        .map(ToString::to_string)
        .filter(|text| !text.is_empty())
}

/// Refuses the plain paths that a run would not find. Other commands may yet make them.
fn check_paths(setting: &Setting) -> Result<(), Problem> {
    for value in &setting.values {
        let is_path = match setting.flag.as_str() {
            "skills" => value.starts_with("./") && !value.contains(['+', ',', ':']),
            flag => flag == "tasks-dir",
        };
        if is_path && !Path::new(value).exists() {
            let cause = format!("names `{value}`, which does not exist");
            return Err(setting.problem(cause, "correct it, or take the line out"));
        }
    }
    Ok(())
}

fn as_words(setting: &Setting, arg: &Arg) -> Result<Vec<String>, Problem> {
    let name = &setting.flag;
    match (arg.get_action(), &setting.values[..]) {
        (_, values) if arg.is_positional() => Ok(values
            .iter()
            .flat_map(|value| value.split(','))
            .map(|value| value.trim().to_owned())
            .collect()),
        (ArgAction::SetTrue, [value]) if value == "true" => Ok(vec![format!("--{name}")]),
        (ArgAction::SetTrue, [value]) if value == "false" => Ok(Vec::new()),
        (ArgAction::SetTrue, _) => Err(setting.problem("is a switch", "write true or false")),
        (ArgAction::Append, values) | (_, values @ [_]) => Ok(values
            .iter()
            .map(|value| format!("--{name}={value}"))
            .collect()),
        _ => Err(setting.problem("takes one value", "write it without brackets")),
    }
}

/// The command's flag with that long name.
pub fn flag<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    command
        .get_arguments()
        .find(|arg| arg.get_long() == Some(name))
}
