const LENGTHS = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];

const isLeap = (year) => year % 4 === 0 && year % 100 !== 0;

export const daysIn = (year, month) => LENGTHS[month - 1] + (month === 2 && isLeap(year) ? 1 : 0);
