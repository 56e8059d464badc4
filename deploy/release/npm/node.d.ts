// The parts of Node that the launcher uses.

interface Child {
  kill(signal: string): boolean;
  on(event: "exit", listener: (code: number | null, signal: string | null) => void): void;
  on(event: "error", listener: (error: Error) => void): void;
}

declare const require: { (name: string): unknown; resolve(name: string): string };

declare const process: {
  arch: string;
  argv: string[];
  pid: number;
  platform: string;
  exit(code: number): never;
  kill(pid: number, signal: string): void;
  on(signal: string, listener: () => void): void;
  removeAllListeners(signal: string): void;
};

declare module "node:child_process" {
  function spawn(file: string, args: string[], options: { stdio: "inherit" }): Child;
}

declare module "node:fs" {
  function closeSync(descriptor: number): void;
  function openSync(path: string, flags: string): number;
}

declare module "node:os" {
  const constants: { signals: Record<string, number> };
}
