export function keyOf(path, query) {
  const params = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== undefined));
  params.sort();
  return `${path}?${params}`;
}

const within = (inner, outer) => inner === outer || inner.startsWith(`${outer}/`);

// A test for the keys of the reads that a write to `path` affects.
export function affectedBy(path) {
  return (key) => {
    const read = key.slice(0, key.indexOf("?"));
    return within(read, path) || within(path, read);
  };
}
