/**
 * Completes the engine's `fetch`. The host never follows a redirect, so each one is a new request,
 * which it checks against the plugin's grants.
 */

import { parseJson } from "../json.js";
import { assertInCall } from "./phase.js";

const MAX_REDIRECT_COUNT = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const CREDENTIAL_HEADERS = ["authorization", "cookie", "proxy-authorization"];
const BODY_HEADERS = ["encoding", "language", "length", "location", "type"].map(
  (suffix) => `content-${suffix}`,
);

const sendRequest = globalThis.fetch;
const cloneRequest = Request.prototype.clone;
// The native one, since the bare name would bundle the tables of every encoding.
const decoder = new globalThis.TextDecoder();

// The engine's `Request` discards the `redirect` option.
globalThis.Request = new Proxy(Request, {
  construct(target, [input, options], newTarget) {
    const request = Reflect.construct(target, [input, options], newTarget);
    return setProperties(request, { redirect: options?.redirect ?? input?.redirect ?? "follow" });
  },
});

Request.prototype.clone = function clone() {
  return setProperties(cloneRequest.call(this), { redirect: this.redirect });
};

// The engine's method throws on invalid UTF-8, which the standard replaces with U+FFFD.
Response.prototype.text = async function text() {
  return decoder.decode(await this.arrayBuffer());
};

Response.prototype.json = async function json() {
  return parseJson(await this.text());
};

globalThis.fetch = async function fetch(input, options) {
  assertInCall("fetch");
  const request = new Request(input, options);
  const { redirect, signal } = request;
  let { method } = request;
  let url = new URL(request.url);
  // Buffered, because a 307 or 308 repeats it.
  let body = request.body ? await request.arrayBuffer() : undefined;
  const headers = new Headers(request.headers);

  for (let redirectCount = 0; redirectCount <= MAX_REDIRECT_COUNT; redirectCount++) {
    const response = await sendRequest(url.href, { method, headers, body, signal });
    const { status } = response;
    const location = response.headers.get("location");
    if (!REDIRECT_STATUSES.includes(status) || location === null || redirect === "manual") {
      const properties = { url: response.url, redirected: redirectCount > 0 };
      return setProperties(method === "HEAD" ? response : decompressBody(response), properties);
    }
    if (redirect === "error") {
      throw new TypeError(`${url} redirects to ${location}, and the redirect option is "error".`);
    }
    await response.body?.cancel();

    const nextUrl = new URL(location, url);
    if (!["http:", "https:"].includes(nextUrl.protocol)) {
      throw new TypeError(`${url} redirects to ${location}, which is not an HTTP URL.`);
    }
    if (nextUrl.origin !== url.origin) CREDENTIAL_HEADERS.forEach((name) => headers.delete(name));
    if (status === 303 ? method !== "HEAD" : status < 303 && method === "POST") {
      method = "GET";
      body = undefined;
      BODY_HEADERS.forEach((name) => headers.delete(name));
    }
    url = nextUrl;
  }
  throw new TypeError(`${request.url} exceeds the limit of ${MAX_REDIRECT_COUNT} redirects.`);
};

/**
 * Decodes the `content-encoding`, which some servers apply without an `accept-encoding`.
 *
 * @param {Response} response
 */
function decompressBody(response) {
  const { headers, status, statusText } = response;
  const format = headers.get("content-encoding")?.toLowerCase();
  if ((format !== "gzip" && format !== "deflate") || !response.body) return response;
  const body = response.body.pipeThrough(new DecompressionStream(format));
  return new Response(body, { headers, status, statusText });
}

/** @type {<T extends object>(target: T, properties: object) => T} */
function setProperties(target, properties) {
  for (const [name, value] of Object.entries(properties)) {
    Object.defineProperty(target, name, { value, configurable: true });
  }
  return target;
}
