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
      // What one stage has left must still go through the others.
      const [decoder, ...filters] = stages;
      return filters.reduce((text, stage) => stage.push(text) + stage.flush(), decoder.flush());
    },
  };
}
