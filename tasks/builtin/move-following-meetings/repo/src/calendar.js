import { NotFound } from "./errors.js";
import { checkRooms } from "./rooms.js";
import { makeSeries, meetings, withChange } from "./series.js";
import { formatInstant, parseInstant } from "./zones.js";

export class Calendar {
  #series = new Map();
  #issued = 0;

  #get(id) {
    const series = this.#series.get(id);
    if (!series) throw new NotFound(`no series ${id}`);
    return series;
  }

  #meeting(id, date) {
    const meeting = meetings(this.#get(id)).find((each) => each.date === date);
    if (!meeting) throw new NotFound(`${id} has no meeting on ${date}`);
    return meeting;
  }

  #save(series) {
    const next = new Map(this.#series).set(series.id, series);
    checkRooms([...next.values()].flatMap(meetings));
    this.#series = next;
  }

  #change(id, date, change) {
    this.#meeting(id, date);
    this.#save(withChange(this.#get(id), date, change));
  }

  create(fields) {
    const id = `series-${++this.#issued}`;
    this.#save(makeSeries(id, fields));
    return id;
  }

  list() {
    return [...this.#series.keys()];
  }

  occurrences(id) {
    return meetings(this.#get(id)).map((meeting) => ({
      ...meeting,
      start: formatInstant(meeting.start),
      end: formatInstant(meeting.end),
    }));
  }

  cancel(id, date) {
    this.#change(id, date, { cancelled: true });
  }

  move(id, date, start) {
    this.#change(id, date, { pinned: parseInstant(start), declined: [] });
  }

  rename(id, date, title) {
    this.#change(id, date, { title });
  }

  decline(id, date, user) {
    const { declined } = this.#meeting(id, date);
    this.#change(id, date, { declined: [...new Set([...declined, user])].sort() });
  }
}
