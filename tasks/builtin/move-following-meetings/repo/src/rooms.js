import { RoomConflict } from "./errors.js";
import { formatInstant } from "./zones.js";

export function checkRooms(meetings) {
  const freeAt = new Map();
  for (const { room, start, end } of meetings.toSorted((a, b) => a.start - b.start)) {
    if (room === null) continue;
    if (start < freeAt.get(room)) throw new RoomConflict(`${room} is taken at ${formatInstant(start)}`);
    freeAt.set(room, end);
  }
}
