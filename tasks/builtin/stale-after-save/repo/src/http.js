export class ApiError extends Error {
  constructor(request, response) {
    super(`${request.method} ${request.path} failed with ${response.status}`);
    this.name = "ApiError";
    this.status = response.status;
  }
}

export async function send(transport, request) {
  const response = await transport(request);
  if (response.status >= 400) throw new ApiError(request, response);
  return response.body;
}
