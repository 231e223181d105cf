import { Failure, plugin, schema, tool } from "./toolhost-sdk/index.js";

const count_words = tool({
  description: "Counts the words in a text.",
  parameters: { text: schema.string("The text to count.") },
  run({ text }) {
    const words = text.match(/\S+/g);
    if (!words) throw new Failure("The text is empty.");
    return words.length;
  },
});

export const tools = plugin({ name: "plugin-name", version: "0.1.0", tools: { count_words } });
