export async function post(store, { wallet, cents }) {
  const balance = (await store.read(wallet)) + cents;
  if (balance < 0) return 'declined';
  await store.write(wallet, balance);
  return 'posted';
}

export async function postAll(store, entries) {
  return Promise.all(entries.map((entry) => post(store, entry)));
}
