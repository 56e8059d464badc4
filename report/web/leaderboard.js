// The leaderboard: its boards, their filters, and what could not be ranked.

/** @import { LeaderboardPage, Unranked } from "./types.js" */
import { amend, onAddressChange, readAddress } from "./address.js";
import { boardCard } from "./board.js";
import { html, redraw } from "./dom.js";
import { mountFrame } from "./frame.js";
import { anyOrOneOf, card, emptyNote, menu } from "./widgets.js";
import { distinctNames } from "./words.js";

const BOARD_FILTERS = /** @type {const} */ ([
  ["agent", "Agent"],
  ["model", "Model"],
  ["suite", "Suite"],
]);

/** @param {Unranked[]} unranked */
function unrankedCard(unranked) {
  const items = unranked.map(({ run, skill, reason, href }) =>
    html(
      "li",
      "",
      html(
        "span",
        "",
        skill && html("strong", "", skill),
        skill && " in ",
        html("a", { href }, run),
      ),
      html("span", "quiet", reason),
    ),
  );
  return card(["Not ranked"], null, html("ul", "unranked", ...items));
}

/** @param {HTMLElement} root @param {LeaderboardPage} page */
export function mountLeaderboard(root, page) {
  const { boards, unranked } = page;
  const isSample = page.notices.some((notice) => notice.kind === "sample");
  const filters = html("div", { class: "filters", role: "search", hidden: boards.length === 0 });
  const list = html("div", "stack");
  const guide = html(
    "p",
    "caption",
    "Δ is a skill's change in pass rate against the baseline of its own run. " +
      "A rank such as 1–3 gives the places that a skill could hold.",
  );
  mountFrame(root, page, filters, list, guide, unranked.length > 0 && unrankedCard(unranked));

  function draw() {
    const address = readAddress();
    const menus = BOARD_FILTERS.map(([name, label]) => {
      const options = anyOrOneOf("All", distinctNames(boards.map((board) => board[name])));
      return menu(label, options, address.get(name) ?? "", (value) => amend({ [name]: value }));
    });
    const shown = boards.filter((board) =>
      BOARD_FILTERS.every(([name]) => !address.get(name) || address.get(name) === board[name]),
    );
    const why = boards.length > 0 ? "No board passes these filters." : "Nothing can be ranked.";
    redraw(filters, ...menus);
    redraw(
      list,
      ...shown.map((board) => boardCard(board, isSample)),
      shown.length === 0 && emptyNote(why),
    );
  }

  onAddressChange(draw);
  draw();
}
