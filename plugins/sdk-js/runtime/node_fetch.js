/** Replaces the package `node-fetch`, which implements the same API with sockets. */

export const { Blob, File, FormData, Headers, Request, Response, fetch } = globalThis;
export default fetch;
