// The g flag is deliberate: a line can hold several tokens.
const TOKEN = /tok_[a-z0-9]{8,}/g;

export function hasSecret(line) {
  return TOKEN.test(line);
}

export function redact(line) {
  return line.replace(TOKEN, '[token]');
}
