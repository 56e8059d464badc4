import type { Coupon, CouponSpec } from "./types.ts";

export function fixTerms(code: string, spec: CouponSpec): Coupon {
  return {
    code,
    percent: spec.percent,
    expiresAt: spec.expiresAt && new Date(spec.expiresAt),
    maxDiscount: spec.maxDiscount ?? Infinity,
    excluded: new Set(spec.excluded),
  };
}

export function hasExpired(coupon: Coupon, now: Date): boolean {
  return coupon.expiresAt !== undefined && now >= coupon.expiresAt;
}

export function covers(coupon: Coupon, category: string): boolean {
  return !Array.from(coupon.excluded).includes(category);
}
