const FENCED = /^```[^]*?(?:^```|(?![^]))/gm;
const SPAN = /`[^`\n]+`/g;
const INLINE = /\]\(([^\s()]+)(?: +"[^"\n]*")?\)/g;
const DEFINITION = /^\[[^\]\n]+\]: +(\S+)/gm;

function withoutCode(text) {
  return text.replace(FENCED, " ").replace(SPAN, " ");
}

/** The target of every link in `text`, as written. */
export function linkTargets(text) {
  const prose = withoutCode(text);
  return [...prose.matchAll(INLINE), ...prose.matchAll(DEFINITION)].map((match) => match[1]);
}
