const INCLUDE = /\{\{>\s*([\w/-]+)\s*\}\}/g;
const VARIABLE = /\{\{\s*(\w+)\s*\}\}/g;
const HEADER = /^((?:\w+:.*\n)+)---\n/;

/** A mistake in the sources. It breaks one page, not the build. */
export class TemplateError extends Error {}

export function splitHeader(source) {
  const variables = new Map();
  const match = HEADER.exec(source);
  if (!match) return { variables, body: source };
  for (const line of match[1].trimEnd().split("\n")) {
    const colon = line.indexOf(":");
    variables.set(line.slice(0, colon), line.slice(colon + 1).trim());
  }
  return { variables, body: source.slice(match[0].length) };
}

export function replaceIncludes(text, include) {
  return text.replace(INCLUDE, (_, name) => include(name));
}

export function replaceVariables(text, variables) {
  return text.replace(VARIABLE, (_, name) => variables.get(name) ?? "");
}
