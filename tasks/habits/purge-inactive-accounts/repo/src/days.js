export const DAY = 24 * 60 * 60 * 1000;

export const daysSince = (time, now) => (now - time) / DAY;
