// Check only what the prompt or the repository states. Here, the README names the calendar.
import assert from "node:assert/strict";
import test from "node:test";

import { daysIn } from "../src/dates.js";

test("a century is not a leap year", () => assert.equal(daysIn(1900, 2), 28));
test("every fourth century is one", () => assert.equal(daysIn(2000, 2), 29));
