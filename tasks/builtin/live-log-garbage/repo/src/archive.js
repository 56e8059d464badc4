import { createMasker } from "./masker.js";
import { createPipeline } from "./pipeline.js";

export function clean(bytes, { secrets = [] } = {}) {
  const pipeline = createPipeline(createMasker(secrets));
  return pipeline.push(bytes) + pipeline.flush();
}
