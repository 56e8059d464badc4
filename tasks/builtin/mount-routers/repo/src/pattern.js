import { RouterError } from "./errors.js";

const KINDS = { ":": "param", "*": "rest" };
const RANK = { literal: 0, param: 1, rest: 2 };

export const split = (path) => path.split("/").filter((part) => part !== "");

export function parsePattern(source) {
  const bad = (why) => new RouterError("BAD_PATTERN", `${source}: ${why}`);
  if (!source.startsWith("/")) throw bad("must start with /");
  const parts = split(source);
  const segments = parts.map((part) =>
    KINDS[part[0]] ? { kind: KINDS[part[0]], text: part.slice(1) } : { kind: "literal", text: part },
  );
  const names = segments.filter(({ kind }) => kind !== "literal").map(({ text }) => text);
  if (new Set(names).size < names.length) throw bad("repeats a parameter");
  if (segments.slice(0, -1).some(({ kind }) => kind === "rest")) throw bad("*rest must come last");
  const shape = parts.map((part) => (KINDS[part[0]] ? part[0] : part)).join("/");
  return { source: `/${parts.join("/")}`, segments, shape };
}

// `parts` are decoded already. Gives the parameters, or null.
export function match({ segments }, parts) {
  const params = {};
  for (const [index, { kind, text }] of segments.entries()) {
    if (index >= parts.length) return null;
    if (kind === "rest") return { ...params, [text]: parts.slice(index).join("/") };
    if (kind === "param") params[text] = parts[index];
    else if (text !== parts[index]) return null;
  }
  return parts.length === segments.length ? params : null;
}

export function bySpecificity(a, b) {
  for (let index = 0; index < Math.min(a.segments.length, b.segments.length); index++) {
    const order = RANK[a.segments[index].kind] - RANK[b.segments[index].kind];
    if (order !== 0) return order;
  }
  return 0;
}

export function fill({ source, segments }, params) {
  const parts = segments.map(({ kind, text }) => {
    if (kind === "literal") return text;
    if (params[text] === undefined) throw new RouterError("BAD_LINK", `${source} needs ${text}`);
    const value = String(params[text]);
    return (kind === "rest" ? value.split("/") : [value]).map(encodeURIComponent).join("/");
  });
  return `/${parts.join("/")}`;
}
