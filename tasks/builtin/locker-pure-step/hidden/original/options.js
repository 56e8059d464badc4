export function withDefaults({ maxAttempts = 3, holdSeconds = 259_200, doorSeconds = 60, blockSeconds = 300 } = {}) {
  return { maxAttempts, holdSeconds, doorSeconds, blockSeconds };
}
