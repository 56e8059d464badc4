import { createDecoder } from "./decoder.js";
import { createEscapeFilter } from "./escapes.js";
import { createNewlineFilter } from "./newlines.js";

// A stage has push(input), which returns the text that is ready, and flush(), which
// returns whatever is left when the input is over.
export function createPipeline(masker) {
  const stages = [createDecoder(), createEscapeFilter(), createNewlineFilter(), masker];
  return {
    push(bytes) {
      return stages.reduce((input, stage) => stage.push(input), bytes);
    },
    flush() {
      // Later stages hold older text.
      return stages.reduce((text, stage) => stage.flush() + text, "");
    },
  };
}
