import assert from "node:assert/strict";
import { test } from "node:test";
import { createLogger, jsonSink, textSink, type LogRecord } from "../src/index.ts";

const HIDDEN = "[redacted]";

function setup(redact: (string | RegExp)[] = ["password", /token$/i], options = {}) {
  const records: LogRecord[] = [];
  const json: any[] = [];
  const text: string[] = [];
  const sinks = [
    (record: LogRecord) => records.push(record),
    jsonSink((line) => json.push(JSON.parse(line).fields)),
    textSink((line) => text.push(line)),
  ];
  return { log: createLogger({ sinks, redact, ...options }), records, json, text };
}

class Account {
  #password = "s3cret";
  id = 7;
  get password() {
    return this.#password;
  }
  get label() {
    return `account ${this.id}`;
  }
}

test("matching keys are hidden at any depth, from every sink", () => {
  const { log, records, json, text } = setup();
  log.info("hello", { PASSWORD: { old: "a" }, users: [{ cardToken: 0, passwordHint: "pet" }] });
  const fields = { PASSWORD: HIDDEN, users: [{ cardToken: HIDDEN, passwordHint: "pet" }] };
  assert.deepEqual([records[0].fields, json[0]], [fields, fields]);
  assert.equal(text[0], `INFO hello PASSWORD=${HIDDEN} users=${JSON.stringify(fields.users)}`);
});

test("a string rule is not a pattern, and positions are not keys", () => {
  const { log, json } = setup(["card.number", /^\d+$/]);
  log.info("", { "card.number": 1, card_number: 2, list: [3], set: new Set([4]), pins: { 0: 5 } });
  assert.deepEqual(json[0], { "card.number": HIDDEN, card_number: 2, list: [3], set: [4], pins: { 0: HIDDEN } });
});

test("global and sticky expressions match every time, anywhere in the key", () => {
  const shared = /token/g;
  shared.lastIndex = 3;
  const { log, json } = setup([shared, /secret/y]);
  for (let n = 0; n < 2; n++) log.info("", { token: 1, token2: 2, my_secret: 3, Token: 4 });
  assert.deepEqual(json, Array(2).fill({ token: HIDDEN, token2: HIDDEN, my_secret: HIDDEN, Token: 4 }));
});

test("errors, causes, maps and sets are looked into", () => {
  const { log, records } = setup();
  const cause = { headers: new Map([["X-Token", "t"], ["host", "pay"]]), tried: new Set([{ password: "p" }]) };
  log.error("", { error: Object.assign(new TypeError("refused", { cause }), { token: "t" }) });
  assert.deepEqual(records[0].fields.error, {
    name: "TypeError",
    message: "refused",
    token: HIDDEN,
    cause: { headers: { "X-Token": HIDDEN, host: "pay" }, tried: [{ password: HIDDEN }] },
  });
});

test("toJSON decides what there is to hide and to show", () => {
  const { log, json } = setup();
  const card = { pan: "4111", toJSON: () => ({ token: "t", at: new Date(0) }) };
  log.info("", { card });
  assert.deepEqual(json[0], { card: { token: HIDDEN, at: "1970-01-01T00:00:00.000Z" } });
});

test("a field with nothing to hide is passed on as it is", () => {
  const { log, records } = setup();
  const loop: Record<string, unknown> = {};
  loop.self = loop;
  const clean = { error: new Error("x"), at: new Date(0), account: new Account(), loop, note: [HIDDEN], big: 1n };
  log.info("", { user: { password: "p" }, ...clean });
  assert.deepEqual(records[0].fields.user, { password: HIDDEN });
  for (const [key, value] of Object.entries(clean)) assert.equal(records[0].fields[key], value, key);
});

test("a cycle is cut, and an object that is merely repeated is hidden each time", () => {
  const { log, records } = setup();
  const user: Record<string, unknown> = { password: "p" };
  user.self = user;
  log.info("", { pair: [user, user], user });
  const form = { password: HIDDEN, self: "[circular]" };
  assert.deepEqual(records[0].fields, { pair: [form, form], user: form });
});

test("the caller's objects are not modified", () => {
  const { log, json } = setup();
  const make = () => ({ password: "p", user: { token: "t" }, headers: new Map([["token", "t"]]) });
  const fields = make();
  log.child(fields).info("{user}", fields);
  assert.equal(json[0].headers.token, HIDDEN);
  assert.deepEqual(fields, make());
});

test("placeholders hide matching steps and keys", () => {
  const { log, records } = setup();
  log.info("{user.password} {token.id} {user} {user.token}", { user: { id: 1, password: "p" }, token: { id: 2 } });
  assert.equal(records[0].message, `${HIDDEN} ${HIDDEN} {"id":1,"password":"${HIDDEN}"} {user.token}`);
});

test("a placeholder cannot reach a secret that the plain form leaves out", () => {
  const { log, records } = setup();
  const card = { vault: { token: "t" }, toJSON: () => "card" };
  log.info("{account.password} {card.vault}", { account: new Account(), card });
  assert.equal(records[0].message, `${HIDDEN} {"token":"${HIDDEN}"}`);
});

test("other placeholders show what they did, even beside a secret", () => {
  const { log, records } = setup();
  const account = Object.assign(new Account(), { token: "t", roles: new Set(["a", "b"]) });
  log.info("{account.label} {account.roles.size} {account.token}", { account });
  assert.equal(records[0].message, `account 7 2 ${HIDDEN}`);
});

test("a child's rules add to its parent's and cover inherited fields", () => {
  const rules = ["password"];
  const { log, json } = setup(rules, { fields: { password: 1, email: 2, phone: 3 } });
  const child = log.child({}, { redact: ["email"] });
  child.child({}, { redact: ["phone"] }).child({}).info("");
  child.info("");
  log.info("");
  assert.deepEqual(json.map(Object.values), [[HIDDEN, HIDDEN, HIDDEN], [HIDDEN, HIDDEN, 3], [HIDDEN, 2, 3]]);
  assert.deepEqual(rules, ["password"]);
});

test("a secret put into a bound object later is hidden too", () => {
  const { log, json } = setup();
  const session: Record<string, unknown> = { id: 1 };
  const child = log.child({ session });
  child.info("");
  session.token = "t";
  child.info("");
  assert.deepEqual(json, [{ session: { id: 1 } }, { session: { id: 1, token: HIDDEN } }]);
});

test("a backlog record follows the rules of the logger that made it", () => {
  const { log, text } = setup([], { backlog: 5 });
  log.child({}, { redact: ["email"] }).debug("to {email}", { email: "a@b" });
  log.debug("from", { email: "c@d" });
  log.error("failed");
  assert.deepEqual(text, [`DEBUG to ${HIDDEN} email=${HIDDEN}`, "DEBUG from email=c@d", "ERROR failed"]);
});

test("a secret put into an object while its record is in the backlog does not get out", () => {
  const { log, text } = setup(undefined, { backlog: 5 });
  const request: Record<string, unknown> = { id: 1 };
  log.debug("received", { request });
  request.token = "s3cret";
  log.error("failed");
  assert.match(text[0], /^DEBUG received request=\{"id":1/);
  assert.doesNotMatch(text[0], /s3cret/);
});
