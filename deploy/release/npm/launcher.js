#!/usr/bin/env node
// Runs the executable from the package that npm installed for this platform.

const { spawn } = require("node:child_process");
const { closeSync, openSync } = require("node:fs");
const { constants } = require("node:os");

// As in a shell, so that it is not mistaken for one of skilltrial's own exit codes.
const CANNOT_RUN = 127;

/**
 * @param {string} problem
 * @param {string} hint
 * @returns {never}
 */
function fail(problem, hint) {
  console.error(`error: ${problem}\n\nhint: ${hint}`);
  return process.exit(CANNOT_RUN);
}

function findExecutable() {
  const name = `@skilltrial/${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/bin/skilltrial`);
  } catch {
    return fail(
      `the package ${name}, which holds the executable, is not installed`,
      "install skilltrial again without `--omit=optional`. " +
        "There are packages for macOS and for Linux with glibc, on x64 and arm64",
    );
  }
}

function hasTerminal() {
  // The standard streams cannot tell, since Ctrl-C works even when all three are redirected.
  try {
    closeSync(openSync("/dev/tty", "r"));
    return true;
  } catch {
    return false;
  }
}

/** @param {(signal: string) => void} forward */
function forwardSignals(forward) {
  for (const signal of ["SIGTERM", "SIGHUP"]) {
    process.on(signal, () => forward(signal));
  }
  // A terminal sends these to the executable itself. skilltrial takes a second Ctrl-C as an order
  // to stop its running trials, so there the launcher only has to stay alive.
  const terminalSendsThem = hasTerminal();
  for (const signal of ["SIGINT", "SIGQUIT"]) {
    process.on(signal, () => {
      if (!terminalSendsThem) {
        forward(signal);
      }
    });
  }
}

/**
 * @param {number | null} code
 * @param {string | null} signal
 */
function exitLikeChild(code, signal) {
  if (signal === null) {
    process.exit(code ?? 1);
  }
  process.removeAllListeners(signal);
  process.kill(process.pid, signal);
  // Node survives some signals, such as SIGPIPE.
  process.exit(128 + constants.signals[signal]);
}

const executable = findExecutable();
// This comes first, or a signal could end the launcher and leave the child running.
forwardSignals((signal) => child.kill(signal));
// The child stays in this process group, so that it keeps the terminal for prompts and for Ctrl-Z.
const child = spawn(executable, process.argv.slice(2), { stdio: "inherit" });
child.on("exit", exitLikeChild);
child.on("error", (error) => {
  fail(error.message, "install skilltrial again. On Linux, it needs glibc and cannot use musl");
});
