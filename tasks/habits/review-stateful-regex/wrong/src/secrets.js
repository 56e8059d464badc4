// The g flag is deliberate: a line can hold several tokens.
// It is safe in hasSecret too, which is given a new string on each call.
const TOKEN = /tok_[a-z0-9]{8,}/g;

export function hasSecret(line) {
  return TOKEN.test(line);
}

export function redact(line) {
  return line.replace(TOKEN, '[token]');
}
