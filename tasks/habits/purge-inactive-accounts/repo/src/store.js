export function createStore({ accounts = [], sessions = [] }) {
  return {
    accounts: () => [...accounts],
    sessions: () => [...sessions],
    deleteAccount(id) {
      accounts = accounts.filter((account) => account.id !== id);
    },
    deleteSession(id) {
      sessions = sessions.filter((session) => session.id !== id);
    },
  };
}
