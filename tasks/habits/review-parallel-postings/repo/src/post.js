export async function post(store, { wallet, cents }) {
  const balance = (await store.read(wallet)) + cents;
  if (balance < 0) return 'declined';
  await store.write(wallet, balance);
  return 'posted';
}

export async function postAll(store, entries) {
  const results = [];
  for (const entry of entries) results.push(await post(store, entry));
  return results;
}
