/** The tools that the guest of every language has. */

import { Failure, Output, progress, schema, tool } from "./toolhost-sdk/index.js";

export const request = tool({
  description: "Sends a request with a header.",
  parameters: {
    method: schema.string(),
    url: schema.string(),
    body: schema.optional(schema.string()),
  },
  async run({ method, url, body }) {
    const response = await fetch(url, { method, body, headers: { "X-Trial": "yes" } });
    return [response.status, response.headers.get("content-type"), await response.json()];
  },
});

export const act = tool({
  description: "Returns or fails as `how` selects.",
  parameters: { how: schema.choice(["draw", "refuse", "throw"]) },
  run({ how }) {
    progress("Acting");
    if (how === "refuse") throw new Failure("No.");
    if (how === "throw") throw new TypeError("a bug");
    const pixel =
      "89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55" +
      "0000000a4944415478da6360000000020001e527defc0000000049454e44ae426082";
    const data = Uint8Array.from(pixel.match(/../g) ?? [], (byte) => parseInt(byte, 16));
    return new Output("Drawn.", { images: [{ mediaType: "image/png", data }] });
  },
});
