// Builds the page's elements. Nothing here parses markup, so names and paths stay text.
/* exported amount, byId, code, duration, element, numberColumn, table, unpack, whole, withBar */

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Content[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id Of a block that holds JSON, gzipped and in Base64. */
function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/**
 * A table shows two lines of it, and the rest as a tooltip.
 * @param {string} text
 */
function code(text) {
  return Object.assign(element("code", "", text), { title: text });
}

/** @param {number} number */
function whole(number) {
  return number.toLocaleString("en");
}

/**
 * @param {number} number
 * @param {string} noun
 */
function amount(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {Cost} cost */
function duration({ seconds, unmeasured }) {
  if (seconds === null) return "unknown";
  const time = seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(1)} s`;
  return unmeasured ? `over ${time}` : time;
}

/**
 * @param {Content} content
 * @param {number} share From zero to one.
 */
function withBar(content, share) {
  const bar = element("div", "bar", content);
  bar.style.setProperty("--share", `${100 * share}%`);
  return bar;
}

/**
 * @template Row
 * @param {string} title
 * @param {(row: Row) => number} figure
 * @returns {Column<Row>}
 */
function numberColumn(title, figure) {
  return { title, cell: (row) => whole(figure(row)), isNumber: true };
}

/**
 * Makes rows only as they are asked for, so a list may have any length.
 * @template Row
 * @param {Row[]} rows
 * @param {Column<Row>[]} columns
 */
function table(rows, columns) {
  if (rows.length === 0) return element("p", "", "None.");
  /** @type {(tag: "th" | "td", content: (column: Column<Row>) => Content) => Node} */
  const line = (tag, content) =>
    element(
      "tr",
      "",
      ...columns.map((column) => element(tag, column.isNumber ? "number" : "", content(column))),
    );
  const [body, more] = [element("tbody", ""), element("button", "")];
  /** @param {number} count */
  const extend = (count) => {
    const next = rows.slice(body.rows.length, body.rows.length + count);
    body.append(...next.map((row) => line("td", (column) => column.cell(row))));
    more.textContent = `Show more (${whole(rows.length - body.rows.length)} left)`;
    more.hidden = body.rows.length === rows.length;
  };
  more.addEventListener("click", () => extend(MORE_ROWS));
  extend(FIRST_ROWS);
  return element(
    "div",
    "",
    element(
      "table",
      "",
      element(
        "thead",
        "",
        line("th", (it) => it.title),
      ),
      body,
    ),
    more,
  );
}
