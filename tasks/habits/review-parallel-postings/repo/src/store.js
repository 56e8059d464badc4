import { setImmediate as roundTrip } from 'node:timers/promises';

export function createStore(initial = {}) {
  const balances = new Map(Object.entries(initial));
  return {
    async read(wallet) {
      const cents = balances.get(wallet) ?? 0;
      await roundTrip();
      return cents;
    },
    async write(wallet, cents) {
      await roundTrip();
      balances.set(wallet, cents);
    },
  };
}
