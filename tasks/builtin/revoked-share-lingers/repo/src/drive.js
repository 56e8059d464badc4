import { rankOn, worth } from "./access.js";
import { Groups } from "./groups.js";
import { EDITOR, NONE, nameOf, rankOf } from "./roles.js";
import { settle } from "./settle.js";
import { Shares } from "./shares.js";
import { Tree } from "./tree.js";

export class Forbidden extends Error {}

export class Drive {
  #world;

  constructor({ now = Date.now } = {}) {
    this.#world = { tree: new Tree(), groups: new Groups(), shares: new Shares(), now };
  }

  createRoot(item, owner) {
    this.#world.tree.add(item, null, owner);
  }

  create(item, parent) {
    this.#world.tree.add(item, parent);
  }

  move(item, parent) {
    this.#world.tree.move(item, parent);
  }

  join(member, group) {
    this.#world.groups.join(member, group);
    settle(this.#world);
  }

  leave(member, group) {
    this.#world.groups.leave(member, group);
    settle(this.#world);
  }

  share({ by, to, item, role, expiresAt }) {
    const rank = rankOf(role);
    if (rankOn(this.#world, by, item) < Math.max(rank, EDITOR)) {
      throw new Forbidden(`${by} may not share ${item} as ${role}`);
    }
    const id = this.#world.shares.add({ by, to, item, rank, expiresAt });
    settle(this.#world, item);
    return id;
  }

  setRole(id, role) {
    const share = this.#world.shares.get(id);
    share.rank = rankOf(role);
    settle(this.#world, share.item);
  }

  revoke(id) {
    const share = this.#world.shares.remove(id);
    settle(this.#world, share.item);
  }

  roleOf(user, item) {
    return nameOf(rankOn(this.#world, user, item));
  }

  visibleTo(user) {
    const items = this.#world.tree.items();
    return items.filter((item) => rankOn(this.#world, user, item) > NONE).sort();
  }

  sharesOn(item) {
    return this.#world.shares.on(item).map((share) => ({
      id: share.id,
      by: share.by,
      to: share.to,
      role: nameOf(share.rank),
      gives: nameOf(worth(share, this.#world.now())),
    }));
  }
}
