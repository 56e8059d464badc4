export class NotFound extends Error {}

export class RoomConflict extends Error {}
