//! The commands that try an arm's tools, hooks and servers in its sandbox, and what their output means.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use skilltrial_domain::{
    Probe, ProbeOutput, SKILLS_FOLDER_VARIABLE, Skill,
    json::items,
    line_on_missing_tool,
    text::{clip, one_line},
    why_hook_cannot_run,
};
use skilltrial_formats::{Hook, Server, Tool, with_variables};

/// Each of these three reads names, one on a line, and prints those that it does not find.
const FIND_PROGRAMS: &str =
    r#"while read -r name; do command -v "$name" >/dev/null || echo "$name"; done"#;

const FIND_PYTHON: &str = r#"exec python3 -c '
import importlib.util, shutil, sys
for line in sys.stdin:
    kind, name = line.split()
    try:
        if kind == "package":
            import importlib.metadata
            shutil.which(name) or importlib.metadata.distribution(name)
        elif name not in sys.modules and name not in getattr(sys, "stdlib_module_names", ()):
            importlib.util.find_spec(name).name
    except Exception:
        print(kind, name)
'"#;

const FIND_NODE: &str = r#"exec node -e '
const fs = require("fs"), path = require("path");
const prefix = path.resolve(fs.realpathSync(process.execPath), "../..");
const folders = [...require.resolve.paths("any"), path.join(prefix, "lib/node_modules")];
for (const name of fs.readFileSync(0, "utf8").split("\n").filter(Boolean)) {
    const isBuiltIn = require("module").builtinModules.includes(name);
    if (!isBuiltIn && !folders.some((folder) => fs.existsSync(path.join(folder, name)))) console.log(name);
}
'"#;

/// The id of the request for a server's tools.
const TOOLS_REQUEST: &str = "skilltrial-tools";

/// The code of that error in JSON-RPC.
const UNKNOWN_METHOD: i64 = -32601;

/// One of those three probes. They run in this order.
#[derive(Clone, Copy)]
enum Finder {
    Programs,
    Python,
    Node,
}

impl Finder {
    const ALL: [Self; 3] = [Self::Programs, Self::Python, Self::Node];

    fn script(self) -> &'static str {
        match self {
            Self::Programs => FIND_PROGRAMS,
            Self::Python => FIND_PYTHON,
            Self::Node => FIND_NODE,
        }
    }

    fn interpreter(self) -> &'static str {
        match self {
            Self::Programs => "sh",
            Self::Python => "python3",
            Self::Node => "node",
        }
    }
}

/// Which probe looks for a tool, and by what line.
fn line_for(tool: &Tool) -> (Finder, String) {
    match tool {
        Tool::Program(name) => (Finder::Programs, name.clone()),
        Tool::PythonModule(name) => (Finder::Python, format!("module {name}")),
        Tool::PythonPackage(name) => (Finder::Python, format!("package {name}")),
        Tool::NodePackage(name) => (Finder::Node, name.clone()),
    }
}

/// The probes that look for those tools. There are three, or with no tools none.
pub(super) fn for_tools(tools: &BTreeSet<Tool>) -> Vec<Probe> {
    if tools.is_empty() {
        return Vec::new();
    }
    let mut probes = Finder::ALL.map(|finder| Probe {
        script: finder.script().to_owned(),
        ..Probe::default()
    });
    for (finder, line) in tools.iter().map(line_for) {
        probes[finder as usize].input.push_str(&format!("{line}\n"));
    }
    for unneeded in probes.iter_mut().filter(|probe| probe.input.is_empty()) {
        "true".clone_into(&mut unneeded.script);
    }
    probes.into()
}

/// What is missing for `tool`, by the outputs of [`for_tools`]: itself, or the interpreter that it is for.
pub(super) fn missing(tool: &Tool, outputs: &[ProbeOutput]) -> Option<Tool> {
    let (finder, line) = line_for(tool);
    let output = outputs.get(finder as usize)?;
    if output.exit_code == Some(127) {
        return Some(Tool::Program(finder.interpreter().to_owned()));
    }
    output
        .stdout
        .lines()
        .any(|missing| missing == line)
        .then(|| tool.clone())
}

