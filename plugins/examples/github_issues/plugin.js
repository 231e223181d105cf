/**
 * Searches GitHub's issues. The plugin never sees the token: the host adds it to each request for
 * the origin that the user granted it to.
 */

import { Failure, config, need, plugin, progress, schema, tool } from "./toolhost-sdk/index.js";

/** @typedef {{ title: string, state: string, html_url: string, comments: number }} Issue */

const search_issues = tool({
  description: "Searches GitHub issues and pull requests, best match first.",
  parameters: {
    query: schema.string("Words and qualifiers, such as `repo:rust-lang/rust is:issue wasip2`."),
    limit: schema.optional(
      schema.integer("Maximum result count; default 10.", { minimum: 1, maximum: 100 }),
    ),
  },
  output: schema.object({
    total: schema.integer("The number of matches, including those past the limit."),
    issues: schema.array(
      schema.object({
        title: schema.string(),
        state: schema.string(),
        comments: schema.integer(),
        url: schema.string(),
      }),
    ),
  }),
  async run({ query, limit = 10 }) {
    progress(`Searching for ${query}`);
    const search = new URLSearchParams({ q: query, per_page: String(limit) });
    const response = await fetch(`${config.get("base_url")}/search/issues?${search}`, {
      headers: { accept: "application/vnd.github+json" },
    });
    if (!response.ok) {
      throw new Failure(`GitHub returned status ${response.status}: ${await response.text()}`);
    }
    /** @type {{ total_count: number, items: Issue[] }} */
    const { total_count, items } = await response.json();
    // The full response has kilobytes per issue, which every later request would bill again.
    const issues = items.map(({ title, state, comments, html_url: url }) => ({
      title,
      state,
      comments,
      url,
    }));
    return { total: total_count, issues };
  },
});

export const tools = plugin({
  name: "github_issues",
  version: "0.1.0",
  tools: { search_issues },
  config: [
    config.key("base_url", "The URL of the API, which differs for GitHub Enterprise.", {
      default: "https://api.github.com",
    }),
  ],
  needs: [need.http("{base_url}"), need.secret("GITHUB_TOKEN", "{base_url}")],
});
