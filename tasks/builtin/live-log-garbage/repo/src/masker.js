import { prepareSecrets } from "./secrets.js";

const MASK = "***";

export function createMasker(list) {
  const secrets = prepareSecrets(list);
  let held = "";

  // Does the text run out partway through what could be a secret?
  function unfinished(text, at) {
    return secrets.some((secret) => secret.length > text.length - at && secret.startsWith(text.slice(at)));
  }

  return {
    push(input) {
      const text = held + input;
      let out = "";
      let at = 0;
      while (at < text.length) {
        const found = secrets.find((secret) => text.startsWith(secret, at));
        if (!found && unfinished(text, at)) break;
        out += found ? MASK : text[at];
        at += found ? found.length : 1;
      }
      held = text.slice(at);
      return out;
    },
    flush() {
      const rest = held;
      held = "";
      return rest;
    },
  };
}
