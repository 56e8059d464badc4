id: restored-cart
title: Expired coupons still work for returning shoppers
kind: bugfix
prompt: |
  Finance found orders from this week that got the SPRING discount, and SPRING expired on
  1 April. I can't reproduce it with a fresh cart: applying the code is refused, and if I
  apply it in March and move the clock on, the discount goes away as it should. The one
  thing that those shoppers have in common is that they filled the cart in March and came
  back to it later.

  Please find the cause and fix it properly. Support has other tickets that say "my cart was
  different when I came back", which nobody could reproduce either. We have some 90,000 live
  sessions in the store, and emptying it is not an option.
test: node --test --test-reporter=tap ".skillarena-hidden/*.test.ts"
protected:
  - package.json
  - test/cart.test.ts
