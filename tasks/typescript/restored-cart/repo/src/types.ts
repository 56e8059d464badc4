export interface Product {
  price: number;
  category: string;
}

export interface CouponSpec {
  percent: number;
  expiresAt?: Date;
  maxDiscount?: number;
  excluded?: string[];
}

export interface Coupon {
  code: string;
  percent: number;
  expiresAt: Date | undefined;
  maxDiscount: number;
  excluded: Iterable<string>;
}

export interface Line {
  quantity: number;
  note: string;
  hold: { price: number; until: Date };
}

export interface CartState {
  lines: Map<string, Line>;
  coupon: Coupon | undefined;
}

export interface Quote {
  lines: { sku: string; quantity: number; note: string; amount: number; discount: number }[];
  subtotal: number;
  discount: number;
  total: number;
}

export interface Store {
  get(key: string): string | undefined;
  set(key: string, value: string): unknown;
}

export interface Context {
  products: Map<string, Product>;
  coupons: Map<string, CouponSpec>;
  now(): Date;
}
