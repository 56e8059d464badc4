// Asks the coordinator that served the page for news.

import { publicUrl } from "./address.js";
import { html } from "./dom.js";

const POLL_PAUSE_MS = 2_000;
const REQUEST_LIMIT_MS = 120_000;

/**
 * @param {string} path Relative to the page.
 * @returns {Promise<unknown>}
 */
export async function fetchJson(path) {
  const signal = AbortSignal.timeout(REQUEST_LIMIT_MS);
  const response = await fetch(new URL(path, publicUrl()), { cache: "no-store", signal });
  if (!response.ok) throw new Error(`the coordinator answered ${response.status}`);
  return response.json();
}

/**
 * Calls `ask` while the tab is visible, until it says that nothing more will change.
 * @param {() => Promise<"ended" | "going on">} ask
 * @returns {HTMLElement} Says so while the coordinator does not answer.
 */
export function keepAsking(ask) {
  const warning = html("p", { class: "unreachable", role: "status" });
  let answeredAt = new Date();
  async function askOnce() {
    try {
      if (!document.hidden) {
        const answer = await ask();
        answeredAt = new Date();
        warning.textContent = "";
        if (answer === "ended") return;
      }
    } catch {
      const time = answeredAt.toLocaleTimeString();
      const text = `The coordinator is not reachable. This page is as of ${time}.`;
      if (warning.textContent !== text) warning.textContent = text;
    }
    setTimeout(askOnce, POLL_PAUSE_MS);
  }
  setTimeout(askOnce, POLL_PAUSE_MS);
  return warning;
}
