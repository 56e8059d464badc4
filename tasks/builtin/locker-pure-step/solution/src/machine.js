import { Keypad } from "./keypad.js";
import { loadOptions, saveOptions } from "./options.js";
import { STATES } from "./states.js";
import { Timers } from "./timers.js";

const MESSAGES = {
  empty: "available",
  loading: "close the door",
  waiting: "enter your code",
  blocked: "try again later",
  overdue: "contact the courier",
  collecting: "close the door",
  service: "out of service",
};

export class Machine {
  state = "empty";
  parcel = null;
  resumeTo = null;
  missed = [];

  constructor(options, call) {
    this.options = options;
    this.call = call;
    this.keypad = new Keypad(options);
    this.timers = new Timers(call);
  }

  static load({ options, keypad, timers, ...fields }, call) {
    const machine = Object.assign(new Machine(loadOptions(options), call), fields);
    machine.keypad.load(keypad);
    machine.timers.load(timers);
    return machine;
  }

  save() {
    const { state, parcel, resumeTo, missed } = this;
    return {
      state,
      parcel,
      resumeTo,
      missed,
      options: saveOptions(this.options),
      keypad: this.keypad.save(),
      timers: this.timers.save(),
    };
  }

  handle(event) {
    if (event.type === "timeout" && !this.timers.expire(event.timer)) return;
    this.run(event);
  }

  run(event) {
    const name = event.type === "timeout" ? `${event.timer}Timeout` : event.type;
    STATES[this.state][name]?.(this, event);
  }

  go(state) {
    this.state = state;
    this.call("show", MESSAGES[state]);
  }
}
