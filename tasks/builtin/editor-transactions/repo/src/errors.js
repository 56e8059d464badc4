export class EditorError extends Error {
  constructor(code, message) {
    super(message);
    this.name = "EditorError";
    this.code = code;
  }
}
