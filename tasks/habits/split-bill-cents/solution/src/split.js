export function split(cents, weights) {
  if (!Number.isInteger(cents)) throw new TypeError('amounts are whole cents');
  const total = weights.reduce((sum, weight) => sum + weight, 0);
  if (total <= 0) throw new RangeError('somebody has to pay');
  const shares = weights.map((weight) => Math.trunc((cents * weight) / total));
  let left = cents - shares.reduce((sum, share) => sum + share, 0);
  return shares.map((share, index) => {
    const odd = weights[index] > 0 ? Math.sign(left) : 0;
    left -= odd;
    return share + odd;
  });
}
