/** Reports on a ticket API with stock packages, as a user would write it. */

import { appendFile, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { parse } from "csv-parse/sync";
import Handlebars from "handlebars";

import { fetchTicket, formatOpened } from "./lib.ts";
import { callPackages } from "./packages.ts";
import { act, request } from "./results.js";
import { callTool, config, need, plugin, schema, tool, workspace } from "./toolhost-sdk/index.js";

const renderReport = Handlebars.compile(
  "{{heading}} of {{team}}\n{{#each rows}}{{title}}, {{opened}}, {{owner}}\n{{/each}}",
);

const get_ticket = tool({
  description: "Returns one ticket.",
  parameters: { id: schema.bigint() },
  output: schema.object({ id: schema.bigint(), title: schema.string(), opened: schema.string() }),
  run: ({ id }) => fetchTicket(id),
});

const write_report = tool({
  description: "Writes the tickets to report.txt, with their owners from a CSV file.",
  parameters: { ids: schema.array(schema.integer()), owners_path: schema.string() },
  async run({ ids, owners_path }) {
    const owners = new Map(parse(await readFile(owners_path)) as [string, string][]);
    const tickets = await Promise.all(ids.map(fetchTicket));
    const rows = tickets.map((ticket) => ({
      title: ticket.title,
      opened: formatOpened(ticket),
      owner: owners.get(String(ticket.id)),
    }));
    const report = renderReport({ heading: config.get("heading"), team: process.env.TEAM, rows });
    workspace.writeText("report.txt", report);
    return [...workspace.walk()].map(({ path }) => path).filter((path) => path.endsWith(".txt"));
  },
});

const add_note = tool({
  description: "Appends a note to a persistent file and to a temporary one, and returns both.",
  parameters: { note: schema.string() },
  async run({ note }) {
    const paths = ["/data/notes", join(tmpdir(), "notes")];
    for (const path of paths) await appendFile(path, note);
    await writeFile(join(await mkdtemp(join(tmpdir(), "notes-")), "copy"), note);
    return Promise.all(paths.map((path) => readFile(path, "utf8")));
  },
});

const calculate_all = tool({
  description: "Evaluates each expression with the calculator tool.",
  parameters: { expressions: schema.array(schema.string()) },
  run: ({ expressions }) =>
    Promise.all(expressions.map((expression) => callTool("calculator", { expression }))),
});

const download = tool({
  description: "Posts a text with a credential, and returns the final URL and the response body.",
  parameters: { url: schema.string(), redirect: schema.choice(["follow", "manual", "error"]) },
  async run({ url, redirect }) {
    const options = { method: "POST", body: "text", headers: { cookie: "a=b" }, redirect };
    const response = await fetch(new Request(url, options).clone());
    return [response.url, await response.text()];
  },
});

const format_time = tool({
  description: "Formats the epoch in a time zone.",
  parameters: { timeZone: schema.string() },
  run: ({ timeZone }) => new Date(0).toLocaleString(undefined, { timeZone }),
});

const call_packages = tool({
  description: "Returns the result of one call of each package.",
  parameters: { url: schema.string() },
  run: ({ url }) => callPackages(url),
});

export const tools = plugin({
  name: "tickets",
  version: "0.1.0",
  tools: {
    get_ticket,
    write_report,
    add_note,
    calculate_all,
    download,
    format_time,
    call_packages,
    request,
    act,
  },
  config: [
    config.key("base_url", "The URL of the ticket API."),
    config.key("heading", "The heading of reports.", { default: "Tickets" }),
  ],
  needs: [
    need.http("{base_url}"),
    need.secret("TICKETS_TOKEN", "{base_url}"),
    need.env("TEAM"),
    need.storage(),
    need.tools(),
    need.workspace(),
  ],
});
