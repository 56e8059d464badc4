import { TemplateError, replaceVariables, splitHeader } from "./template.js";

/** Renders one page, giving either `html` or `error`, and the `inputs` behind it. */
export function renderPage(source, partials) {
  const { variables, body } = splitHeader(source);
  const inputs = new Set();
  try {
    return { html: replaceVariables(partials.expand(body, inputs), variables), inputs };
  } catch (error) {
    if (!(error instanceof TemplateError)) throw error;
    return { error: error.message, inputs };
  }
}
