// Each state maps events to handlers; a timeout goes by "<timer>Timeout". `m` is the machine.
function tellAll(m, topic) {
  for (const contact of m.keypad.contacts()) m.call("notify", contact, topic, m.parcel);
}

function openDoor(m, state) {
  m.call("unlock");
  m.timers.start("door", m.options.doorSeconds);
  m.go(state);
}

function doorTimeout(m) {
  m.call("alarm");
  m.timers.start("door", m.options.doorSeconds);
}

function share(m, { code, contact }) {
  if (m.keypad.allow(code, contact)) m.call("notify", contact, "ready", m.parcel);
}

function holdTimeout(m) {
  m.timers.stop("block");
  tellAll(m, "overdue");
  m.go("overdue");
}

function service(m) {
  m.resumeTo = m.state;
  m.go("service");
}

function miss(m, event) {
  m.missed.push(event);
}

export const STATES = {
  empty: {
    deposit(m, { parcel, code, contact }) {
      m.parcel = parcel;
      m.keypad.allow(code, contact);
      openDoor(m, "loading");
    },
    service,
  },
  loading: {
    closed(m) {
      m.timers.stop("door");
      m.timers.start("hold", m.options.holdSeconds);
      tellAll(m, "ready");
      m.go("waiting");
    },
    doorTimeout,
  },
  waiting: {
    enter(m, { code }) {
      const verdict = m.keypad.check(code);
      if (verdict === "right") {
        m.timers.stop("hold");
        tellAll(m, "collected");
        openDoor(m, "collecting");
      } else if (verdict === "wrong") {
        m.call("show", "wrong code");
      } else {
        m.timers.start("block", m.keypad.block());
        m.go("blocked");
      }
    },
    share,
    holdTimeout,
    service,
  },
  blocked: {
    enter: (m) => m.go("blocked"),
    blockTimeout: (m) => m.go("waiting"),
    share,
    holdTimeout,
    service,
  },
  overdue: {
    reclaim(m) {
      tellAll(m, "returned");
      openDoor(m, "collecting");
    },
    service,
  },
  collecting: {
    closed(m) {
      m.timers.stop("door");
      m.keypad.clear();
      m.parcel = null;
      m.go("empty");
    },
    doorTimeout,
  },
  service: {
    resume(m) {
      m.go(m.resumeTo);
      for (const event of m.missed.splice(0)) m.run(event);
    },
    holdTimeout: miss,
    blockTimeout: miss,
  },
};
