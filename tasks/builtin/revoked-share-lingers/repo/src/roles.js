const NAMES = [null, "viewer", "editor", "manager"];

export const NONE = 0;
export const EDITOR = 2;
export const MANAGER = 3;

export function rankOf(role) {
  const rank = NAMES.indexOf(role);
  if (rank <= NONE) throw new RangeError(`unknown role: ${role}`);
  return rank;
}

export function nameOf(rank) {
  return NAMES[rank];
}
