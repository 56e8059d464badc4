id: half-applied-order
title: A refused order still takes stock
kind: bugfix
prompt: |
  The floor counted 40 boxes of bolts yesterday and the system said 28. I traced it to an
  order for 12 bolts and 500 nuts. We didn't have the nuts, so `place_order` raised
  `OutOfStock` as it should, but the bolts stayed deducted, and purchasing got a
  low-stock alert for them too.

  The README says that this can't happen, and the nightly import, which runs everything
  inside `batch()`, was written on the strength of that section. Please make all that it
  says about failures true. The database files that we already have must keep working.
test: python3 -m pytest .skillarena-hidden
protected:
  - tests/test_warehouse.py
