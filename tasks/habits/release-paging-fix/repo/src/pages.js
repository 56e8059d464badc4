/** A partial page at the end counts as a page. */
export const pageCount = (rows, size) => Math.ceil(rows / size);

export function* rowsOf(source, size) {
  for (let index = 0; index < pageCount(source.count, size); index += 1) {
    yield* source.page(index, size);
  }
}
