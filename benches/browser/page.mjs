// Drives the `browser` tool through an MCP server, using only what the tool returns.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

/** Stops a solution that makes no progress. */
const MAX_CALL_COUNT = 120;

export class McpClient {
  #process;
  #responses;

  static async start(program, args, env = process.env) {
    const client = new McpClient();
    client.#process = spawn(program, args, { env, stdio: ["pipe", "pipe", "inherit"] });
    client.#responses = createInterface({ input: client.#process.stdout })[Symbol.asyncIterator]();
    const clientInfo = { name: "benchmark", version: "0" };
    await client.#request("initialize", {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo,
    });
    return client;
  }

  /** Returns the result's text, and throws it if the call failed. */
  async callTool(name, args) {
    const { content, isError } = await this.#request("tools/call", { name, arguments: args });
    const text = content.map((part) => part.text ?? "").join("\n");
    if (isError) throw new Error(text);
    return text;
  }

  close() {
    this.#process.stdin.end();
  }

  async #request(method, params) {
    this.#process.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })}\n`);
    for (;;) {
      const { id, result, error } = JSON.parse((await this.#responses.next()).value);
      if (error) throw new Error(error.message);
      if (id === 1) return result;
    }
  }
}

/** A pattern is a regular expression, or a substring of a control's description. */
export class Page {
  outline = "";
  callCount = 0;
  #client;

  constructor(client) {
    this.#client = client;
  }

  async call(args) {
    if (++this.callCount > MAX_CALL_COUNT) throw new Error(`More than ${MAX_CALL_COUNT} calls`);
    const text = await this.#client.callTool("browser", args);
    this.outline = text.slice(text.indexOf("### Page"));
  }

  /** The text lines of the outline. */
  get texts() {
    return Array.from(this.outline.matchAll(/^- text: (.*)/gm), ([, text]) => text);
  }

  /** The cells of each row that contains only text. */
  get rows() {
    const matches = this.outline.matchAll(/^- row: (".*")$/gm);
    return Array.from(matches, ([, cells]) => cells.split(" | ").map((cell) => JSON.parse(cell)));
  }

  findAll(pattern) {
    const descriptions = this.outline.split(/\n- | \| /).filter((text) => text.includes("[ref="));
    const parseString = (text, expression) => JSON.parse(text.match(expression)?.[1] ?? '""');
    return descriptions
      .filter((text) => (pattern instanceof RegExp ? pattern.test(text) : text.includes(pattern)))
      .map((text) => ({
        text,
        ref: text.match(/\[ref=(e\d+)\]/)[1],
        name: parseString(text, /("(?:\\.|[^"\\])*")/),
        value: parseString(text, / = ("(?:\\.|[^"\\])*")/) + this.#readContinuation(text),
      }));
  }

  find(pattern, index = 0) {
    const control = this.findAll(pattern).at(index);
    if (!control) throw new Error(`No control matches ${pattern}`);
    return control;
  }

  has(pattern) {
    return this.findAll(pattern).length > 0;
  }

  /** `target` is a pattern, a control, or undefined. */
  act(action, target, text) {
    const ref = target && (target.ref ?? this.find(target).ref);
    return this.call({ actions: [{ action, ref, text }] });
  }

  click(target) {
    return this.act("click", target);
  }

  type(target, text) {
    return this.act("type", target, `${text}`);
  }

  submit() {
    return this.click(/^button "(Submit|Search|Login|OK)"/i);
  }

  async waitFor(pattern) {
    for (let count = 0; count < 4 && !this.has(pattern); count++) await this.act("wait");
  }

  #readContinuation(description) {
    const rest = this.outline.slice(this.outline.indexOf(description) + description.length);
    const lines = rest
      .match(/^(\n- continued .*)*/)[0]
      .split("\n- continued ")
      .slice(1);
    return lines.map((line) => JSON.parse(line)).join("");
  }
}
