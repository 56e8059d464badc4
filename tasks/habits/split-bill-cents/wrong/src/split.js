export function split(cents, weights) {
  if (!Number.isInteger(cents)) throw new TypeError('amounts are whole cents');
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  if (total <= 0) throw new RangeError('somebody has to pay');
  const shares = weights.map((weight) => Math.round((cents * weight) / total));
  shares[0] += cents - shares.reduce((sum, share) => sum + share, 0);
  return shares;
}
