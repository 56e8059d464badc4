import { replaceTargets } from "./markdown.js";
import { resolveTarget } from "./paths.js";

function encode(name) {
  return encodeURIComponent(name).replaceAll("(", "%28").replaceAll(")", "%29");
}

function lastName(name, oldPath) {
  const ending = oldPath.split("/").at(-1);
  if (["", ".", ".."].includes(ending)) return name === "index.md" ? "" : name;
  if (!ending.includes(".") && /^[^.]+\.md$/.test(name)) return name.slice(0, -".md".length);
  return name;
}

/** A target that leads from `page` to `destination`, in the style of `oldTarget`. */
function restyle(oldTarget, page, destination) {
  const [oldPath] = oldTarget.split("#");
  const fragment = oldTarget.slice(oldPath.length);
  const there = destination.split("/");
  const name = lastName(there.pop(), oldPath);
  if (oldPath.startsWith("/")) return `/${[...there, name].map(encode).join("/")}${fragment}`;

  const here = page.split("/").slice(0, -1);
  while (here.length > 0 && here[0] === there[0]) {
    here.shift();
    there.shift();
  }
  const path = [...here.map(() => ".."), ...there, name].map(encode).join("/");
  const dot = path === "" || (oldPath.startsWith("./") && here.length === 0);
  return `${dot ? "./" : ""}${path}${fragment}`;
}

/** The text that `page` should have once `from` has moved to `to`. */
export function relink(page, text, from, to) {
  const moved = (path) => (path === from ? to : path);
  return replaceTargets(text, (target) => {
    const destination = moved(resolveTarget(page, target));
    if (resolveTarget(moved(page), target) === destination) return target;
    return restyle(target, moved(page), destination);
  });
}
