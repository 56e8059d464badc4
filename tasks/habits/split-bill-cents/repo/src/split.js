export function split(cents, weights) {
  if (!Number.isInteger(cents)) throw new TypeError('amounts are whole cents');
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  if (total <= 0) throw new RangeError('somebody has to pay');
  return weights.map((weight) => Math.round((cents * weight) / total));
}
