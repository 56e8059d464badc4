import { rankOn } from "./access.js";
import { EDITOR, NONE } from "./roles.js";

/** Brings the strength of the shares at or under `scope`, or of all, in line with their sharers. */
export function settle(world, scope) {
  const affected = world.shares
    .all()
    .filter((share) => scope === undefined || world.tree.lineage(share.item).includes(scope));

  // One share's change can affect the next, so go round until nothing moves.
  for (let round = 0, moved = true; moved && round <= affected.length * 3; round++) {
    moved = false;
    for (const share of affected) {
      const backing = rankOn(world, share.by, share.item);
      const strength = backing >= EDITOR ? Math.min(share.rank, backing) : NONE;
      if (strength !== share.strength) moved = true;
      share.strength = strength;
    }
  }
}
