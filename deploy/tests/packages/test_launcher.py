"""Tests the installed npm launcher, with a probe in the place of the executable.

NPM_PROJECT names a folder in which both packages are installed. Its executable is overwritten.
"""

import fcntl
import json
import os
import signal
import subprocess
import sys
import termios
import unittest
from pathlib import Path

PROJECT = Path(os.environ["NPM_PROJECT"])
LAUNCHER = str(PROJECT / "node_modules/.bin/skilltrial")
(EXECUTABLE,) = PROJECT.glob("node_modules/@skilltrial/*/bin/skilltrial")

# It lists the signals that come until half a second passes without one.
SIGNAL_PROBE = """
import signal, sys
watched = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", flush=True)
seconds = 5
while received := signal.sigtimedwait(watched, seconds):
    print(signal.Signals(received.si_signo).name, flush=True)
    seconds = 0.5
sys.exit(3)
"""


def use_probe(source: str) -> None:
    EXECUTABLE.write_text(f"#!{sys.executable}\n{source}")


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class LauncherTest(unittest.TestCase):
    def start(self, command: list[str], terminal: bool) -> subprocess.Popen[str]:
        use_probe(SIGNAL_PROBE)
        self.keyboard, stdin = os.openpty()
        self.addCleanup(os.close, self.keyboard)
        process = subprocess.Popen(
            command,
            cwd=PROJECT,
            stdin=stdin,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=take_terminal if terminal else None,
        )
        os.close(stdin)
        self.assertEqual(process.stdout.readline(), "ready\n")
        return process

    def signals_seen(self, process: subprocess.Popen[str]) -> list[str]:
        return process.communicate(timeout=10)[0].split()

    def test_arguments_streams_and_exit_code_pass_through(self) -> None:
        use_probe(
            "import json, sys\n"
            "print(json.dumps(sys.argv[1:]))\n"
            "sys.stderr.write(sys.stdin.read())\n"
            "sys.exit(4)"
        )
        arguments = ["two words", "", "--version", "$HOME", "*", "é"]
        result = subprocess.run([LAUNCHER, *arguments], input="in", capture_output=True, text=True)
        self.assertEqual(json.loads(result.stdout), arguments)
        self.assertEqual(result.stderr, "in")
        self.assertEqual(result.returncode, 4)

    def test_ctrl_c_arrives_once(self) -> None:
        process = self.start([LAUNCHER], terminal=True)
        # Two signals that come together count as one, so the launcher is held back for a moment.
        process.send_signal(signal.SIGSTOP)
        os.write(self.keyboard, b"\x03")
        first = process.stdout.readline()
        process.send_signal(signal.SIGCONT)
        self.assertEqual([first.strip(), *self.signals_seen(process)], ["SIGINT"])
        self.assertEqual(process.returncode, 3)

    def test_ctrl_c_arrives_once_under_npx_which_forwards_it_too(self) -> None:
        process = self.start(["npx", "--offline", "--no", "skilltrial"], terminal=True)
        os.write(self.keyboard, b"\x03")
        self.assertEqual(self.signals_seen(process), ["SIGINT"])

    def test_signals_to_the_launcher_alone_are_forwarded(self) -> None:
        for name, terminal in [("SIGTERM", True), ("SIGHUP", True), ("SIGINT", False)]:
            with self.subTest(name):
                process = self.start([LAUNCHER], terminal)
                process.send_signal(signal.Signals[name])
                self.assertEqual(self.signals_seen(process), [name])
                self.assertEqual(process.returncode, 3)

    def test_it_dies_of_the_signal_that_ended_the_executable(self) -> None:
        use_probe("import signal\nsignal.raise_signal(signal.SIGTERM)")
        self.assertEqual(subprocess.run([LAUNCHER]).returncode, -signal.SIGTERM)

    def test_a_missing_executable_is_explained(self) -> None:
        hidden = EXECUTABLE.rename(EXECUTABLE.with_name("hidden"))
        self.addCleanup(hidden.rename, EXECUTABLE)
        result = subprocess.run([LAUNCHER], capture_output=True, text=True)
        self.assertIn("is not installed", result.stderr)
        self.assertEqual(result.returncode, 127)


if __name__ == "__main__":
    unittest.main()
