import { TemplateError } from "./template.js";

const SEARCH_PATH = ["partials", "theme"];

/** Finds the file that provides the partial `name`. */
export function findPartial(files, name) {
  for (const folder of SEARCH_PATH) {
    const path = `${folder}/${name}.html`;
    const text = files.read(path);
    if (text !== undefined) return { path, text };
  }
  throw new TemplateError(`missing partial: ${name}`);
}
