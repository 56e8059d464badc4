export function tickets(client) {
  return {
    list: (status) => client.get("/tickets", { status }),
    show: (id) => client.get(`/tickets/${id}`),
    comments: (id) => client.get(`/tickets/${id}/comments`),
    comment: (id, text) => client.post(`/tickets/${id}/comments`, { text }),

    // Resolves to the ticket as it now stands, for the screen to show.
    async rename(id, title) {
      await client.patch(`/tickets/${id}`, { title });
      return client.get(`/tickets/${id}`);
    },
  };
}
