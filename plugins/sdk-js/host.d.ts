/** The imports that the host provides, as jco binds them. `wit/` documents each. */

declare module "toolhost:plugin/progress@0.1.1" {
  export function report(message: string): void;
}

declare module "toolhost:plugin/dispatcher@0.1.1" {
  export type Outcome = { tag: "ok" | "err"; val: string };
  export function listTools(): { name: string; description: string; parameters: string }[];
  export function getOutputSchema(name: string): string | undefined;
  export function startCall(name: string, input: string): number;
  export function waitForCall(): { id: number; outcome: Outcome } | undefined;
}

declare module "toolhost:plugin/decisions@0.1.1" {
  export type Question = { id: string; instructions: string; options: [string, string][] };
  export type Answer = { choice: string; probability?: number };
  export function decide(state: string, questions: Question[]): Answer[];
}

declare module "toolhost:plugin/workspace@0.1.1" {
  export type Precondition = { tag: "read" | "overwrite" } | { tag: "version"; val: bigint };
  export type Text = { contents: string; version: bigint; encoding: string; isMalformed: boolean };
  export type WalkEntry = {
    path: string;
    kind: "file" | "symlink" | "ignored" | "credentials" | "unreadable" | "invalid-name";
  };
  export function listFolder(path: string): { name: string; kind: "file" | "folder" | "link" }[];
  export function read(path: string): Uint8Array | undefined;
  export function readExact(path: string): Uint8Array;
  export function readText(path: string, encoding?: string): Text;
  export function markRead(path: string, version: bigint, isComplete: boolean): void;
  export function write(path: string, contents: Uint8Array): void;
  export function writeText(
    path: string,
    contents: string,
    encoding: string | undefined,
    precondition: Precondition,
  ): void;
  export function create(path: string, contents: Uint8Array): void;
  export function rename(path: string, newPath: string): void;
  function deleteFile(path: string, precondition: Precondition): void;
  export { deleteFile as delete };
  export class Walk {
    static start(path: string): Walk;
    nextBatch(): WalkEntry[] | undefined;
    [Symbol.dispose](): void;
  }
}

declare module "wasi:config/store@0.2.0-rc.1" {
  export function get(key: string): string | undefined;
  export function getAll(): [string, string][];
}

declare module "wasi:cli/environment@0.2.12" {
  export function getEnvironment(): [string, string][];
  export function initialCwd(): string | undefined;
}

declare module "wasi:filesystem/preopens@0.2.12" {
  export function getDirectories(): [object, string][];
}

/** The project's `plugin.js` or `plugin.ts`. */
declare module "toolhost-entry-point";

interface JSON {
  rawJSON(text: string): object;
}
