// Node loads this before every program of a test command. It has Jest, Vitest and Mocha write a
// JSON report beside their usual output, however the command or a package script calls them.

const fs = require("node:fs");
const path = require("node:path");

/** @typedef {{titlePath(): string[]}} MochaTest */

/** @param {string} runner */
function reportFile(runner) {
  return path.join(__dirname, `skilltrial-${runner}-${process.pid}.json`);
}

/** @param {RegExp} option */
function hasOption(option) {
  return process.argv.slice(2).some((argument) => option.test(argument));
}

/** @param {string[]} options */
function addOptions(options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

function reportJest() {
  if (!hasOption(/^--(outputFile|json)/)) {
    addOptions(["--json", `--outputFile=${reportFile("jest")}`]);
  }
}

function reportVitest() {
  if (!hasOption(/^--outputFile|^(--reporter=)?json$/)) {
    const usual = hasOption(/^--reporter/) ? [] : ["--reporter=default"];
    addOptions([...usual, "--reporter=json", `--outputFile.json=${reportFile("vitest")}`]);
  }
}

/**
 * Mocha takes only one reporter, so this listens to its runner.
 * @param {string} program
 */
function reportMocha(program) {
  const { Runner } = require(path.join(fs.realpathSync(program), "..", ".."));
  const statuses = new Map([
    ["pass", "passed"],
    ["fail", "failed"],
    ["pending", "pending"],
  ]);
  /** @type {object[]} */
  const assertionResults = [];
  const emit = Runner.prototype.emit;
  /**
   * @param {string} event
   * @param {[MochaTest, ...unknown[]]} details
   */
  Runner.prototype.emit = function (event, ...details) {
    if (statuses.has(event)) {
      assertionResults.push({ title: titleOf(details[0]), status: statuses.get(event) });
    } else if (event === "end") {
      fs.writeFileSync(
        reportFile("mocha"),
        JSON.stringify({ testResults: [{ assertionResults }] }),
      );
    }
    return emit.call(this, event, ...details);
  };
}

/** @param {MochaTest} test */
function titleOf(test) {
  return test.titlePath().join(" > ");
}

function main() {
  const program = process.argv[1] ?? "";
  const runner = path.basename(program).replace(/^_|\.[cm]?js$/g, "");
  // A runner that a test starts, or a worker of this one, has no part in the result.
  const isNested = process.env.JEST_WORKER_ID || process.env.VITEST;
  if (isNested || !require("node:worker_threads").isMainThread) {
    return;
  }
  if (runner === "jest") {
    reportJest();
  } else if (runner === "vitest") {
    reportVitest();
  } else if (runner === "mocha") {
    reportMocha(program);
  }
}

try {
  main();
} catch {
  // The runner is laid out in some other way. The totals that it prints are read in any case.
}
