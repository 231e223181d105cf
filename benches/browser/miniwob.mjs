// Scripted solutions of MiniWoB++ tasks. Each receives the page and the task's instruction.

const MONTHS =
  "January February March April May June July August September October November December".split(
    " ",
  );
const GRID_POSITIONS = [
  "top left",
  "top center",
  "top right",
  "center left",
  "center",
  "center right",
  "bottom left",
  "bottom center",
  "bottom right",
];

const listQuoted = (query) => Array.from(query.matchAll(/"(.*?)"/g), ([, text]) => text);
const parseOrdinal = (query) => Number(query.match(/(\d+)(st|nd|rd|th)/)[1]) - 1;
const matchName = (role, name) => new RegExp(`^${role} ${RegExp.escape(JSON.stringify(name))}`);
const parsePosition = ({ text }) => JSON.parse(`[${text.match(/\[at (.*?)\]/)[1]}]`);
const parseRgb = ({ text }) =>
  text
    .match(/rgb\((.*?)\)/)[1]
    .split(",")
    .map(Number);

async function submitText(page, text) {
  await page.type(
    page.findAll(/^textbox/).find(({ value }) => !value),
    text,
  );
  await page.submit();
}

async function fillForm(page, texts) {
  const fields = page.findAll(/^(textbox|password)/);
  for (const [index, text] of texts.entries()) await page.type(fields[index], text);
  await page.submit();
}

async function selectInputs(page, query) {
  const names = query.match(/Select (.*) and click/)[1].split(", ");
  for (const name of names.filter((name) => name !== "nothing")) {
    await page.click(matchName("(checkbox|radio)", name));
  }
  await page.submit();
}

async function findLinkInTabs(page, query) {
  const link = matchName("clickable", listQuoted(query)[0]);
  for (const tab of page.findAll(/^tab /)) {
    if (!page.has(link)) await page.click(tab);
  }
  await page.click(link);
}

async function pickDate(page, date) {
  const [month, day, year] = date.split("/").map(Number);
  await page.click("[readonly]");
  for (let count = 0; count < 24; count++) {
    await page.waitFor('"Next"');
    const [, shownMonth, shownYear] = page.outline.match(/^- text: ([A-Z][a-z]+) (\d{4})$/m);
    const distance = (year - shownYear) * 12 + month - 1 - MONTHS.indexOf(shownMonth);
    if (distance === 0) break;
    await page.click(distance < 0 ? '"Prev"' : '"Next"');
  }
  await page.click(`link "${day}"`);
}

async function moveSlider(page, query) {
  const expected = Number(query.match(/Select (-?\d+)/)[1]);
  const handle = page.find("ui-slider-handle");
  for (let count = 0; count < 200; count++) {
    const value = Number(page.texts.find((text) => /^-?\d+$/.test(text)));
    if (value === expected) break;
    await page.act("press", handle, value > expected ? "ArrowLeft" : "ArrowRight");
  }
}

async function openEmail(page, query) {
  await page.click(new RegExp(`^clickable "${query.match(/email by (\w+)/)[1]} `));
}

async function clickEmailIcon(page, query) {
  const [, sender, icon] = query.match(/email by (\w+) and click the (\w+)/);
  await page.click(new RegExp(`span\\.${icon}.* in "${sender} `));
}

