"""Runs a composite action's own action.yml as GitHub's runner would.

Usage: runner.py ACTION JOB STORE [INPUT=VALUE...]

It writes `log`, `summary.md` and `job.json` into the new folder JOB, and keeps artifacts and
caches in STORE. SIGINT cancels the job. It knows only the syntax and the outside actions that
our action uses, and raises an error at any other.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any

import yaml

Step = dict[str, Any]
Strings = dict[str, str]

# What the runner sends to a cancelled step's first process, and the seconds that it then waits.
CANCELLATION = [(signal.SIGINT, 7.5), (signal.SIGTERM, 2.5), (signal.SIGKILL, 0.0)]
COMMAND = re.compile(r"^\s*::([\w-]+)(?: [^:]*)?::(.*)|^.*?##\[([\w-]+)[^\]]*\](.*)")


class Job:
    def __init__(self, action: Path, folder: Path, store: Path, given: Strings) -> None:
        self.action, self.folder, self.store = action, folder, store
        self.manifest = yaml.safe_load((action / "action.yml").read_text())
        self.values: Strings = {
            "github.token": "token-of-the-job",
            "github.action_repository": os.environ.get("GITHUB_ACTION_REPOSITORY", ""),
            "github.action_ref": os.environ.get("GITHUB_ACTION_REF", ""),
        }
        for name, declared in self.manifest["inputs"].items():
            default = self.expand(declared.get("default", ""))
            self.values[f"inputs.{name}"] = given.pop(name, default)
        if given:
            raise ValueError(f"the action has no inputs {list(given)}")
        self.status = "success"
        self.commands: list[str] = []
        self.cancellable: subprocess.Popen[str] | None = None

    def evaluate(self, expression: str) -> str:
        """Strings stand for every type: the empty one is false."""
        if "||" in expression:
            return next(filter(None, map(self.evaluate, expression.split("||"))), "")
        if "&&" in expression:
            return "true" * all(map(self.evaluate, expression.split("&&")))
        match re.split("([=!]=)", expression.strip()):
            case [left, operator, right]:
                is_same = self.evaluate(left).lower() == self.evaluate(right).lower()
                return "true" * (is_same == (operator == "=="))
            case ["always()"]:
                return "true"
            case [word] if re.fullmatch("'[^']*'", word):
                return word[1:-1]
            case [word] if re.fullmatch(r"steps\.[\w.-]+", word):
                return self.values.get(word, "")
        return self.values[expression.strip()]

    def expand(self, text: object) -> str:
        return re.sub(r"\$\{\{(.*?)\}\}", lambda it: self.evaluate(it[1]), str(text))

    def cancel(self, *_: object) -> None:
        self.status = "cancelled"
        if self.cancellable:
            threading.Thread(target=end, args=[self.cancellable]).start()

    def run(self) -> None:
        for step in self.manifest["runs"]["steps"]:
            condition = step.get("if", "'true'")
            is_due = self.status == "success" or "always()" in condition
            outcome, outputs = "skipped", {}
            if is_due and self.evaluate(condition):
                is_done, outputs = self.use(step) if "uses" in step else self.shell(step)
                outcome = "success" if is_done else "failure"
            if outcome == "failure" and self.status == "success":
                self.status = "success" if step.get("continue-on-error") else "failure"
            prefix = f"steps.{step.get('id')}"
            self.values[f"{prefix}.outcome"] = outcome
            self.values |= {f"{prefix}.outputs.{name}": it for name, it in outputs.items()}

    def shell(self, step: Step) -> tuple[bool, Strings]:
        output, summary = self.folder / "step-output", self.folder / "step-summary"
        output.write_text("")
        summary.write_text("")
        variables = {name: self.expand(value) for name, value in step.get("env", {}).items()}
        variables |= {
            "GITHUB_ACTION_PATH": str(self.action),
            "GITHUB_OUTPUT": str(output),
            "GITHUB_STEP_SUMMARY": str(summary),
            "RUNNER_TEMP": str(self.folder / "temp"),
        }
        process = subprocess.Popen(
            [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self.cancellable = None if "always()" in step.get("if", "") else process
        log = process.communicate()[0]
        self.obey(log)
        append(self.folder / "log", f"--- {step['name']}\n{log}")
        if summary.stat().st_size <= 1 << 20:
            append(self.folder / "summary.md", summary.read_text())
        lines = output.read_text().split("\n")[:-1]
        return process.returncode == 0, dict(line.split("=", 1) for line in lines)

    def obey(self, log: str) -> None:
        resume_word = None
        for found in filter(None, map(COMMAND.match, log.split("\n"))):
            name, data = found.group(1, 2) if found[1] else found.group(3, 4)
            if resume_word:
                resume_word = None if name == resume_word else resume_word
            elif name == "stop-commands":
                resume_word = data
            else:
                self.commands.append(f"{name}: {data}")

    def use(self, step: Step) -> tuple[bool, Strings]:
        given = {name: self.expand(value) for name, value in step["with"].items()}
        path = Path(given["path"])
        match step["uses"].partition("@")[0]:
            case "actions/upload-artifact":
                return upload(path, self.store / "artifacts" / given["name"])
            case "actions/cache/save":
                shutil.copytree(path, self.store / "caches" / given["key"])
                return True, {}
            case "actions/cache/restore":
                if not (cached := self.store / "caches" / given["key"]).exists():
                    return True, {}
                shutil.copytree(cached, path)
                return True, {"cache-hit": "true"}
        raise ValueError(f"unknown action {step['uses']}")

    def record(self) -> None:
        outputs = {name: self.expand(it["value"]) for name, it in self.manifest["outputs"].items()}
        record = {"status": self.status, "commands": self.commands, "outputs": outputs}
        (self.folder / "job.json").write_text(json.dumps(record, indent=2))


def upload(path: Path, artifact: Path) -> tuple[bool, Strings]:
    if artifact.exists() or any(re.search(r'["*:<>?|\r\n]', it.name) for it in path.rglob("*")):
        return False, {}
    artifact.mkdir(parents=True)
    if path.is_dir():
        shutil.copytree(path, artifact, dirs_exist_ok=True)
    else:
        shutil.copy(path, artifact)
    url = f"https://github.example/artifacts/{artifact.name}"
    return True, {"artifact-url": url, "artifact-id": str(artifact.stat().st_ino)}


def end(process: subprocess.Popen[str]) -> None:
    for number, seconds in CANCELLATION:
        process.send_signal(number)
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            continue
        return


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def main() -> None:
    action, folder, store = (Path(it).resolve() for it in sys.argv[1:4])
    (folder / "temp").mkdir(parents=True)
    job = Job(action, folder, store, dict(it.split("=", 1) for it in sys.argv[4:]))
    signal.signal(signal.SIGINT, job.cancel)
    job.run()
    job.record()


if __name__ == "__main__":
    main()
