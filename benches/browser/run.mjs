// Runs scripted tasks with the `browser` tool, and exits with 1 if any fails.
//
// Usage: node run.mjs LLX PACKAGE_DIRECTORY [TASK... | sizes]. docs/browser.md lists the packages.

import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { setTimeout } from "node:timers/promises";

import { applications } from "./applications.mjs";
import { solutions } from "./miniwob.mjs";
import { McpClient, Page } from "./page.mjs";

const SEEDS = [1, 2, 3];
const REPORT_TIMEOUT_MS = 2000;
const RENDER_DELAY_MS = 3000;
const PEER_BROWSER = "/usr/bin/chromium";
const CONTENT_TYPES = {
  ".css": "text/css",
  ".html": "text/html",
  ".js": "text/javascript",
  ".svg": "image/svg+xml",
};

const [llx, packageDirectory, ...selectedTasks] = process.argv.slice(2);
/** The page that the server returns at `/`, or the script that it appends to a MiniWoB++ page. */
let markup = "";
/** The latest state that the page reported, as JSON. The solutions cannot read it. */
let reportedState;

const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url, "http://localhost");
  const contentType = CONTENT_TYPES[extname(pathname) || ".html"] ?? "application/octet-stream";
  response.setHeader("content-type", `${contentType}; charset=utf-8`);
  if (pathname === "/report") reportedState = searchParams.get("state");
  const file = await readFile(join(packageDirectory, pathname)).catch(() => "");
  response.end(pathname === "/" || pathname.endsWith(".html") ? file + markup : file);
});

function buildReporter(expression) {
  return `<script>{
    let previous;
    setInterval(() => {
      let state;
      try { state = JSON.stringify(${expression}) } catch { return }
      if (state !== previous) navigator.sendBeacon("/report?" + new URLSearchParams({ state }));
      previous = state;
    }, 50);
  }</script>`;
}

/** Returns the cause of a failure, or undefined. */
async function runTask(page, url, solve, expected) {
  page.callCount = 0;
  try {
    await page.call({ url });
    reportedState = undefined;
    await solve();
  } catch (error) {
    return error.message.split("### Page")[0].trim();
  }
  const deadline = Date.now() + REPORT_TIMEOUT_MS;
  while (reportedState !== JSON.stringify(expected) && Date.now() < deadline) await setTimeout(20);
  return reportedState === JSON.stringify(expected) ? undefined : `the state is ${reportedState}`;
}

await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
const origin = `http://127.0.0.1:${server.address().port}`;
const client = await McpClient.start(llx, ["mcp", "--browser", "--allow-host", origin]);
const page = new Page(client);
const isSelected = ([name]) => selectedTasks.length === 0 || selectedTasks.includes(name);
const results = [];

/** Prints the bytes of each application's outline, and of Playwright MCP's snapshot. */
async function compareOutlineSizes() {
  const flags = ["--headless", "--isolated", "--no-sandbox", "--allowed-origins", origin];
  const program = join(packageDirectory, "node_modules/.bin/playwright-mcp");
  const peer = await McpClient.start(program, [...flags, "--executable-path", PEER_BROWSER]);
  for (const [name, { html }] of Object.entries(applications)) {
    markup = `<!doctype html>${html}`;
    await page.call({ url: origin });
    await peer.callTool("browser_navigate", { url: origin });
    await setTimeout(RENDER_DELAY_MS);
    await page.call({});
    const snapshots = [page.outline, await peer.callTool("browser_snapshot", {})];
    const [size, peerSize] = snapshots.map((text) => Buffer.byteLength(text));
    console.log(`${name}: ${size} bytes, Playwright MCP ${peerSize}`);
  }
  peer.close();
}

function recordResult(name, failures) {
  results.push(failures.length === 0);
  console.log(`${name}: ${failures.join("\n") || "passed"}`);
}

for (const [name, { html, solve, state, expected }] of Object.entries(applications).filter(
  isSelected,
)) {
  markup = `<!doctype html>${html}${buildReporter(state)}`;
  const failure = await runTask(page, origin, () => solve(page), expected);
  recordResult(name, failure ? [`${failure}\n${page.outline}`] : []);
}
for (const [name, solve] of Object.entries(solutions).filter(isSelected)) {
  const failures = [];
  for (const seed of SEEDS) {
    // The time limit is lifted, and the scoreboard is hidden.
    markup = `<style>#reward-display, #click-canvas { display: none !important }</style>
      <script>addEventListener("load", () => {
        core.EPISODE_MAX_TIME = 600_000;
        Math.seedrandom("${seed}");
        core.startEpisodeReal();
      })</script>${buildReporter("WOB_RAW_REWARD_GLOBAL")}`;
    const url = `${origin}/miniwob/html/miniwob/${name}.html`;
    const failure = await runTask(page, url, () => solve(page, page.texts[0]), 1);
    if (failure) failures.push(`seed ${seed}: ${failure}\n${page.outline}`);
  }
  recordResult(name, failures);
}
if (selectedTasks.includes("sizes")) await compareOutlineSizes();
else console.log(`${results.filter(Boolean).length} of ${results.length} tasks passed.`);
process.exitCode = results.every(Boolean) ? 0 : 1;
client.close();
server.close();
server.closeAllConnections();
