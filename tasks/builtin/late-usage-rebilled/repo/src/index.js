export { Billing } from "./billing.js";
export { renderInvoice } from "./render.js";
