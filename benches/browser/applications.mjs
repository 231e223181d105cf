// One task in each of six widget libraries. `state` is an expression that the page evaluates, and
// the task succeeds if its value equals `expected`.

const includeScript = (path) => `<script src="/node_modules/${path}"></script>`;
const includeStyle = (path) => `<link rel="stylesheet" href="/node_modules/${path}">`;
const JQUERY = includeScript("jquery/dist/jquery.min.js");
const GRID_DATA = `
  const fields = ["id", "name", "city", "age"];
  const data = Array.from({ length: 200 }, (_, index) => ({
    id: index + 1,
    name: "Person " + (index + 1),
    city: ["Oslo", "Lima", "Pune"][index % 3],
    age: 20 + ((index * 7) % 50),
  }));`;
const PYTHON_SOURCE =
  'def greet(name):\n    if name:\n\n        return f"Hi {name}"\nprint(greet("Ada"))';

/** Scrolls to a row that is not rendered at first, and changes its city. */
async function editCity(page, openEditor) {
  while (!page.has('"Person 60"')) await page.act("scroll_down", /^scrollable/);
  const cells = page.findAll("");
  const index = cells.findIndex(({ name }) => name === "Person 60");
  await page.act(openEditor, cells[index + 1]);
  await page.type('= "Pune"', "Rome");
  await page.act("press", undefined, "Enter");
}

export const applications = {
  Quill: {
    html: `${includeStyle("quill/dist/quill.snow.css")}${includeScript("quill/dist/quill.js")}
      <div id="editor"><p>Dear team,</p><p><br></p><p>We launch on <b>Monday</b>.</p></div>
      <script>const quill = new Quill("#editor", { theme: "snow" })</script>`,
    async solve(page) {
      await page.act("insert", /^textbox/, "\n\nRegards,\n  Ada");
      await page.act("select", /^textbox/, "Monday");
      await page.act("insert", /^textbox/, "Friday");
    },
    state: "quill.getContents().ops",
    expected: [
      { insert: "Dear team,\n\nWe launch on " },
      { attributes: { bold: true }, insert: "Friday" },
      { insert: ".\n\nRegards,\n  Ada\n" },
    ],
  },
  Monaco: {
    html: `<body aria-busy="true"><div id="editor" style="height: 300px"></div>
      ${includeScript("monaco-editor/min/vs/loader.js")}<script>
      require.config({ paths: { vs: "/node_modules/monaco-editor/min/vs" } });
      require(["vs/editor/editor.main"], () => {
        const options = { value: ${JSON.stringify(PYTHON_SOURCE)}, language: "python" };
        self.code = monaco.editor.create(document.querySelector("#editor"), options);
        document.body.ariaBusy = false;
      });</script>`,
    async solve(page) {
      await page.waitFor(/^textbox.* = /);
      await page.type(/^textbox/, page.find(/^textbox/).value.replace("Hi", "Hello"));
    },
    state: "code.getValue()",
    expected: PYTHON_SOURCE.replace("Hi", "Hello"),
  },
  "AG Grid": {
    html: `${includeScript("ag-grid-community/dist/ag-grid-community.min.js")}
      <div id="grid" style="height: 500px"></div><script>${GRID_DATA}
      const columnDefs = fields.map((field) => ({ field, editable: true }));
      agGrid.createGrid(document.querySelector("#grid"), { rowData: data, columnDefs })</script>`,
    solve: (page) => editCity(page, "double_click"),
    state: "data.filter(({ city }) => city === 'Rome').map(({ id }) => id)",
    expected: [60],
  },
  Tabulator: {
    html: `${includeStyle("tabulator-tables/dist/css/tabulator.min.css")}
      ${includeScript("tabulator-tables/dist/js/tabulator.min.js")}<div id="grid"></div>
      <script>${GRID_DATA}
      const columns = fields.map((field) => ({ field, title: field, editor: "input" }));
      const table = new Tabulator("#grid", { height: 400, data, columns })</script>`,
    solve: (page) => editCity(page, "click"),
    state: "table.getData().filter(({ city }) => city === 'Rome').map(({ id }) => id)",
    expected: [60],
  },
  Select2: {
    html: `${includeStyle("select2/dist/css/select2.min.css")}${JQUERY}
      ${includeScript("select2/dist/js/select2.min.js")}<label for="country">Country</label>
      <select id="country" style="width: 300px"><option>Chile<option>Egypt<option>Estonia</select>
      <script>$("#country").select2()</script>`,
    async solve(page) {
      await page.click(/^combobox/);
      await page.type(/^searchbox/, "Est");
      await page.click(/^option/);
    },
    state: "$('#country').val()",
    expected: "Estonia",
  },
  "jQuery UI": {
    html: `${includeStyle("jquery-ui/dist/themes/base/jquery-ui.min.css")}${JQUERY}
      ${includeScript("jquery-ui/dist/jquery-ui.min.js")}
      <label>Date <input id="date" readonly value="03/10/2031"></label>
      <script>$("#date").datepicker()</script>`,
    async solve(page) {
      await page.click(/^textbox/);
      await page.click('"Next"');
      await page.click('link "24"');
    },
    state: "$('#date').val()",
    expected: "04/24/2031",
  },
};
