export const complete = (response) => ({
  status: response?.status ?? 200,
  headers: { ...response?.headers },
  body: response?.body,
});

export async function runChain(middleware, handler, request) {
  async function from(index) {
    if (index === middleware.length) return complete(await handler(request));
    return complete(await middleware[index](request, () => from(index + 1)));
  }
  return from(0);
}
