import { readFileSync } from "node:fs";
import { Catalog, Stock, importCount } from "../src/index.js";

export const fixture = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url), "utf8");
export const articles = () => JSON.parse(fixture("articles.json"));
export const sheet = (...rows) => ["site;bin;article;count", ...rows].join("\n");
export const yearEndSheet = () => fixture("count-1231.txt");

export function load(text) {
  const stock = new Stock({ north: { "HX-0420": 150, "GT-1000": 5 }, south: { "GT-1000": 3 } });
  const result = importCount(stock, new Catalog(articles()), text);
  return { stock, result };
}
