import { prepareSecrets } from "./secrets.js";

const MASK = "***";

export function createMasker(list) {
  const secrets = prepareSecrets(list);
  let held = "";

  // Does the text run out partway through what could be a secret?
  function unfinished(text, at) {
    return secrets.some((secret) => secret.length > text.length - at && secret.startsWith(text.slice(at)));
  }

  function scan(text, last) {
    let out = "";
    let at = 0;
    while (at < text.length && (last || !unfinished(text, at))) {
      const found = secrets.find((secret) => text.startsWith(secret, at));
      out += found ? MASK : text[at];
      at += found ? found.length : 1;
    }
    held = text.slice(at);
    return out;
  }

  return {
    push: (input) => scan(held + input, false),
    flush: () => scan(held, true),
  };
}
