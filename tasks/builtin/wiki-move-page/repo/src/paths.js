import { WikiError } from "./errors.js";

const EXTERNAL = /^(?:[a-z][a-z0-9+.-]*:|\/\/)/i;

export function assertPagePath(path) {
  const valid =
    typeof path === "string" &&
    path.endsWith(".md") &&
    path.split("/").every((name) => name !== "" && !name.startsWith("."));
  if (!valid) throw new WikiError("BAD_PATH", path);
}

function decode(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name; // A stray "%" stands for itself.
  }
}

/** The path that `target` leads to from `page`, or null if the wiki ignores it. */
export function resolveTarget(page, target) {
  const [path] = target.split("#");
  if (path === "" || EXTERNAL.test(path)) return null;

  const steps = path.split("/").map(decode);
  const last = steps.at(-1);
  if (["", ".", ".."].includes(last)) steps.push("index.md");
  else if (!last.includes(".")) steps[steps.length - 1] += ".md";

  const names = path.startsWith("/") ? [] : page.split("/").slice(0, -1);
  for (const step of steps) {
    if (step === "..") names.pop();
    else if (step !== "" && step !== ".") names.push(step);
  }
  return names.join("/");
}
