export class WikiError extends Error {
  constructor(code, path) {
    super(`${code}: ${path}`);
    this.name = "WikiError";
    this.code = code;
    this.path = path;
  }
}
