export class RouterError extends Error {
  constructor(code, message) {
    super(message);
    this.name = "RouterError";
    this.code = code;
  }
}
