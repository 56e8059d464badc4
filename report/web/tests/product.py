"""Runs the binary as a user would, and writes the folders that it reads."""

import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

# Only keeps a failure from hanging. No test asserts on time.
PATIENCE_SECONDS = 90

TASK = (
    "id: {id}\ntitle: T\nkind: bugfix\nprompt: Answer {id}.\ntest: sh .skillarena-hidden/test.sh\n"
)
HIDDEN_TEST = "if [ -f answer ]; then echo 'ok - answered'; else echo 'not ok - answered'; fi\n"


class Project:
    """A user's folder, with none of the tester's keys or settings."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "SKILLTRIAL_CACHE": str(folder / "cache"),
            "SKILLTRIAL_CONFIG": str(folder / "config"),
        }

    def write(self, relative: str, text: str) -> str:
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return relative

    def start(self, *words: str, log: str) -> subprocess.Popen:
        with (self.folder / log).open("w") as output:
            command = [os.environ["SKILLTRIAL"], *words]
            return subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdout=output, stderr=output
            )

    def run(self, *words: str, exits: int = 0) -> None:
        with self.start(*words, log="last.log") as process:
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()
        assert process.returncode == exits, (self.folder / "last.log").read_text()

    def add_skill(self, name: str) -> None:
        self.write(
            f"{name}/SKILL.md",
            f"---\nname: {name}\ndescription: Use for any task.\n---\n\nAnswer.\n",
        )

    def add_task(self, name: str) -> None:
        """The task passes when the workspace has a file called `answer`."""
        self.write(f"tasks/{name}/task.yaml", TASK.format(id=name))
        self.write(f"tasks/{name}/repo/README.md", "A task.\n")
        self.write(f"tasks/{name}/hidden/test.sh", HIDDEN_TEST)
        self.write(f"tasks/{name}/solution/answer", "42\n")

    def keep_evidence(self, name: str, *, steps: list, diff: str = "", tests: str = "") -> dict:
        """Writes a trial's files into the run, and returns the fields of a row that name them."""
        files = {
            "steps": (
                f"transcripts/{name}.steps.json",
                json.dumps({"formatVersion": 1, "steps": steps}),
            ),
            "diff": (f"transcripts/{name}.diff", diff),
            "testOutput": (f"transcripts/{name}.tests.txt", tests),
        }
        for path, text in files.values():
            self.write(f"run/{path}", text)
        return {field: path for field, (path, _) in files.items()}

    def report(self, rows: list[dict], *flags: str, exits: int = 0) -> str:
        """The URL of the page that `skilltrial report` writes for these rows."""
        self.write("run/results.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
        self.run("report", "run", *flags, exits=exits)
        return (self.folder / "run/index.html").as_uri()


def rows_of(skill: str, task: str, endings: str, **fields) -> list[dict]:
    """A row for each letter of `endings`: `P` passed, `F` failed, and `!` is a fault."""
    statuses = {"P": "passed", "F": "failed", "!": "fault"}
    return [
        {
            "skill": skill,
            "task": task,
            "trial": number,
            "pass": ending == "P",
            "status": statuses[ending],
            "error": "harness: the sandbox went away" if ending == "!" else None,
            **fields,
        }
        for number, ending in enumerate(endings, start=1)
    ]


def tool_call(command: str, output: str, name: str = "Bash") -> dict:
    return {
        "tool": {"name": name, "input": {"command": command}, "output": output, "succeeded": True}
    }


def eventually(look: Callable):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
