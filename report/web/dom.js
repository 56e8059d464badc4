// Builds elements. Data only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */

/** Controls other than tab and newline, and the marks that reorder the text around them. */
const UNSEEN_CHARACTERS = /(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
const CONTROL_PICTURES = 0x2400;

/**
 * Spells out the characters that would be invisible, or would make text read as something else.
 * @param {string} text
 */
export function legible(text) {
  return text.replaceAll("\r\n", "\n").replace(UNSEEN_CHARACTERS, (character) => {
    const code = character.charCodeAt(0);
    if (code < 0x20) return String.fromCharCode(CONTROL_PICTURES + code);
    return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}

/** @param {Child[]} children */
function nodesOf(children) {
  return children.flatMap((child) => {
    if (!child) return [];
    return [typeof child === "string" ? document.createTextNode(legible(child)) : child];
  });
}

/**
 * @template {Element} Built
 * @param {Built} element
 * @param {string | Attributes} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  const named = typeof attributes === "string" ? { class: attributes || null } : attributes;
  for (const [name, value] of Object.entries(named)) {
    if (value === null || value === undefined || value === false) continue;
    element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {Child[]} children
 */
export function html(tag, attributes = "", ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Attributes} attributes A string is the class.
 * @param {Child[]} children
 */
export function svg(tag, attributes = "", ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Element} region */
function keptElements(region) {
  return /** @type {HTMLElement[]} */ ([...region.querySelectorAll("[data-keep]")]);
}

/**
 * Replaces a region's content. An element takes over the focus, sideways scroll and fold of the
 * one that had the same `data-keep`.
 * @param {Element} region
 * @param {Child[]} children
 */
export function redraw(region, ...children) {
  const states = new Map(
    keptElements(region).map((element) => [
      element.dataset.keep,
      {
        hasFocus: element === document.activeElement,
        scrollLeft: element.scrollLeft,
        isOpen: element.hasAttribute("open"),
      },
    ]),
  );
  region.replaceChildren(...nodesOf(children));
  for (const element of keptElements(region)) {
    const state = states.get(element.dataset.keep);
    if (state?.isOpen) element.setAttribute("open", "");
    if (state?.scrollLeft) element.scrollLeft = state.scrollLeft;
    if (state?.hasFocus) element.focus({ preventScroll: true });
  }
}

/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/**
 * Leaves a region alone while its data stays the same, so that a selection or an open menu in it
 * outlives a poll.
 * @param {Element} region
 * @param {unknown} data
 * @param {() => Child[]} build
 */
export function redrawOnChange(region, data, build) {
  const signature = JSON.stringify(data);
  if (drawnFrom.get(region) === signature) return;
  drawnFrom.set(region, signature);
  redraw(region, ...build());
}
