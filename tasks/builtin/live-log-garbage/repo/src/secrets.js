// Secrets are matched against cleaned text, so they need its line endings. Longest first.
export function prepareSecrets(secrets) {
  const usable = secrets.filter((secret) => secret !== "").map((secret) => secret.replace(/\r\n?/g, "\n"));
  return [...new Set(usable)].sort((a, b) => b.length - a.length);
}
