const FENCED = /^```[^]*?(?:^```|(?![^]))/gm;
const SPAN = /`[^`\n]+`/g;
const INLINE = /\]\(([^\s()]+)(?: +"[^"\n]*")?\)/dg;
const DEFINITION = /^\[[^\]\n]+\]: +(\S+)/dgm;

// Code is blanked rather than cut, so that offsets stay valid in the original text.
function targetRanges(text) {
  const blank = (code) => " ".repeat(code.length);
  const prose = text.replace(FENCED, blank).replace(SPAN, blank);
  return [...prose.matchAll(INLINE), ...prose.matchAll(DEFINITION)]
    .map((match) => match.indices[1])
    .sort((a, b) => a[0] - b[0]);
}

/** The target of every link in `text`, as written. */
export function linkTargets(text) {
  return targetRanges(text).map(([start, end]) => text.slice(start, end));
}

/** `text` with each link's target replaced by `replace(target)`. */
export function replaceTargets(text, replace) {
  let result = "";
  let done = 0;
  for (const [start, end] of targetRanges(text)) {
    if (start < done) continue;
    result += text.slice(done, start) + replace(text.slice(start, end));
    done = end;
  }
  return result + text.slice(done);
}
