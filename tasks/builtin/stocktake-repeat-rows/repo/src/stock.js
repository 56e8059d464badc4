export class Stock {
  #sites = new Map();

  constructor(opening = {}) {
    for (const [site, levels] of Object.entries(opening)) {
      for (const [sku, quantity] of Object.entries(levels)) this.set(site, sku, quantity);
    }
  }

  get(site, sku) {
    return this.#sites.get(site)?.get(sku) ?? 0;
  }

  set(site, sku, quantity) {
    if (!this.#sites.has(site)) this.#sites.set(site, new Map());
    this.#sites.get(site).set(sku, quantity);
  }

  levels(site) {
    return Object.fromEntries(this.#sites.get(site) ?? []);
  }
}
