export class Groups {
  #memberships = new Map();
  #expanded = new Map();

  join(member, group) {
    if (!group.startsWith("@")) throw new RangeError(`not a group: ${group}`);
    if (!this.#memberships.has(member)) this.#memberships.set(member, new Set());
    this.#memberships.get(member).add(group);
    this.#expanded.clear();
  }

  leave(member, group) {
    this.#memberships.get(member)?.delete(group);
    this.#expanded.clear();
  }

  /** The user and every group that they are in. */
  identities(user) {
    if (!this.#expanded.has(user)) {
      const found = new Set([user]);
      for (const member of found) {
        for (const group of this.#memberships.get(member) ?? []) found.add(group);
      }
      this.#expanded.set(user, found);
    }
    return this.#expanded.get(user);
  }
}
