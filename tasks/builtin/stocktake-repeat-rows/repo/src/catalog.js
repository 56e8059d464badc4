const normalize = (code) => code.toUpperCase().replace(/[\s-]/g, "");

export class Catalog {
  #byCode = new Map();

  constructor(articles) {
    for (const article of articles) {
      for (const code of [article.sku, ...(article.labels ?? [])].map(normalize)) {
        if (this.#byCode.has(code)) throw new RangeError(`${code} names two articles`);
        this.#byCode.set(code, article);
      }
    }
  }

  find(code) {
    return this.#byCode.get(normalize(code));
  }
}
