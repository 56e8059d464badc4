import { MANAGER, NONE } from "./roles.js";

export function worth(share, now) {
  return now < share.expiresAt ? share.strength : NONE;
}

export function rankOn({ tree, groups, shares, now }, user, item) {
  if (tree.ownerOf(item) === user) return MANAGER;
  const identities = groups.identities(user);
  let best = NONE;
  for (const share of tree.lineage(item).flatMap((at) => shares.on(at))) {
    if (identities.has(share.to)) best = Math.max(best, worth(share, now()));
  }
  return best;
}
