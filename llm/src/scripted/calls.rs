//! Turns a reply's `run` and `tool` into calls to the tools that this request's agent has.

use serde_json::{Value, json};
use skilltrial_domain::{Protocol, Reply, SHELL_TOOL, json::items};

use crate::ModelRequest;

/// Each agent's shell tool, and the argument that takes the command.
const SHELLS: [(&str, &str); 9] = [
    (SHELL_TOOL, "command"),
    ("bash", "command"),
    ("run_shell_command", "command"),
    ("exec_command", "cmd"),
    ("shell", "command"),
    ("Shell", "command"),
    ("execute", "command"),
    ("execute_bash", "command"),
    ("terminal", "command"),
];

/// In Codex's code mode this tool takes JavaScript, which calls most of the others.
const CODE_TOOL: &str = "exec";

/// Codex's subagent tools, which for some models it leaves out of the request until they are used.
const SUBAGENT_TOOLS: [&str; 5] = [
    "spawn_agent",
    "wait_agent",
    "send_input",
    "resume_agent",
    "close_agent",
];

#[derive(Debug, PartialEq)]
pub(super) struct Call {
    pub namespace: Option<String>,
    pub name: String,
    /// A string is the free text of a custom tool.
    pub input: Value,
}

/// The tools in a request, each with its namespace.
struct Offered<'a>(Vec<(Option<&'a str>, &'a str)>);

impl<'a> Offered<'a> {
    fn add(&mut self, tools: &'a Value, namespace: Option<&'a str>) {
        for tool in items(tools) {
            let name = tool["name"].as_str().or(tool["function"]["name"].as_str());
            self.add(&tool["functionDeclarations"], None);
            if tool["type"] == "namespace" {
                self.add(&tool["tools"], name);
            } else if let Some(name) = name {
                self.0.push((namespace, name));
            }
        }
    }

    /// A tool in a namespace also answers to `NAMESPACE__NAME`.
    fn call(&self, wanted: &str, input: &Value) -> Option<Call> {
        let (namespace, name) = self.0.iter().find(|(namespace, name)| {
            *name == wanted || namespace.is_some_and(|prefix| format!("{prefix}__{name}") == wanted)
        })?;
        Some(call(*namespace, name, input))
    }
}

fn call(namespace: Option<&str>, name: &str, input: &Value) -> Call {
    Call {
        namespace: namespace.map(str::to_owned),
        name: name.to_owned(),
        input: input.clone(),
    }
}

pub(super) fn of(reply: &Reply, request: &ModelRequest) -> Vec<Call> {
    let mut offered = Offered(Vec::new());
    offered.add(&request.body["tools"], None);
    for item in items(&request.body["input"]) {
        offered.add(&item["tools"], None);
    }
    let mut calls = Vec::new();
    if let Some(command) = &reply.run {
        calls.push(shell(&offered, command));
    }
    if let Some(name) = &reply.tool {
        let input = reply.input.clone().unwrap_or(json!({}));
        calls.push(tool(&offered, name, &input, request.protocol()));
    }
    calls
}

fn shell(offered: &Offered, command: &str) -> Call {
    for (name, key) in SHELLS {
        if let Some(call) = offered.call(name, &json!({key: command})) {
            return call;
        }
    }
    let code = format!(
        "text((await tools.exec_command({})).output)",
        json!({"cmd": command})
    );
    offered
        .call(CODE_TOOL, &json!(code))
        .unwrap_or_else(|| call(None, SHELL_TOOL, &json!({"command": command})))
}

fn tool(offered: &Offered, name: &str, input: &Value, protocol: Protocol) -> Call {
    let mcp = name
        .strip_prefix("mcp__")
        .and_then(|rest| rest.split_once("__"));
    let mut names = vec![name.to_owned()];
    if let Some((server, tool)) = mcp {
        // As other agents name an MCP server's tools.
        names.push(format!("{server}__{tool}"));
        names.push(format!("{server}_{tool}"));
        names.push(format!("mcp_{server}_{tool}"));
    }
    if let Some(call) = names.iter().find_map(|name| offered.call(name, input)) {
        return call;
    }
    if protocol != Protocol::Responses {
        return call(None, name, input);
    }
    let code = json!(format!(
        "text(await tools.{}({input}))",
        name.replace('-', "_")
    ));
    offered.call(CODE_TOOL, &code).unwrap_or_else(|| match mcp {
        Some((server, tool)) => call(Some(&format!("mcp__{server}")), tool, input),
        None => call(
            SUBAGENT_TOOLS.contains(&name).then_some("multi_agent_v1"),
            name,
            input,
        ),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Route;

    fn check(path: &str, tools: &Value, reply: &Value, expected: Call) {
        let body = json!({"model": "m", "tools": tools}).to_string();
        let request = ModelRequest::parse(&Route::of(path).unwrap(), body.as_bytes()).unwrap();
        assert_eq!(
            of(&serde_json::from_value(reply.clone()).unwrap(), &request),
            [expected]
        );
    }

    fn code(code: &str) -> Call {
        call(Some("functions"), "exec", &json!(code))
    }

    #[test]
    fn one_script_drives_every_agents_tools() {
        let run = json!({"run": "ls"});
        let ls = json!({"command": "ls"});
        let find = json!({"tool": "mcp__shop__find", "input": {"id": 1}});
        let id = json!({"id": 1});
        let opencode = json!([{"function": {"name": "bash"}}, {"function": {"name": "shop_find"}}]);
        check(
            "/v1/chat/completions",
            &opencode,
            &run,
            call(None, "bash", &ls),
        );
        check(
            "/v1/chat/completions",
            &opencode,
            &find,
            call(None, "shop_find", &id),
        );
        let gemini = json!([{"functionDeclarations": [{"name": "run_shell_command"}]}]);
        check(
            "/v1beta/models/m:generateContent",
            &gemini,
            &run,
            call(None, "run_shell_command", &ls),
        );
        let path = "/v1/responses";
        let spawn = json!({"tool": "spawn_agent"});
        let direct = json!([{"name": "exec_command"}]);
        check(
            path,
            &direct,
            &run,
            call(None, "exec_command", &json!({"cmd": "ls"})),
        );
        check(path, &direct, &find, call(Some("mcp__shop"), "find", &id));
        check(
            path,
            &direct,
            &spawn,
            call(Some("multi_agent_v1"), "spawn_agent", &json!({})),
        );
        let code_mode = json!([
            {"type": "namespace", "name": "functions", "tools": [{"name": "exec"}]},
            {"type": "namespace", "name": "collaboration", "tools": [{"name": "spawn_agent"}]},
        ]);
        check(
            path,
            &code_mode,
            &run,
            code(r#"text((await tools.exec_command({"cmd":"ls"})).output)"#),
        );
        check(
            path,
            &code_mode,
            &find,
            code(r#"text(await tools.mcp__shop__find({"id":1}))"#),
        );
        check(
            path,
            &code_mode,
            &spawn,
            call(Some("collaboration"), "spawn_agent", &json!({})),
        );
    }
}
