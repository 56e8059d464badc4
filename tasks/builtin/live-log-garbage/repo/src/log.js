import { createMasker } from "./masker.js";
import { createPipeline } from "./pipeline.js";

const STREAMS = ["stdout", "stderr"];

export function createLog({ secrets = [], onText }) {
  const masker = createMasker(secrets);
  const streams = new Map(
    STREAMS.map((name) => [name, { pipeline: createPipeline(masker), bytes: 0, lines: 0 }]),
  );
  let ended = false;

  function deliver(name, text) {
    if (text === "") return;
    streams.get(name).lines += text.split("\n").length - 1;
    onText(name, text);
  }

  return {
    write(name, bytes) {
      if (ended) throw new Error("the log has ended");
      const stream = streams.get(name);
      if (!stream) throw new Error(`unknown stream: ${name}`);
      stream.bytes += bytes.length;
      deliver(name, stream.pipeline.push(bytes));
    },

    end() {
      if (ended) return;
      ended = true;
      for (const [name, stream] of streams) deliver(name, stream.pipeline.flush());
    },

    stats() {
      return Object.fromEntries([...streams].map(([name, { bytes, lines }]) => [name, { bytes, lines }]));
    },
  };
}
