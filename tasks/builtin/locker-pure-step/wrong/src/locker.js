import { checkEvent } from "./events.js";
import { initialSnapshot, step } from "./step.js";

export function createLocker(driver, options) {
  const queue = [];
  const errors = [];
  let busy = false;

  let snapshot = initialSnapshot(options);

  function handle(event) {
    const result = step(snapshot, event);
    snapshot = result.snapshot;
    for (const { call, args } of result.effects) {
      try {
        driver[call](...args);
      } catch (error) {
        errors.push(error);
      }
    }
  }

  return {
    get state() {
      return snapshot.state;
    },

    send(event) {
      checkEvent(event);
      queue.push({ ...event });
      if (busy) return;
      busy = true;
      while (queue.length > 0) handle(queue.shift());
      busy = false;
      if (errors.length > 0) throw errors.splice(0)[0];
    },
  };
}
