// Loads a trial's evidence when it is first looked at.

/** @import { Evidence, ReportPage, Trial } from "./types.js" */
import { html } from "./dom.js";
import { fetchJson } from "./poll.js";

/** @typedef {Evidence[]} Part */

/** Parts are large, and a reader may page through all of them. */
const MOST_PARTS_KEPT = 8;

/** @param {string} name @returns {Promise<Part>} */
async function inlinePart(name) {
  const text = document.getElementById(`evidence-${name}`)?.textContent;
  if (!text) throw new Error("This page has no evidence for the trial.");
  return JSON.parse(text);
}

/** @type {Map<string, Part>} What the scripts in `index.files/` have just handed over. */
const deliveredParts = new Map();

/**
 * A page that is opened from a file may not fetch its neighbours, but it may run them.
 * @param {string} name
 * @returns {Promise<Part>}
 */
async function filePart(name) {
  Object.assign(globalThis, { skilltrialEvidence: deliveredParts.set.bind(deliveredParts) });
  const src = `index.files/${encodeURIComponent(name)}.js`;
  const script = html("script", { src });
  await new Promise((resolve) => {
    script.addEventListener("load", resolve);
    script.addEventListener("error", resolve);
    document.head.append(script);
  });
  script.remove();
  const part = deliveredParts.get(name);
  deliveredParts.delete(name);
  if (part) return part;
  throw new Error(
    `This trial's evidence is in ${src}, which is missing or damaged. Keep the folder ` +
      "index.files beside this page, or write both again with “skilltrial report”.",
  );
}

/** @param {string} name @returns {Promise<Part>} */
async function serverPart(name) {
  try {
    return /** @type {Part} */ (await fetchJson(`evidence/${encodeURIComponent(name)}.json`));
  } catch (error) {
    throw new Error(`This trial's evidence could not be fetched: ${messageOf(error)}.`);
  }
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @type {Map<string, Promise<Part>>} The one that was used longest ago is first. */
const keptParts = new Map();

/** @param {ReportPage} page @param {Trial} trial */
export async function loadEvidence(page, { evidence: [name, index] }) {
  const load = { inline: inlinePart, files: filePart, server: serverPart }[page.evidenceFrom];
  const part = keptParts.get(name) ?? load(name);
  keptParts.delete(name);
  keptParts.set(name, part);
  for (const old of [...keptParts.keys()].slice(0, -MOST_PARTS_KEPT)) keptParts.delete(old);
  part.catch(() => keptParts.delete(name));
  const evidence = (await part)[index];
  if (!evidence) throw new Error("The evidence does not belong to this page: it lacks the trial.");
  return evidence;
}
