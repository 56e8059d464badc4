import assert from "node:assert/strict";
import { test } from "node:test";
import { clean, createLog } from "../src/index.js";

const bytes = (text) => Buffer.from(text);

function open(secrets) {
  const seen = { stdout: "", stderr: "" };
  return { seen, log: createLog({ secrets, onText: (stream, text) => (seen[stream] += text) }) };
}

test("clean removes styles and titles", () => {
  assert.equal(clean(bytes("\x1b]0;npm test\x07\x1b[32m✓\x1b[0m adds")), "✓ adds");
});

test("clean normalises line endings", () => {
  assert.equal(clean(bytes("10%\r50%\r\ndone\n")), "10%\n50%\ndone\n");
});

test("clean masks secrets, even highlighted ones", () => {
  assert.equal(clean(bytes("using \x1b[1mtok\x1b[0m-51f0\n"), { secrets: ["tok-51f0", ""] }), "using ***\n");
});

test("a secret is masked across two writes", () => {
  const { log, seen } = open(["tok-51f0"]);
  log.write("stdout", bytes("using tok-"));
  assert.equal(seen.stdout, "using ");
  log.write("stdout", bytes("51f0\n"));
  assert.equal(seen.stdout, "using ***\n");
});

test("stats count each stream", () => {
  const { log } = open([]);
  log.write("stdout", bytes("a\r\nb\n"));
  log.write("stderr", bytes("oh"));
  assert.deepEqual(log.stats(), { stdout: { bytes: 5, lines: 2 }, stderr: { bytes: 2, lines: 0 } });
});

test("an ended log takes no more", () => {
  const { log } = open([]);
  log.end();
  log.end();
  assert.throws(() => log.write("stdout", bytes("late")), /ended/);
});
