// The parts of Node that these scripts use.

declare const __dirname: string;
declare const process: { argv: string[]; env: Record<string, string | undefined>; pid: number };

declare module "node:fs" {
  function realpathSync(path: string): string;
  function writeFileSync(path: string, text: string): void;
}

declare module "node:path" {
  function basename(path: string): string;
  function join(...parts: string[]): string;
}

declare module "node:worker_threads" {
  const isMainThread: boolean;
}
