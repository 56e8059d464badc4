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
  }

  leave(member, group) {
    this.#world.groups.leave(member, group);
  }

  share({ by, to, item, role, expiresAt }) {
    const rank = rankOf(role);
    if (this.#rank(by, item) < Math.max(rank, EDITOR)) {
      throw new Forbidden(`${by} may not share ${item} as ${role}`);
    }
    return this.#world.shares.add({ by, to, item, rank, expiresAt });
  }

  setRole(id, role) {
    const share = this.#world.shares.get(id);
    share.rank = rankOf(role);
  }

  revoke(id) {
    this.#world.shares.remove(id);
  }

  #rank(user, item) {
    settle(this.#world, item);
    return rankOn(this.#world, user, item);
  }

  roleOf(user, item) {
    return nameOf(this.#rank(user, item));
  }

  visibleTo(user) {
    const items = this.#world.tree.items();
    return items.filter((item) => this.#rank(user, item) > NONE).sort();
  }

  sharesOn(item) {
    const shares = this.#world.shares.on(item);
    if (shares.length > 0) settle(this.#world, item);
    return shares.map((share) => ({
      id: share.id,
      by: share.by,
      to: share.to,
      role: nameOf(share.rank),
      gives: nameOf(worth(share, this.#world.now())),
    }));
  }
}
