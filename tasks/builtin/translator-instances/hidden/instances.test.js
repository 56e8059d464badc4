import assert from "node:assert/strict";
import { beforeEach, test } from "node:test";
import * as top from "../src/index.js";

const create = () => top.createTranslator();
// Behaviour must be the same through an instance and through the top-level exports.
const bothWays = (check) => [create(), top].forEach(check);

beforeEach(() => top.reset());

test("an instance starts fresh, whatever the default one holds", () => {
  top.addMessages("en", { hi: "Hi" });
  top.setLocale("de");
  const tenant = create();
  assert.equal(tenant.locale, "en");
  assert.equal(tenant.t("hi"), "hi");
  assert.equal(top.locale, "de");
});

test("every function works without its object", () => {
  bothWays((api) => {
    const { addMessages, defineFormatter, onLocaleChange, onMissing, reset } = api;
    const { setFallback, setLocale, t, withLocale } = api;
    const seen = [];
    defineFormatter("tag", (value, locale) => `${value}@${locale}`);
    addMessages("fr", { hi: "Salut {name|tag}" });
    setFallback("fr");
    onLocaleChange((next) => seen.push(next));
    onMissing((key) => seen.push(key));
    setLocale("it");
    assert.equal(withLocale("es", () => t("hi", { name: "x" })), "Salut x@es");
    t("nope");
    reset();
    assert.equal(t("hi"), "hi");
    assert.deepEqual(seen, ["it", "nope"]);
  });
});

test("plural rules are those of the locale that had the message", () => {
  bothWays((api) => {
    api.addMessages("en", { n: { one: "one", other: "other" } });
    api.setLocale("fr-CA");
    assert.equal(api.t("n", { count: 0 }), "other");
    api.addMessages("fr", { n: { one: "un", other: "autre" } });
    assert.equal(api.t("n", { count: 0 }), "un");
  });
});

test("overriding a shared catalog affects one instance only", () => {
  const stock = { mail: { greeting: "Hello", footer: { legal: "Stock", help: "Help" } } };
  const [a, b] = [create(), create()];
  for (const api of [a, b, top]) api.addMessages("en", stock);
  a.addMessages("en", { mail: { greeting: "Howdy", footer: { legal: "A Ltd" } } });
  const late = create();
  late.addMessages("en", stock);

  const mail = (api) => ["greeting", "footer.legal", "footer.help"].map((key) => api.t(`mail.${key}`));
  assert.deepEqual(mail(a), ["Howdy", "A Ltd", "Help"]);
  for (const api of [b, top, late]) assert.deepEqual(mail(api), ["Hello", "Stock", "Help"]);
});

test("a group shared by a later addMessages does not leak either", () => {
  const addOn = { mail: { invoice: { due: { one: "1 day", other: "{count} days" } } } };
  const tenant = create();
  for (const api of [tenant, top]) {
    api.addMessages("en", { mail: { greeting: "Hello" } });
    api.addMessages("en", addOn);
  }
  top.addMessages("en", { mail: { invoice: { due: { one: "tomorrow" } } } });
  assert.equal(top.t("mail.invoice.due", { count: 1 }), "tomorrow");
  assert.equal(tenant.t("mail.invoice.due", { count: 1 }), "1 day");
});

test("the same message uses each instance's own formatter", () => {
  const [a, b, c] = [create(), create(), create()];
  a.defineFormatter("money", (n) => `$${n}`);
  b.defineFormatter("money", (n) => `${n} kr`);
  for (const api of [a, b, c]) api.addMessages("en", { total: "{n|money}" });
  assert.deepEqual([a, b, a].map((api) => api.t("total", { n: 5 })), ["$5", "5 kr", "$5"]);
  assert.throws(() => c.t("total", { n: 5 }), /unknown formatter: money/);
});

test("replacing a built-in formatter is immediate and private", () => {
  const [a, b] = [create(), create()];
  for (const api of [a, b, top]) api.addMessages("en", { shout: "{word|upper}" });
  const shout = (api) => api.t("shout", { word: "hey" });
  assert.equal(shout(a), "HEY");
  a.defineFormatter("upper", (word) => `${word}!`);
  assert.deepEqual([a, b, top].map(shout), ["hey!", "HEY", "HEY"]);
});

test("each instance reports its own missing messages once", () => {
  const seen = [];
  const apis = [create(), create(), top];
  apis.forEach((api, i) => api.onMissing((key, locale) => seen.push(`${i} ${key} ${locale}`)));
  for (const api of [...apis, ...apis]) api.t("nope");
  assert.deepEqual(seen, ["0 nope en", "1 nope en", "2 nope en"]);
});

test("locale, fallback and listeners belong to one instance", () => {
  const [a, b] = [create(), create()];
  const seen = [];
  for (const api of [b, top]) {
    api.addMessages("fr", { hi: "Salut" });
    api.onLocaleChange((next) => seen.push(next));
  }
  a.setFallback("fr");
  a.setLocale("de");
  a.withLocale("fr", () => {
    assert.deepEqual([a.locale, b.locale, top.locale], ["fr", "en", "en"]);
    assert.deepEqual([b.t("hi"), top.t("hi")], ["hi", "hi"]);
  });
  assert.deepEqual(seen, []);
});

test("locale is already current when listeners run", () => {
  bothWays((api) => {
    const seen = [];
    const stop = api.onLocaleChange((next, previous) => seen.push([next, previous, api.locale]));
    api.setLocale("de");
    api.setLocale("de");
    stop();
    api.setLocale("fr");
    assert.deepEqual(seen, [["de", "en", "de"]]);
    assert.equal(api.locale, "fr");
  });
});

test("locale follows withLocale, silently, even through a throw", () => {
  bothWays((api) => {
    let calls = 0;
    api.onLocaleChange(() => calls++);
    const nested = api.withLocale("de", () => [api.withLocale("fr", () => api.locale), api.locale]);
    assert.deepEqual(nested, ["fr", "de"]);
    const fail = () => {
      throw new Error("boom");
    };
    assert.throws(() => api.withLocale("de", fail), /boom/);
    assert.equal(api.locale, "en");
    assert.equal(calls, 0);
  });
});

test("locale stays current across reset", () => {
  bothWays((api) => {
    api.setLocale("de");
    let calls = 0;
    api.onLocaleChange(() => calls++);
    api.reset();
    assert.equal(api.locale, "en");
    api.setLocale("fr");
    assert.equal(api.locale, "fr");
    assert.equal(calls, 0);
  });
});

test("reset clears only its own instance", () => {
  const [a, b] = [create(), create()];
  for (const api of [a, b, top]) {
    api.defineFormatter("upper", () => "custom");
    api.addMessages("en", { m: "{x|upper}" });
  }
  const render = (api) => api.t("m", { x: "x" });
  assert.equal(render(a), "custom");
  a.reset();
  assert.deepEqual([a, b, top].map(render), ["m", "custom", "custom"]);
  top.reset();
  a.addMessages("en", { m: "{x|upper}" });
  assert.deepEqual([a, b, top].map(render), ["X", "custom", "m"]);
});
