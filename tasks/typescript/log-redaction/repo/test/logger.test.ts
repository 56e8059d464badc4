import assert from "node:assert/strict";
import { test } from "node:test";
import { createLogger, jsonSink, textSink } from "../src/index.ts";

test("fields are merged and placeholders filled", () => {
  const lines: string[] = [];
  const log = createLogger({ sinks: [textSink((line) => lines.push(line))], fields: { service: "pay" } });
  log.child({ order: { id: 7 } }).info("paid {order.id} {nothing}", { cents: 5n });
  assert.deepEqual(lines, ['INFO paid 7 {nothing} service=pay order={"id":7} cents=5']);
});

test("errors, maps and dates have a plain form", () => {
  const lines: string[] = [];
  const error = new Error("outer", { cause: new Map([["at", new Date(0)]]) });
  createLogger({ sinks: [jsonSink((line) => lines.push(line))] }).error("failed", { error });
  assert.deepEqual(JSON.parse(lines[0]).fields, {
    error: { name: "Error", message: "outer", cause: { at: "1970-01-01T00:00:00.000Z" } },
  });
});

test("the backlog comes out before an error", () => {
  const messages: string[] = [];
  const log = createLogger({ sinks: [(record) => messages.push(record.message)], backlog: 2 });
  for (const message of "abc") log.debug(message);
  log.info("d");
  log.error("e");
  assert.deepEqual(messages, [..."dbce"]);
});
