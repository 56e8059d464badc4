//! The flags and variables of skillarena that have no meaning here, and why.

use clap::{Arg, ArgAction, ArgMatches, Command, parser::ValueSource};

const NOT_HERE: &str = "only a comparison and `skilltrial generate` write a calibrated suite";

/// A script that has these still runs. Each has whether it takes a value.
const IGNORED: [(&str, bool, &str); 5] = [
    (
        "no-isolate",
        false,
        "no agent gets your own settings; to test them, name them as a skill",
    ),
    ("keep", false, "only a run of trials keeps workspaces"),
    ("generate-count", true, NOT_HERE),
    ("no-calibrate", false, NOT_HERE),
    ("refresh-generated", false, NOT_HERE),
];

/// Adds the flags that it lacks, hidden, to a command that reads suites.
pub fn with_flags(command: Command) -> Command {
    let has = |name: &str| {
        command
            .get_arguments()
            .any(|arg| arg.get_long() == Some(name))
    };
    let lacking = IGNORED
        .into_iter()
        .filter(|(name, ..)| has("suite") && !has(name));
    let flags = Vec::from_iter(lacking.map(|(name, takes_value, _)| {
        let action = if takes_value {
            ArgAction::Set
        } else {
            ArgAction::SetTrue
        };
        Arg::new(id_of(name)).long(name).action(action).hide(true)
    }));
    command.args(flags)
}

/// A note for each one that is given.
pub fn notes(given: &ArgMatches) -> Vec<String> {
    let has = |name: &str| {
        given.ids().any(|id| id == name)
            && given.value_source(name) == Some(ValueSource::CommandLine)
    };
    let ignored = IGNORED.iter().filter(|(name, ..)| has(&id_of(name)));
    let mut notes: Vec<_> = ignored
        .map(|(name, _, why)| format!("--{name} is ignored: {why}"))
        .collect();
    let extra_plugins = "SKILLARENA_ALLOW_EXTRA_PLUGINS";
    if given.try_contains_id("agent").is_ok_and(|has_it| has_it)
        && std::env::var_os(extra_plugins).is_some_and(|value| value == "1")
    {
        notes.push(format!(
            "{extra_plugins} is ignored: none of your plugins can reach a sandbox"
        ));
    }
    notes
}

/// Tells a flag that is ignored from another command's real one.
fn id_of(name: &str) -> String {
    format!("ignored-{name}")
}
