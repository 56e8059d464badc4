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

test("sharing back does not outlive a revoke", () => {
  const { drive, share, roles } = setup();
  const first = share("owner", "u1");
  share("u1", "u2");
  share("u2", "u1");
  drive.revoke(first);
  assert.deepEqual(roles("u1", "u2"), [null, null]);
  assert.deepEqual(drive.visibleTo("u1"), []);
  assert.deepEqual(drive.sharesOn("roadmap").map((each) => each.gives), [null, null]);
});

test("a longer ring falls, and recovers from any of its members", () => {
  const { drive, share, roles } = setup();
  const first = share("owner", "u1");
  share("u1", "u2");
  share("u2", "u3");
  share("u3", "u1");
  drive.revoke(first);
  assert.deepEqual(roles("u1", "u2", "u3"), [null, null, null]);
  share("owner", "u3", "editor", "team");
  assert.deepEqual(roles("u1", "u2", "u3"), ["editor", "editor", "editor"]);
});

test("a ring with a second way in keeps its access", () => {
  const { drive, share, roles } = setup();
  const first = share("owner", "u1");
  share("u1", "u2");
  share("u2", "u1");
  share("owner", "u2");
  drive.revoke(first);
  assert.deepEqual(roles("u1", "u2"), ["editor", "editor"]);
});

test("sharing with yourself or your own group holds nothing up", () => {
  const { drive, share, roles } = setup();
  drive.join("u1", "@agency");
  drive.join("u2", "@agency");
  drive.join("u1", "@staff");
  share("owner", "@staff");
  share("u1", "@agency");
  share("u1", "u1", "editor", "plan");
  drive.leave("u1", "@staff");
  assert.deepEqual(roles("u1", "u2"), [null, null]);
});

test("a demotion goes round a ring, and so does a promotion", () => {
  const { drive, share, roles } = setup();
  const first = share("owner", "u1", "manager");
  share("u1", "u2", "manager");
  share("u2", "u1", "manager");
  drive.setRole(first, "editor");
  assert.deepEqual(roles("u1", "u2"), ["editor", "editor"]);
  drive.setRole(first, "viewer");
  assert.deepEqual(roles("u1", "u2"), ["viewer", null]);
  drive.setRole(first, "manager");
  assert.deepEqual(roles("u1", "u2"), ["manager", "manager"]);
});

test("a sharer is judged on the shared item, not on something under it", () => {
  const { drive, share, roles } = setup();
  const first = share("owner", "u1");
  share("owner", "u1", "manager", "plan");
  share("u1", "u2");
  drive.revoke(first);
  assert.deepEqual(roles("u1", "u2"), ["manager", null]);
});

const AFTER_EXPIRY = {
  roleOf: ({ roles }) => assert.deepEqual(roles("u2", "u3"), [null, null]),
  visibleTo: ({ drive }) => assert.deepEqual(drive.visibleTo("u3"), []),
  sharesOn: ({ drive }) => assert.deepEqual(drive.sharesOn("plan").map((each) => each.gives), [null]),
  share: ({ share }) => assert.throws(() => share("u2", "u4"), Forbidden),
};
for (const [call, check] of Object.entries(AFTER_EXPIRY)) {
  test(`an expiry cuts off those further down, as seen first by ${call}`, () => {
    const env = setup();
    env.share("owner", "u1", "editor", "roadmap", 100);
    env.share("u1", "u2");
    env.share("u2", "u3", "viewer", "plan");
    env.clock.time = 99;
    assert.deepEqual(env.roles("u2", "u3"), ["editor", "viewer"]);
    env.clock.time = 100;
    check(env);
  });
}

test("moving an item out of the sharer's reach suspends the share", () => {
  const { drive, share, roles } = setup();
  share("owner", "u1");
  share("u1", "u2", "editor", "plan");
  drive.move("plan", "archive");
  assert.deepEqual(roles("u1", "u2"), [null, null]);
  drive.move("plan", "roadmap");
  assert.deepEqual(roles("u1", "u2"), ["editor", "editor"]);
});

test("moving a folder to another root suspends the old owner's shares in it", () => {
  const { drive, share, roles } = setup();
  drive.createRoot("legal", "counsel");
  share("owner", "u1", "editor", "plan");
  drive.move("roadmap", "legal");
  assert.deepEqual(roles("counsel", "owner", "u1"), ["manager", null, null]);
  share("counsel", "owner", "editor", "legal");
  assert.deepEqual(roles("u1"), ["editor"]);
});

test("a group that leaves a group takes its members and their shares along", () => {
  const { drive, share, roles } = setup();
  drive.join("u1", "@interns");
  drive.join("@interns", "@design");
  drive.join("@design", "@staff");
  drive.join("u3", "@staff");
  share("owner", "@staff");
  share("u1", "u2");
  assert.deepEqual(roles("u1", "u2", "u3"), ["editor", "editor", "editor"]);
  drive.leave("@design", "@staff");
  assert.deepEqual(roles("u1", "u2", "u3"), [null, null, "editor"]);
});

test("an old share can rest on a chain of newer ones", () => {
  const { drive, share, roles } = setup();
  const temporary = ["u1", "u2", "u3"].map((user) => share("owner", user));
  share("u3", "u4");
  share("u2", "u3");
  share("u1", "u2");
  share("owner", "u1");
  for (const id of temporary) drive.revoke(id);
  assert.deepEqual(roles("u1", "u2", "u3", "u4"), ["editor", "editor", "editor", "editor"]);
});
