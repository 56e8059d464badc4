export function createDecoder() {
  const decoder = new TextDecoder("utf-8");
  return {
    push: (bytes) => decoder.decode(bytes),
    flush: () => decoder.decode(),
  };
}
