import { checkEvent } from "./events.js";
import { Machine } from "./machine.js";
import { withDefaults } from "./options.js";

export function initialSnapshot(options) {
  return new Machine(withDefaults(options), () => {}).save();
}

export function step(snapshot, event) {
  checkEvent(event);
  const effects = [];
  const machine = Machine.load(structuredClone(snapshot), (call, ...args) => effects.push({ call, args }));
  machine.handle({ ...event });
  return { snapshot: machine.save(), effects };
}
