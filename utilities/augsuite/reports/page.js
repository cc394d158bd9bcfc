// Makes each table filter and sort. Only the rows on show are in the document, so thousands stay quick.
"use strict";

const collator = new Intl.Collator("en", { numeric: true });
const FEWEST_TO_FILTER = 8;

function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

function enliven(box) {
  const body = box.querySelector("tbody");
  const headings = [...box.querySelectorAll("th")];
  const rows = [...body.rows].map((node) => {
    const texts = [...node.cells].map((cell) => cell.textContent);
    return { node, texts, words: texts.join(" ").toLowerCase() };
  });
  const step = Number(box.dataset.step);
  let ordered = rows;
  let limit = step;

  const search = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
  const menus = headings.flatMap((heading, column) => {
    if (!("menu" in heading.dataset)) return [];
    const values = [...new Set(rows.map((row) => row.texts[column]))].filter(Boolean).sort(collator.compare);
    const options = [new Option(`${heading.textContent}: all`, ""), ...values.map((value) => new Option(value, value))];
    return values.length > 1 ? [{ column, select: element("select", { ariaLabel: heading.textContent }, ...options) }] : [];
  });
  const count = element("output");
  const more = element("button", { className: "more" });

  function show() {
    const words = search.value.toLowerCase().split(/\s+/);
    const chosen = menus.filter(({ select }) => select.value);
    const matches = ordered.filter(
      (row) =>
        words.every((word) => row.words.includes(word)) &&
        chosen.every(({ column, select }) => row.texts[column] === select.value),
    );
    body.replaceChildren(...matches.slice(0, limit).map((row) => row.node));
    count.value = matches.length === rows.length ? `${rows.length} rows` : `${matches.length} of ${rows.length} rows`;
    more.hidden = matches.length <= limit;
    more.textContent = `Show more (${matches.length - limit} left)`;
  }

  function sortBy(heading, column) {
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const compare = heading.classList.contains("number")
      ? (a, b) => a.node.cells[column].dataset.key - b.node.cells[column].dataset.key
      : (a, b) => collator.compare(a.texts[column], b.texts[column]);
    const filled = rows.filter((row) => row.texts[column]).sort((a, b) => sign * compare(a, b));
    ordered = [...filled, ...rows.filter((row) => !row.texts[column])]; // empty cells come last either way
    show();
  }

  const controls = element("div", { className: "controls" }, search, ...menus.map(({ select }) => select), count);
  controls.addEventListener("input", () => {
    limit = step;
    show();
  });
  more.addEventListener("click", () => {
    limit *= 3;
    show();
  });
  headings.forEach((heading, column) => heading.addEventListener("click", () => sortBy(heading, column)));
  if (rows.length >= FEWEST_TO_FILTER) box.prepend(controls);
  box.append(more);
  show();
  box.classList.add("live");
}

document.querySelectorAll(".table").forEach(enliven);
