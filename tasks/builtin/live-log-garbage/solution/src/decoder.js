export function createDecoder() {
  const decoder = new TextDecoder("utf-8");
  return {
    push: (bytes) => decoder.decode(bytes, { stream: true }),
    flush: () => decoder.decode(),
  };
}
