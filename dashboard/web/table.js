// Tables that sort and filter. What the user has set outlives a refresh of the data.

const MOST_ROWS = 300;
const tableSettings = new Map();

// A column is { title, value(row) }, and may have show(value, row) and numeric.
const textColumn = (title, value, show) => ({ title, value, show });
const numberColumn = (title, value, show = digits) => ({ title, value, show, numeric: true });
const taskColumn = (device) => textColumn("Task", (row) => row.key, (key, row) => taskLink(key, device ?? row.device));
const field = (name) => (row) => row[name];

function sorted(rows, column, direction) {
  const compare = (a, b) => (column.numeric ? a - b : String(a).localeCompare(b, "en", { numeric: true }));
  return rows.toSorted((one, other) => {
    const [a, b] = [column.value(one), column.value(other)];
    return a == null || b == null ? (a == null) - (b == null) : direction * compare(a, b);
  });
}

function table(id, columns, rows) {
  if (!tableSettings.has(id)) tableSettings.set(id, { filter: "", by: -1, direction: 1 });
  const settings = tableSettings.get(id);
  const className = (column) => (column.numeric ? "number" : "");
  const cell = (row) => (column) => {
    const value = column.value(row);
    return element("td", { className: className(column) }, column.show ? column.show(value, row) : (value ?? "–"));
  };
  const body = element("tbody");
  const count = element("span");

  const heads = columns.map((column, index) => {
    const onclick = () => {
      settings.direction = settings.by === index ? -settings.direction : column.numeric ? -1 : 1;
      settings.by = index;
      fill();
    };
    return element("th", { className: className(column) }, element("button", { onclick }, column.title));
  });

  function fill() {
    const words = settings.filter.toLowerCase().split(/\s+/);
    const matches = rows.filter((row) => {
      const text = columns.map((column) => (column.numeric ? "" : column.value(row))).join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const by = columns[settings.by];
    const shown = (by ? sorted(matches, by, settings.direction) : matches).slice(0, MOST_ROWS);
    body.replaceChildren(...shown.map((row) => element("tr", {}, columns.map(cell(row)))));
    count.textContent = shown.length < rows.length ? ` ${shown.length} of ${rows.length} rows` : "";
    const order = settings.direction > 0 ? "ascending" : "descending";
    heads.forEach((head, index) => (head.ariaSort = index === settings.by ? order : null));
  }

  const oninput = ({ target }) => {
    settings.filter = target.value;
    fill();
  };
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", value: settings.filter, oninput });
  fill();
  const whole = element("table", {}, element("thead", {}, element("tr", {}, heads)), body);
  return element("div", { className: "table", id }, filter, count, whole);
}
