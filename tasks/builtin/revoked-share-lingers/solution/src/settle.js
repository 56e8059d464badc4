import { rankOn } from "./access.js";
import { EDITOR, NONE } from "./roles.js";

/**
 * Works out the strength of the shares that bear on `item`. They start from nothing and
 * only grow, so that all of it comes from the owner. Time alone can change the answer,
 * so this runs before each question and not after each change.
 */
export function settle(world, item) {
  const relevant = world.tree.lineage(item).flatMap((at) => world.shares.on(at));
  for (const share of relevant) share.strength = NONE;

  for (let moved = true; moved; ) {
    moved = false;
    for (const share of relevant) {
      const backing = rankOn(world, share.by, share.item);
      const strength = backing >= EDITOR ? Math.min(share.rank, backing) : NONE;
      if (strength > share.strength) {
        share.strength = strength;
        moved = true;
      }
    }
  }
}
