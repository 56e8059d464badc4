//! Tells from a command's output that a tool is missing, or that a hook cannot run.

/// The line of a command's output which says that a program or a library is not installed.
pub fn line_on_missing_tool(output: &str) -> Option<&str> {
    const SIGNS: [&str; 4] = [
        "command not found",
        "No module named",
        "Cannot find package",
        "bad interpreter",
    ];
    output.lines().map(str::trim).find(|line| {
        SIGNS.iter().any(|sign| line.contains(sign))
            || is_from_shell(line)
            || is_from_node(line)
            || is_from_npm(line)
    })
}

/// As in `sh: 1: jq: not found`, and `env: 'bun': No such file or directory`.
fn is_from_shell(line: &str) -> bool {
    let has_line_number = line.split(": ").any(|field| field.parse::<u32>().is_ok());
    (line.ends_with(": not found") && has_line_number)
        || (line.contains("env: ") && line.ends_with("No such file or directory"))
}

/// Node uses the same words for a mistyped path.
fn is_from_node(line: &str) -> bool {
    let name = line.strip_prefix("Error: Cannot find module '");
    name.is_some_and(|name| !name.starts_with(['/', '.']))
}

/// `npx` fetches a package that is not installed, which takes a network.
fn is_from_npm(line: &str) -> bool {
    let codes = ["EAI_AGAIN", "ENOTFOUND", "ENETUNREACH"];
    line.starts_with("npm error") && codes.iter().any(|code| line.contains(code))
}

/// Programs that only alert a person, and so change nothing that a trial measures.
pub const NOTIFIERS: [&str; 7] = [
    "afplay",
    "aplay",
    "notify-send",
    "osascript",
    "paplay",
    "say",
    "terminal-notifier",
];

/// Why a hook that ended so could not do its work, whatever its input was.
///
/// Many hooks go on after a missing program, and exit with 0.
pub fn why_hook_cannot_run(exit_code: u64, errors: &str) -> Option<&str> {
    const CRASHES: [&str; 4] = [
        "Error: Cannot find module",
        "IndentationError",
        "ReferenceError",
        "SyntaxError: invalid syntax",
    ];

    let mut lines = errors
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty() && !is_of_notifier(line));

    match exit_code {
        126 | 127 if errors.trim().is_empty() => Some("its command cannot be executed"),
        126 | 127 => lines.next_back(),
        0 => lines.find_map(line_on_missing_tool),
        // With 2 a hook blocks an action, and may quote the errors of the agent's own code.
        2 => lines.find(|line| is_from_interpreter(line)),
        _ => lines.find(|line| {
            line_on_missing_tool(line).is_some()
                || is_from_interpreter(line)
                || lacks_own_file(line)
                || CRASHES.iter().any(|sign| line.starts_with(sign))
        }),
    }
}

fn is_of_notifier(line: &str) -> bool {
    NOTIFIERS
        .iter()
        .any(|name| line.contains(&format!(" {name}: ")))
}

fn is_from_interpreter(line: &str) -> bool {
    const SIGNS: [&str; 6] = [
        ": can't open file ",
        ": 0: cannot open ",
        ": command not found",
        ": invalid option",
        ": syntax error",
        ": Syntax error",
    ];
    SIGNS.iter().any(|sign| line.contains(sign))
}

/// Plugins and skills are installed in a folder called `skills`.
fn lacks_own_file(line: &str) -> bool {
    line.contains("/skills/") && line.contains("No such file")
}

/// The error with which a hook's Python or JavaScript stopped, if it printed a stack trace.
pub fn uncaught_error(errors: &str) -> Option<&str> {
    let trace_signs = [
        "Traceback (most recent call last)",
        "\n    at ",
        "  File \"",
    ];
    if !trace_signs.iter().any(|sign| errors.contains(sign)) {
        return None;
    }
    errors.lines().find(|line| {
        line.split(':')
            .next()
            .is_some_and(|kind| kind.ends_with("Error") && !kind.contains(' '))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cannot_run(exit_code: u64, errors: &str) -> bool {
        why_hook_cannot_run(exit_code, errors).is_some()
    }

    #[test]
    fn a_hook_that_blocks_on_purpose_is_not_broken() {
        assert!(cannot_run(0, "guard.sh: line 2: jq: command not found"));
        assert!(cannot_run(
            2,
            "python3: can't open file '/skills/p/guard.py': [Errno 2]"
        ));
        assert!(cannot_run(
            1,
            "Error: Cannot find module '/skills/p/guard.js'"
        ));
        assert!(cannot_run(126, ""));
        assert!(cannot_run(
            2,
            "start.sh: line 2: set: pipefail\r: invalid option name"
        ));
        assert!(cannot_run(
            1,
            "cat: /skills/p/rules.md: No such file or directory"
        ));
        assert!(!cannot_run(
            127,
            "bash: line 1: notify-send: command not found"
        ));
        let trace = "Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'tool'";
        assert_eq!(
            (cannot_run(1, trace), uncaught_error(trace)),
            (false, Some("KeyError: 'tool'"))
        );
        assert!(!cannot_run(
            2,
            "Tests fail: ModuleNotFoundError: No module named 'shop'"
        ));
        assert!(!cannot_run(1, "There is no plan yet."));
    }

    #[test]
    fn a_missing_tool_is_told_from_other_things_that_are_not_found() {
        for line in [
            "guard.sh: line 2: jq: command not found",
            "/bin/sh: 1: jq: not found",
            "npm error code EAI_AGAIN",
            "ModuleNotFoundError: No module named 'openpyxl'",
            "/usr/bin/env: 'bun': No such file or directory",
        ] {
            assert_eq!(
                line_on_missing_tool(&format!("Before\n{line}\nAfter")),
                Some(line)
            );
        }
        assert_eq!(
            line_on_missing_tool("plan.md: not found\ncat: a: No such file or directory"),
            None
        );
    }
}