/// The variables that Claude Code gives a plugin's hooks and servers.
fn plugin_variables(skill: &Skill) -> String {
    let id = shlex::try_quote(&skill.id).unwrap_or_default();
    format!(
        "export CLAUDE_PLUGIN_ROOT=\"${SKILLS_FOLDER_VARIABLE}\"/{id} CLAUDE_PROJECT_DIR=\"$PWD\" \
         CLAUDE_PLUGIN_DATA=\"$HOME/.plugin-data\" CLAUDE_ENV_FILE=\"$HOME/.plugin-data/env\"\n\
         export PATH=\"$PATH:$CLAUDE_PLUGIN_ROOT/bin\"\n\
         mkdir -p \"$CLAUDE_PLUGIN_DATA\"\n"
    )
}

/// Runs a hook as the agent would. Many events, such as `PreCompact`, can't be brought about in a rehearsal.
pub(super) fn for_hook(skill: &Skill, hook: &Hook) -> Probe {
    // Claude Code fills this variable in before a shell sees the command, so even in single quotes.
    const RUN: &str =
        r#"exec bash -c 'exec bash -c "${1//"\${CLAUDE_PLUGIN_ROOT}"/$CLAUDE_PLUGIN_ROOT}"' hook"#;
    let tool = hook
        .matcher
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .find(|word| !word.is_empty());
    let input = json!({
        "session_id": "rehearsal",
        "transcript_path": "/dev/null",
        "cwd": ".",
        "hook_event_name": hook.event,
        "source": "startup",
        "prompt": "This is a rehearsal.",
        "stop_hook_active": false,
        "tool_name": tool.unwrap_or("Bash"),
        "tool_input": {"command": "true", "file_path": "rehearsal.txt", "content": ""},
        "tool_response": {},
    });
    let command = shlex::try_quote(&hook.command).unwrap_or_default();
    Probe {
        script: format!("{}{RUN} {command}", plugin_variables(skill)),
        input: format!("{input}\n"),
        until: None,
    }
}

/// Why the hook can't run, if it can't.
pub(super) fn hook_failure(output: &ProbeOutput) -> Option<String> {
    let cause = why_hook_cannot_run(output.exit_code.unwrap_or(0).into(), &output.stderr)?;
    Some(one_line(clip(cause, 300)))
}

/// Starts a server that speaks on its standard streams, and asks for its tools.
pub(super) fn for_server(skill: &Skill, server: &Server) -> Probe {
    let variables = server
        .env
        .iter()
        .map(|(name, value)| with_variables(&format!("{name}={value}")));
    let words: Vec<_> = variables
        .chain(server.argv.iter().map(|word| with_variables(word)))
        .collect();
    let greeting = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "skilltrial", "version": env!("CARGO_PKG_VERSION")},
    });
    let messages = [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": greeting}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": TOOLS_REQUEST, "method": "tools/list", "params": {}}),
    ];
    Probe {
        script: format!("{}exec env {}", plugin_variables(skill), words.join(" ")),
        input: messages
            .iter()
            .map(|message| format!("{message}\n"))
            .collect(),
        until: Some(TOOLS_REQUEST.to_owned()),
    }
}

/// The names of the server's tools, or why it gave none.
pub(super) fn server_tools(output: &ProbeOutput) -> Result<Vec<String>, String> {
    if !output.stdout.is_empty() {
        let answer: Value = serde_json::from_str(&output.stdout).unwrap_or_default();
        // A server that has only prompts or resources does not know the method, and is sound.
        if let Some(error) = answer
            .get("error")
            .filter(|error| error["code"] != UNKNOWN_METHOD)
        {
            let said = one_line(clip(error["message"].as_str().unwrap_or_default(), 200));
            return Err(format!("cannot list its tools: {said}"));
        }
        let names = items(&answer["result"]["tools"]).filter_map(|tool| tool["name"].as_str());
        return Ok(names.map(str::to_owned).collect());
    }
    let ending = match output.exit_code {
        Some(code) => format!("does not start: it exits with {code}"),
        None => "does not start: it gives no answer in 30 seconds".to_owned(),
    };
    // Node.js follows an error with its stack and its own version.
    let error = output.stderr.lines().rfind(|line| line.contains("Error: "));
    let last_words = output.stderr.lines().rfind(|line| !line.trim().is_empty());
    match line_on_missing_tool(&output.stderr)
        .or(error)
        .or(last_words)
    {
        Some(line) => Err(format!(
            "{ending}, after saying \"{}\"",
            one_line(clip(line, 200))
        )),
        None => Err(ending),
    }
}