async function dragItem(page, query, getDestinationIndex) {
  const items = page.findAll(/^(clickable|draggable) "\w/);
  const [, name, destination] = query.match(/Drag (\S+) (.*)\./);
  const index = items.findIndex((item) => item.name === name);
  await page.act("drag", items[index], items.at(getDestinationIndex(destination, index)).ref);
}

const clickQuoted = (role) => (page, query) => page.click(matchName(role, listQuoted(query)[0]));
const enterQuoted = (page, query) => fillForm(page, listQuoted(query));

export const solutions = {
  "ascending-numbers": async (page) => {
    // The first click replaces the numbers with unnamed squares.
    const positions = Array.from("12345", (number) => parsePosition(page.find(`"${number}"`)));
    for (const [x, y] of positions) await page.call({ actions: [{ action: "click", x, y }] });
  },
  "book-flight": async (page, query) => {
    const [, goal, from, to, date] = query.match(
      /the (\w+) one-way flight from: (.*) to: (.*) on (.*)\./,
    );
    for (const [field, airport] of [
      ['"From:"', from],
      ['"To:"', to],
    ]) {
      await page.type(field, airport);
      const option = new RegExp(`^(clickable|menuitem) ".*${RegExp.escape(airport)}`);
      await page.waitFor(option);
      await page.click(option);
    }
    await pickDate(page, date);
    await page.submit();
    const buttons = page.findAll('"Book flight for');
    const durations = Array.from(
      page.outline.matchAll(/^- text: .*?(\d+)h (\d+)m/gm),
      ([, hours, minutes]) => hours * 60 + Number(minutes),
    );
    const costs =
      goal === "shortest" ? durations : buttons.map(({ name }) => Number(name.split("$")[1]));
    await page.click(buttons[costs.indexOf(Math.min(...costs))]);
  },
  "choose-date": async (page, query) => {
    await pickDate(page, query.match(/[\d/]+/)[0]);
    await page.submit();
  },
  "choose-list": async (page, query) => {
    await page.act("select", /^select/, query.match(/Select (.*) from the list/)[1]);
    await page.submit();
  },
  "click-button": clickQuoted("button"),
  "click-button-sequence": async (page) => {
    for (const name of ["ONE", "TWO"]) await page.click(`button "${name}"`);
  },
  "click-checkboxes": selectInputs,
  "click-checkboxes-large": selectInputs,
  "click-collapsible": async (page) => {
    await page.click(/^tab "Section/);
    await page.submit();
  },
  "click-collapsible-2": findLinkInTabs,
  "click-dialog": (page) => page.click('button "Close"'),
  "click-dialog-2": (page, query) =>
    page.click(matchName("button", listQuoted(query)[0].replace(/^x$/, "Close"))),
  "click-link": clickQuoted("clickable"),
  "click-menu": async (page, query) => {
    const path = query
      .replace("Select ", "")
      .split(">")
      .map((name) => matchName("menuitem", name));
    for (const [index, item] of path.entries()) {
      await page.waitFor(item);
      await page.act(index < path.length - 1 ? "hover" : "click", item);
    }
  },
  "click-option": selectInputs,
  "click-pie": async (page, query) => {
    await page.click('clickable "+"');
    await page.act("wait");
    await clickQuoted("clickable")(page, query);
  },
  "click-scroll-list": async (page, query) => {
    const names = query.match(/Select (.*) from the scroll/)[1].split(", ");
    await page.act("select", /^select/, JSON.stringify(names));
    await page.submit();
  },
  "click-shades": async (page, query) => {
    const channel = ["red", "green", "blue"].indexOf(query.match(/shades of (\w+)/)[1]);
    for (const swatch of page.findAll(/^clickable.*rgb\(/)) {
      const rgb = parseRgb(swatch);
      if (rgb[channel] === Math.max(...rgb)) await page.click(swatch);
    }
    await page.submit();
  },
  "click-tab": (page, query) => page.click(`link "${query.match(/Tab #\d/)[0]}"`),
  "click-tab-2": findLinkInTabs,
  "click-tab-2-hard": findLinkInTabs,
  "click-test": (page) => page.click(/^button/),
  "click-test-2": (page) => page.click('button "ONE"'),
  "copy-paste": (page) => submitText(page, page.find(/^textbox.* = /).value),
  "copy-paste-2": (page, query) =>
    submitText(page, page.find(/^textbox.* = /, parseOrdinal(query)).value),
  "drag-box": async (page) => {
    await page.act("drag", '"s"', page.find('"L"').ref);
    await page.submit();
  },
  "drag-items": (page, query) =>
    dragItem(page, query, (destination, index) => {
      const indices = { top: 0, bottom: -1, up: index - 1, down: index + 1 };
      return indices[destination.match(/top|bottom|up|down/)] ?? parseOrdinal(destination);
    }),
  "drag-items-grid": (page, query) =>
    dragItem(page, query, (destination, index) => {
      const offset = { up: -3, down: 3, left: -1, right: 1 }[destination.split(" by ")[0]];
      return offset ? index + offset : GRID_POSITIONS.indexOf(destination.replace("to the ", ""));
    }),
  "drag-sort-numbers": async (page) => {
    for (let index = 0; index < 3; index++) {
      const items = page.findAll(/^(clickable|draggable) "-?\d+"/).slice(index);
      const [lowest] = items.toSorted((left, right) => left.name - right.name);
      if (lowest !== items[0]) await page.act("drag", lowest, items[0].ref);
    }
    await page.submit();
  },
  "email-inbox-delete": clickEmailIcon,
  "email-inbox-forward": async (page, query) => {
    await openEmail(page, query);
    await page.click('clickable "Forward"');
    await page.type(/^textbox/, query.match(/ to (\w+)\.$/)[1]);
    await page.click("#send-forward");
  },
  "email-inbox-important": clickEmailIcon,
  "email-inbox-reply": async (page, query) => {
    await openEmail(page, query);
    await page.click('clickable "Reply"');
    await page.type(/^textbox/, listQuoted(query)[0]);
    await page.click("#send-reply");
  },
  "enter-date": async (page, query) => {
    const [month, day, year] = query.match(/\d+/g);
    await page.type(/^date/, `${year}-${month}-${day}`);
    await page.submit();
  },
  "enter-password": (page, query) => fillForm(page, Array(2).fill(listQuoted(query)[0])),
  "enter-text": enterQuoted,
  "enter-text-2": (page, query) => {
    const [text] = listQuoted(query);
    return fillForm(page, [query.includes("upper") ? text.toUpperCase() : text.toLowerCase()]);
  },
  "enter-time": async (page, query) => {
    const [, hour, minute, period] = query.match(/(\d+):(\d+) (\w+)/);
    await page.type(
      /^time/,
      `${(hour % 12) + (period === "PM" ? 12 : 0)}:${minute}`.padStart(5, "0"),
    );
    await page.submit();
  },
  "find-word": (page, query) => {
    const words = page.texts[1].split(" ");
    return submitText(
      page,
      words.at(query.includes("last") ? -1 : parseOrdinal(query)).replace(/\W/g, ""),
    );
  },
  "focus-text-2": (page, query) => page.click(page.find(/^textbox/, parseOrdinal(query))),
  "form-sequence": async (page, query) => {
    await moveSlider(page, query);
    await page.click(page.find(/^checkbox/, parseOrdinal(query)));
    await page.submit();
  },
  "grid-coordinate": (page, query) => page.click(`circle#${query.match(/\(.*\)/)[0]}`),
  "guess-number": async (page) => {
    let [low, high] = [0, 9];
    while (low <= high) {
      const guess = (low + high) >> 1;
      await fillForm(page, [guess]);
      if (page.outline.includes(`higher than ${guess}`)) low = guess + 1;
      else if (page.outline.includes(`lower than ${guess}`)) high = guess - 1;
      else break;
    }
  },
  "highlight-text": async (page) => {
    await page.act("select", undefined, page.texts[1]);
    await page.submit();
  },
  "login-user": enterQuoted,
  "multi-layouts": async (page, query) => {
    const [, genre, director, year] = query.match(
      /for (.*) movies directed by (.*) from year (\d+)/,
    );
    const values = { genre, director, year, released: year };
    const labels = page.outline
      .split("\n")
      .slice(3)
      .filter((line) => !line.startsWith("- textbox"));
    const keys = labels.flatMap(
      (line) => line.toLowerCase().match(/genre|director|year|released/) ?? [],
    );
    const fields = page.findAll(/textbox "/);
    for (const [index, field] of fields.entries()) await page.type(field, values[keys[index]]);
    await page.click(/^(button|clickable) "(Submit|Search|Go!)"/);
  },
  "navigate-tree": async (page, query) => {
    const item = matchName("clickable", listQuoted(query)[0]);
    while (!page.has(item)) await page.click("expandable-hitarea");
    await page.click(page.find(item, -1));
  },
  "odd-or-even": async (page) => {
    for (const [index, number] of page.texts.slice(1, 4).entries()) {
      await page.click(page.find(number % 2 ? 'button "Odd"' : 'button "Even"', index));
    }
    await page.submit();
  },
  "phone-book": async (page, query) => {
    const [, name, property] = query.match(/Find (\S+) .* their (\w+)/);
    while (!page.outline.includes(`heading "${name}"`)) await page.click('link ">"');
    await page.click(page.find(/^clickable/, ["phone", "email", "address"].indexOf(property)));
  },
  "read-table": (page, query) =>
    submitText(page, new Map(page.rows).get(query.match(/value of (.*) into/)[1])),
  "read-table-2": (page) => {
    const labels = page.texts.slice(1, 3).map((label) => label.replace(":", ""));
    return fillForm(
      page,
      labels.map((label) => new Map(page.rows).get(label)),
    );
  },
  "scroll-text": (page, query) => {
    const words = page.find(/^textbox/).value.match(/\w+/g);
    return submitText(page, words.at(query.includes("last") ? -1 : 0));
  },
  "scroll-text-2": async (page, query) => {
    const direction = query.includes("bottom") ? "down" : "up";
    const field = new RegExp(`^textbox.*can scroll [a-z, ]*${direction}`);
    while (page.has(field)) await page.act(`scroll_${direction}`, field);
    await page.submit();
  },
  "search-engine": async (page, query) => {
    const index = parseOrdinal(query);
    await fillForm(page, listQuoted(query).slice(0, 1));
    if (index >= 3) await page.click(`link "${Math.floor(index / 3) + 1}"`);
    await page.click(page.find(/^link "[A-Za-z]/, index % 3));
  },
  "sign-agreement": async (page, query) => {
    const [name, button = "Cancel"] = listQuoted(query);
    while (name && page.has(/can scroll [a-z, ]*down/)) await page.act("scroll_down", /^textbox/);
    if (name) await page.type('textbox "Name"', name);
    await page.click(`button "${button}"`);
  },
  "simple-arithmetic": (page) => {
    const [left, operator, right] = page.texts[1].split(" ");
    return submitText(page, { "+": +left + +right, "-": left - right, x: left * right }[operator]);
  },
  "social-media": async (page, query) => {
    const [user, label] = [query.match(/@\w+/)[0], listQuoted(query)[0]];
    const icon = /Reply|Retweet|Like/.test(label) ? label.toLowerCase() : "more";
    await page.click(new RegExp(`<span\\.${icon}.* in "\\S+ ${user} `));
    if (icon === "more") await page.click(new RegExp(`^clickable "${label}[^"]*" (in|\\[)`));
  },
  terminal: async (page, query) => {
    const runCommand = async (command) => {
      await page.type(/^textbox/, command);
      await page.act("press", undefined, "Enter");
    };
    await runCommand("ls");
    const files = (page.outline.match(/user\$ ls\n- text: (.*)/) ??
      page.outline.match(/user\$ ls (.*) user\$/))[1].split(" ");
    const extension = query.match(/extension (\.\S+)/)?.[1];
    await runCommand(
      `rm ${files.find((file) => (extension ? file.endsWith(extension) : !file.includes(".")))}`,
    );
  },
  "text-editor": async (page, query) => {
    const editor = page.find(/^textbox.* = /);
    const [, text, style] = query.match(/(?:the text (\S+)|everything) the (?:style|color) (\w+)/);
    await page.act("select", editor, text ?? editor.value);
    const button = `ql-${style.replace("italics", "italic").replace("underlined", "underline")}`;
    if (!query.includes("the color")) await page.click(button);
    else {
      await page.click("ql-picker-label");
      const colors = {
        red: "230,0,0",
        orange: "255,153,0",
        yellow: "255,255,0",
        green: "0,138,0",
        blue: "0,102,204",
        purple: "153,51,255",
      };
      await page.click(`rgb(${colors[style]})`);
    }
    await page.submit();
  },
  "text-transform": (page) => submitText(page, page.texts[1].replaceAll(" ", "")),
  "unicode-test": clickQuoted("button"),
  "use-autocomplete": async (page, query) => {
    const [prefix, suffix = ""] = listQuoted(query);
    const option = new RegExp(`^(clickable|menuitem) "(?=${prefix})[^"]*${suffix}"`);
    await page.type(/^textbox/, prefix);
    await page.waitFor(option);
    await page.click(option);
    await page.submit();
  },
  "use-slider": async (page, query) => {
    await moveSlider(page, query);
    await page.submit();
  },
  "use-spinner": async (page, query) => {
    const expected = Number(query.match(/-?\d+/)[0]);
    for (let count = 0; count < Math.abs(expected); count++) {
      await page.click(expected > 0 ? "ui-spinner-up" : "ui-spinner-down");
    }
    await page.submit();
  },
};
