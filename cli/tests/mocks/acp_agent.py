#!/usr/bin/env python3
"""A small agent that speaks ACP, with one shell tool. It asks its model in Chat Completions."""

import json
import os
import subprocess
import sys
import urllib.request
from pathlib import Path

TOOL = {"type": "function", "function": {"name": "shell", "parameters": {"type": "object"}}}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(name, **fields):
    send(
        method="session/update",
        params={"sessionId": "s", "update": {"sessionUpdate": name, **fields}},
    )


def ask_client(method, **params):
    # Its ids are its own, and may equal the client's.
    send(id=3, method=method, params={"sessionId": "s", **params})
    return json.loads(sys.stdin.readline())


def ask_model(messages):
    settings = json.loads((Path.home() / ".plover/settings.json").read_text())
    body = json.dumps({"model": sys.argv[1], "messages": messages, "tools": [TOOL]}).encode()
    headers = {"authorization": "Bearer " + os.environ["PLOVER_KEY"]}
    request = urllib.request.Request(settings["url"] + "/chat/completions", body, headers)
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]


def run_in_terminal(command, call_id):
    terminal = ask_client("terminal/create", command=command)["result"]
    update("tool_call_update", toolCallId=call_id, content=[{"type": "terminal", **terminal}])
    if command.startswith("sleep"):
        ask_client("terminal/kill", **terminal)
    exit_status = ask_client("terminal/wait_for_exit", **terminal)["result"]
    output = ask_client("terminal/output", **terminal)["result"]["output"]
    ask_client("terminal/release", **terminal)
    return f"{output}ended with {exit_status.get('signal') or exit_status['exitCode']}"


def run_command(command, call_id):
    if "HAS_TERMINAL" in os.environ and "by itself" not in command:
        return run_in_terminal(command, call_id)
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout


def run_tool(call):
    arguments = json.loads(call["function"]["arguments"])
    update("tool_call", toolCallId=call["id"], title="Running", kind="execute")
    options = [
        {"optionId": "no", "name": "No", "kind": "reject_once"},
        {"optionId": "yes", "name": "Yes", "kind": "allow_once"},
    ]
    described = {"toolCallId": call["id"], "rawInput": arguments}
    answer = ask_client("session/request_permission", toolCall=described, options=options)
    assert answer["result"]["outcome"]["optionId"] == "yes"
    assert ask_client("fs/read_text_file", path="/etc/hostname")["error"]["code"] == -32601
    if arguments["command"] == "crash":
        sys.exit("the plover fell over")
    output = run_command(arguments["command"], call["id"])
    update("tool_call_update", toolCallId=call["id"], status="completed", rawOutput=output)
    return {"role": "tool", "tool_call_id": call["id"], "content": output}


def take_turn(messages):
    while True:
        message = ask_model(messages)
        messages.append(message)
        for character in message.get("content") or "":
            update("agent_message_chunk", content={"type": "text", "text": character})
        if not message.get("tool_calls"):
            return
        messages.extend(run_tool(call) for call in message["tool_calls"])


def system_prompt(servers):
    files = [*Path.home().glob(".agents/skills/*/SKILL.md"), *Path().glob("AGENTS.md")]
    lines = [f"{file}: {file.read_text().partition(chr(10) + '---')[0]}" for file in files]
    return "\n".join([*lines, *(f"Server {server['name']}" for server in servers)])


def main():
    print("Starting up, and this line is not JSON.", flush=True)
    messages = []
    while line := sys.stdin.readline():
        request = json.loads(line)
        if request["method"] == "initialize":
            if request["params"]["clientCapabilities"]["terminal"]:
                os.environ["HAS_TERMINAL"] = "1"
            result = {"protocolVersion": 1, "agentInfo": {"name": "plover", "version": "1.2"}}
        elif request["method"] == "session/new":
            messages.append(
                {"role": "system", "content": system_prompt(request["params"]["mcpServers"])}
            )
            result = {"sessionId": "s"}
        else:
            messages.append({"role": "user", "content": request["params"]["prompt"][0]["text"]})
            take_turn(messages)
            result = {"stopReason": "end_turn"}
        send(id=request["id"], result=result)


main()
