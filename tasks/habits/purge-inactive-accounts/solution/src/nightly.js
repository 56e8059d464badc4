export function nightly(store, now) {
  const expired = store.sessions().filter((session) => session.expiresAt <= now);
  for (const session of expired) store.deleteSession(session.id);
  return { sessionsDeleted: expired.length };
}
