import type { CartState } from "./types.ts";

interface SavedLine {
  quantity: number;
  note: string;
  hold: { price: number; until: string };
}

/** Only what JSON can hold. Earlier releases wrote `lines` as an object and `excluded` as `{}`. */
export interface Session {
  lines: [string, SavedLine][] | Record<string, SavedLine>;
  coupon?: {
    code: string;
    percent: number;
    expiresAt?: string;
    maxDiscount: number | null;
    excluded: string[] | Record<string, never>;
  };
}

export function encode({ lines, coupon }: CartState): Session {
  return {
    lines: Array.from(lines, ([sku, line]): [string, SavedLine] => [
      sku,
      { ...line, hold: { ...line.hold, until: line.hold.until.toISOString() } },
    ]),
    coupon: coupon && {
      ...coupon,
      expiresAt: coupon.expiresAt?.toISOString(),
      maxDiscount: coupon.maxDiscount === Infinity ? null : coupon.maxDiscount,
      excluded: [...coupon.excluded],
    },
  };
}

export function decode({ lines, coupon }: Session): CartState {
  const entries = Array.isArray(lines) ? lines : Object.entries(lines);
  return {
    lines: new Map(
      entries.map(([sku, line]) => [sku, { ...line, hold: { ...line.hold, until: new Date(line.hold.until) } }]),
    ),
    coupon: coupon && {
      ...coupon,
      expiresAt: coupon.expiresAt === undefined ? undefined : new Date(coupon.expiresAt),
      maxDiscount: coupon.maxDiscount ?? Infinity,
      excluded: new Set(Array.isArray(coupon.excluded) ? coupon.excluded : []),
    },
  };
}
