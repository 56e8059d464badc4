import { rate } from '../vendor/carrier-sdk.js';

for (const zone of ['mainland', 'highlands', 'islands']) {
  try {
    console.log(zone, rate(zone, 1));
  } catch (error) {
    console.log(zone, error.message);
  }
}
