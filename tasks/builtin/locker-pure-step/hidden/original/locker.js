import { checkEvent } from "./events.js";
import { Machine } from "./machine.js";
import { withDefaults } from "./options.js";

export function createLocker(driver, options) {
  const queue = [];
  const errors = [];
  let busy = false;

  function call(method, ...args) {
    try {
      driver[method](...args);
    } catch (error) {
      errors.push(error);
    }
  }
  const machine = new Machine(withDefaults(options), call);

  return {
    get state() {
      return machine.state;
    },

    send(event) {
      checkEvent(event);
      queue.push({ ...event });
      if (busy) return;
      busy = true;
      while (queue.length > 0) machine.handle(queue.shift());
      busy = false;
      if (errors.length > 0) throw errors.splice(0)[0];
    },
  };
}
