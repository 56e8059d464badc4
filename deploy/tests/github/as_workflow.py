"""Prints a composite action's steps as a workflow, since actionlint reads only those.

Usage: as_workflow.py ACTION_YML
"""

import json
import sys
from pathlib import Path

import yaml


def main() -> None:
    action = yaml.safe_load(Path(sys.argv[1]).read_text())
    job = {
        "runs-on": "ubuntu-24.04",
        "outputs": {name: output["value"] for name, output in action["outputs"].items()},
        "steps": action["runs"]["steps"],
    }
    inputs = {name: {"type": "string"} for name in action["inputs"]}
    workflow = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    json.dump(workflow, sys.stdout, indent=2)


if __name__ == "__main__":
    main()
