// The URL's hash holds all that a reader has chosen, so that any view can be linked to.

/** @typedef {Record<string, string | null>} Choices Null or empty removes a choice. */

const ADDRESS_CHANGED = "skilltrial-address";

export function readAddress() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {Choices} choices */
function hashWith(choices) {
  const address = readAddress();
  for (const [name, value] of Object.entries(choices)) {
    if (value) address.set(name, value);
    else address.delete(name);
  }
  return `#${address}`;
}

/**
 * Changes the view in a way that the back button undoes.
 * @param {Choices} choices
 */
export function visit(choices) {
  history.pushState(null, "", hashWith(choices));
  dispatchEvent(new Event(ADDRESS_CHANGED));
}

/**
 * Changes the view, and adds nothing to the history.
 * @param {Choices} choices
 */
export function amend(choices) {
  history.replaceState(null, "", hashWith(choices));
  dispatchEvent(new Event(ADDRESS_CHANGED));
}

/** @param {() => void} listener */
export function onAddressChange(listener) {
  addEventListener(ADDRESS_CHANGED, listener);
  addEventListener("hashchange", listener);
}

/** The page's URL without a password, which is a coordinator's token, and which `fetch` refuses. */
export function publicUrl() {
  const url = new URL(location.href);
  url.username = "";
  url.password = "";
  return url;
}
