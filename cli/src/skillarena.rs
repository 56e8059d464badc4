//! The flags and variables of skillarena that have no meaning here, and why.

use clap::{Arg, ArgAction, ArgMatches, Command, parser::ValueSource};

use crate::defaults::flag;

const NOT_HERE: &str = "only a comparison and `skilltrial generate` write a calibrated suite";

const EXTRA_PLUGINS: &str = "SKILLARENA_ALLOW_EXTRA_PLUGINS";

/// A flag that is accepted, so that a script that has it still runs.
struct IgnoredFlag {
    name: &'static str,
    action: ArgAction,
    why: &'static str,
}

const IGNORED: [IgnoredFlag; 5] = [
    IgnoredFlag {
        name: "no-isolate",
        action: ArgAction::SetTrue,
        why: "no agent gets your own settings; to test them, name them as a skill",
    },
    IgnoredFlag {
        name: "keep",
        action: ArgAction::SetTrue,
        why: "only a run of trials keeps workspaces",
    },
    IgnoredFlag {
        name: "generate-count",
        action: ArgAction::Set,
        why: NOT_HERE,
    },
    IgnoredFlag {
        name: "no-calibrate",
        action: ArgAction::SetTrue,
        why: NOT_HERE,
    },
    IgnoredFlag {
        name: "refresh-generated",
        action: ArgAction::SetTrue,
        why: NOT_HERE,
    },
];

/// Adds the flags that it lacks, hidden, to a command that reads suites.
pub fn with_flags(mut command: Command) -> Command {
    if flag(&command, "suite").is_none() {
        return command;
    }
    for IgnoredFlag { name, action, .. } in IGNORED {
        if flag(&command, name).is_none() {
            command = command.arg(Arg::new(id_of(name)).long(name).action(action).hide(true));
        }
    }
    command
}

/// A note for each one that is given.
pub fn notes(given: &ArgMatches) -> Vec<String> {
    let mut notes = Vec::new();
    for IgnoredFlag { name, why, .. } in IGNORED {
        if is_typed(given, &id_of(name)) {
            notes.push(format!("--{name} is ignored: {why}"));
        }
    }
    let has_agent = given.try_contains_id("agent").unwrap_or(false);
    if has_agent && std::env::var_os(EXTRA_PLUGINS).is_some_and(|value| value == "1") {
        notes.push(format!(
            "{EXTRA_PLUGINS} is ignored: none of your plugins can reach a sandbox"
        ));
    }
    notes
}

fn is_typed(given: &ArgMatches, id: &str) -> bool {
    given.ids().any(|known| known == id) && given.value_source(id) == Some(ValueSource::CommandLine)
}

/// Tells a flag that is ignored from another command's real one.
fn id_of(name: &str) -> String {
    format!("ignored-{name}")
}
