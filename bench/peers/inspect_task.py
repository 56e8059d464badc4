"""The no-op task for Inspect: nothing is done, and the same test script grades it."""

from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox

TEST = (Path(__file__).parent / "harbor/idle/tests/test.sh").read_text()


@solver
def idle() -> Solver:
    async def leave_as_it_is(state: TaskState, _generate: Generate) -> TaskState:
        return state

    return leave_as_it_is


@scorer(metrics=[mean()])
def reward() -> Scorer:
    # One call, with the script on its input, is the fewest that Inspect can grade with.
    async def run_test(_state: TaskState, _target: Target) -> Score:
        steps = "mkdir -p /logs/verifier && bash && cat /logs/verifier/reward.txt"
        ran = await sandbox().exec(["bash", "-c", steps], input=TEST)
        return Score(value=float(ran.stdout))

    return run_test


@task
def no_op() -> Task:
    samples = [Sample(input="Do nothing.")]
    return Task(samples, solver=idle(), scorer=reward(), sandbox=("docker", "compose.yaml"))
