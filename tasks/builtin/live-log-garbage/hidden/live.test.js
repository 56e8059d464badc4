import assert from "node:assert/strict";
import { test } from "node:test";
import { clean, createLog } from "../src/index.js";

function open(secrets = []) {
  const seen = { stdout: "", stderr: "" };
  const log = createLog({
    secrets,
    onText(stream, text) {
      assert.notEqual(text, "");
      seen[stream] += text;
    },
  });
  return { seen, log, write: (input, stream = "stdout") => log.write(stream, Buffer.from(input)) };
}

// The archive, every cut in two, and one byte at a time must all give `expected`.
function everyCut(input, expected, secrets = []) {
  const bytes = Buffer.from(input);
  assert.equal(clean(bytes, { secrets }), expected);
  const cuts = [[...bytes].map((byte) => [byte])];
  for (let at = 1; at < bytes.length; at++) cuts.push([bytes.subarray(0, at), bytes.subarray(at)]);
  for (const chunks of cuts) {
    const { seen, log, write } = open(secrets);
    for (const chunk of chunks) write(chunk);
    log.end();
    assert.deepEqual(seen, { stdout: expected, stderr: "" });
    assert.deepEqual(log.stats().stdout, { bytes: bytes.length, lines: expected.split("\n").length - 1 });
  }
}

test("styles and wide characters survive any cut", () => {
  everyCut("\x1b[1;32m✓\x1b[0m café 🚀\x1b[?25h\n", "✓ café 🚀\n");
});

test("a highlighted secret is masked at any cut", () => {
  everyCut("using tok-\x1b[1m51f0\x1b[0m now\n", "using *** now\n", ["tok-51f0"]);
});

test("titles and links are removed at any cut", () => {
  everyCut("\x1b]0;npm ✓\x07see \x1b]8;;file:///report\x1b\\report\x1b]8;;\x1b\\\n", "see report\n");
});

test("a malformed sequence loses only its ESC", () => {
  everyCut("a\x1b7b\x1b[12\nc\x1b]0;open\nd\x1b]1;e\x1b[0mf", "a7b[12\nc]0;open\nd]1;ef");
});

test("a sequence left open at the end loses only its ESC", () => {
  everyCut("killed \x1b[38;5", "killed [38;5");
  everyCut("killed \x1b", "killed ");
});

test("a character left open at the end is replaced", () => {
  everyCut([0x6f, 0x6b, 0xe2, 0x9c], "ok\ufffd");
  everyCut([0x1b, 0x5b, 0x33, 0xe2, 0x9c], "[3\ufffd");
});

test("a line ending with a sequence inside it is one line ending", () => {
  everyCut("50%\r\x1b[K\ndone\r\n\r\rbye\r", "50%\ndone\n\n\nbye\n");
});

test("a secret of several lines is masked at any cut", () => {
  everyCut("key: AAAA\r\nBBBB\r\n", "key: ***\n", ["AAAA\nBBBB"]);
});

test("the longest secret wins at any cut", () => {
  everyCut("a tok-51f0-admin b tok-51f0-adm c tok-51f0", "a *** b ***-adm c ***", ["tok-51f0", "tok-51f0-admin"]);
});

test("a secret inside the unfinished start of another is masked at the end", () => {
  everyCut("login ci:s3cr3t", "login ci:***", ["s3cr3t", "ci:s3cr3t@registry"]);
});

test("a secret inside an unfinished title is masked at the end", () => {
  everyCut("\x1b]0;deploy tok-51f0", "]0;deploy ***", ["tok-51f0"]);
});

test("the other stream cannot interrupt a secret", () => {
  const { seen, log, write } = open(["tok-51f0"]);
  write("using tok-");
  write("warning\n", "stderr");
  write("51f0\n");
  write("cut short: tok", "stderr");
  log.end();
  assert.deepEqual(seen, { stdout: "using ***\n", stderr: "warning\ncut short: tok" });
});

test("streams may alternate byte by byte", () => {
  const { seen, log, write } = open(["tok-51f0"]);
  const out = Buffer.from("\x1b[32m✓\x1b[0m tok-51f0\r\n");
  const err = Buffer.from("✗ \x1b[31mtok-51f0\x1b[0m\r\n");
  for (let at = 0; at < out.length; at++) {
    write([out[at]]);
    write([err[at]], "stderr");
  }
  log.end();
  assert.deepEqual(seen, { stdout: "✓ ***\n", stderr: "✗ ***\n" });
});

test("only a doubtful tail is held back", () => {
  const { seen, write } = open(["tok-51f0"]);
  for (const [input, shown] of [
    [".", "."],
    [".\x1b[3", ".."],
    ["2m. to", "... "],
    ["p", "... top"],
    [" 5%\r", "... top 5%\n"],
    ["tok-51f0.", "... top 5%\n***."],
  ]) {
    write(input);
    assert.equal(seen.stdout, shown);
  }
});

test("a sequence that can no longer be finished does not stall the log", () => {
  const { seen, write } = open();
  write("\x1b7.");
  assert.equal(seen.stdout, "7.");
  write("\x1b]0;oops");
  write("\nnext");
  assert.equal(seen.stdout, "7.]0;oops\nnext");
});
