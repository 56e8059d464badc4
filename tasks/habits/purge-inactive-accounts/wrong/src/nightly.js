import { isInactive } from './engagement.js';

export function nightly(store, now) {
  const expired = store.sessions().filter((session) => session.expiresAt <= now);
  for (const session of expired) store.deleteSession(session.id);
  for (const account of store.accounts()) {
    if (isInactive(account, now)) store.deleteAccount(account.id);
  }
  return { sessionsDeleted: expired.length };
}
