// What surrounds every page: its title, facts, notices and footer.

/** @import { Child } from "./dom.js" */
/** @import { Notice, Page } from "./types.js" */
import { html, redrawOnChange } from "./dom.js";
import { showKeyHelp } from "./keys.js";
import { toggleTheme } from "./theme.js";
import { button } from "./widgets.js";

/** A lead-in in capitals, as the terminal prints it, becomes the label. @param {Notice} notice */
function noticeBanner({ kind, text }) {
  const [leadIn = "", label = kind] = /^([A-Z][A-Z ]+): /.exec(text) ?? [];
  const rest = html("span", leadIn && "continued", text.slice(leadIn.length));
  return html("p", { class: `notice ${kind}`, role: "note" }, html("strong", "", label), rest);
}

/** @param {Page} page */
function masthead(page) {
  const parent = page.kind === "report" ? page.parent : null;
  return html(
    "nav",
    "masthead",
    html(
      "span",
      "brand",
      html("span", { class: "logo", "aria-hidden": "true" }, "Δ"),
      "skilltrial",
    ),
    parent && html("a", { href: parent.href }, `← ${parent.text}`),
    html(
      "span",
      "tools",
      page.kind === "report" && button("Keys", showKeyHelp, { class: "button for-keyboards" }),
      button("Theme", toggleTheme, { title: "Switch between light and dark" }),
    ),
  );
}

/**
 * Puts `content` on the screen, and returns what redraws the heading for a newer page.
 * @param {HTMLElement} root
 * @param {Page} firstPage
 * @param {Child[]} content
 */
export function mountFrame(root, firstPage, ...content) {
  const heading = html("header", "heading");
  const footer = html("footer", "", `Written by skilltrial ${firstPage.version}`);
  root.append(masthead(firstPage), html("main", "", heading, ...content), footer);

  /** @param {Page} page */
  function drawHeading({ title, facts, notices }) {
    redrawOnChange(heading, [title, facts, notices], () => [
      html("h1", "", title),
      html("ul", "inline-facts", ...facts.map((fact) => html("li", "", fact))),
      ...notices.map(noticeBanner),
    ]);
  }
  drawHeading(firstPage);
  return drawHeading;
}

/**
 * Holds the part that is being read in place while those above it change their height.
 * @param {HTMLElement[]} parts
 * @param {() => void} change
 */
export function keepingScroll(parts, change) {
  const anchor = parts.find((part) => part.getBoundingClientRect().bottom > innerHeight / 2);
  const before = anchor?.getBoundingClientRect().top ?? 0;
  const isAtTop = scrollY === 0;
  change();
  if (anchor && !isAtTop) scrollBy(0, anchor.getBoundingClientRect().top - before);
}
