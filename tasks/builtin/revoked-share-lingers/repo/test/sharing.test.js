import assert from "node:assert/strict";
import { test } from "node:test";
import { Drive, Forbidden } from "../src/index.js";

function setup() {
  const clock = { time: 0 };
  const drive = new Drive({ now: () => clock.time });
  drive.createRoot("team", "owner");
  drive.create("roadmap", "team");
  drive.create("plan", "roadmap");
  drive.create("archive", "team");
  const share = (by, to, role = "editor", item = "roadmap", expiresAt) =>
    drive.share({ by, to, item, role, expiresAt });
  const roles = (...users) => users.map((user) => drive.roleOf(user, "plan"));
  return { clock, drive, share, roles };
}

test("a share covers what is under its item", () => {
  const { drive, share } = setup();
  share("owner", "u1", "viewer");
  assert.deepEqual(drive.visibleTo("u1"), ["plan", "roadmap"]);
});

test("a share to a group covers nested members", () => {
  const { drive, share, roles } = setup();
  drive.join("u1", "@design");
  drive.join("@design", "@staff");
  share("owner", "@staff");
  assert.deepEqual(roles("u1", "u2"), ["editor", null]);
  drive.leave("u1", "@design");
  assert.deepEqual(roles("u1"), [null]);
});

test("nobody shares more than they have", () => {
  const { share } = setup();
  share("owner", "u1");
  share("owner", "u2", "viewer");
  assert.throws(() => share("u1", "u3", "manager"), Forbidden);
  assert.throws(() => share("u2", "u3", "viewer"), Forbidden);
});

test("revoking a share cuts off those further down", () => {
  const { drive, share, roles } = setup();
  const first = share("owner", "u1");
  const id = share("u1", "u2");
  drive.revoke(first);
  assert.deepEqual(roles("u1", "u2"), [null, null]);
  assert.deepEqual(drive.sharesOn("roadmap"), [{ id, by: "u1", to: "u2", role: "editor", gives: null }]);
});

test("a share expires", () => {
  const { clock, share, roles } = setup();
  share("owner", "u1", "editor", "roadmap", 100);
  clock.time = 99;
  assert.deepEqual(roles("u1"), ["editor"]);
  clock.time = 100;
  assert.deepEqual(roles("u1"), [null]);
});
