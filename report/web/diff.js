// Colours a unified diff.

import { html } from "./dom.js";
import { inPortions, longText } from "./long-text.js";

const HUNK_HEADER = /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/;
const LINES_IN_A_PORTION = 300;
const LONGEST_WHOLE_LINE = 2_000;

/**
 * Returns what names the kind of each line in turn. It counts a hunk's lines, since a removed
 * `-- comment` looks just like a file's header.
 */
function diffLineReader() {
  let linesLeft = 0;
  return (/** @type {string} */ line) => {
    const hunk = HUNK_HEADER.exec(line);
    if (hunk) {
      linesLeft = Number(hunk[1] ?? 1) + Number(hunk[2] ?? 1);
      return "hunk";
    }
    if (line.startsWith("diff ")) linesLeft = 0;
    if (linesLeft <= 0 && /^(diff |--- |\+\+\+ )/.test(line)) return "file";
    if (line.startsWith("+") || line.startsWith("-")) {
      linesLeft -= 1;
      return line.startsWith("+") ? "added" : "removed";
    }
    if (line !== "" && !line.startsWith(" ")) return "aside";
    linesLeft -= 2;
    return "context";
  };
}

/** @param {string} diff */
export function diffView(diff) {
  const lines = diff.replace(/\n$/, "").split("\n");
  const kindOf = diffLineReader();
  const size = { length: lines.length, portion: LINES_IN_A_PORTION, noun: "line" };
  return inPortions(html("div", "code diff"), size, (start, end) =>
    lines.slice(start, end).map((line) => {
      const content = line.length > LONGEST_WHOLE_LINE ? longText(line, "speech") : line || " ";
      return html("div", kindOf(line), content);
    }),
  );
}
