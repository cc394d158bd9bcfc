// Opens a row's history or a past night over the page. The address says which, so a link and "back" both work.
// Nights are known by their age: 0 is the latest. Users' text only ever goes into text nodes.

const past = JSON.parse(document.getElementById("past").textContent);
const sheet = element("dialog", { className: "sheet" });
const FAILING = { F: "bad", C: "bad", K: "unsure" };
const SPANS = [30, 90];
const [WIDTH, LEFT, RIGHT] = [1000, 62, 988];
let span = 90;

const link = (text, href) => element("a", { href }, text);
const note = (...parts) => element("p", { className: "note" }, ...parts);
const mark = (text, tone) => (tone ? element("span", { className: `mark ${tone}` }, text) : text);
const nightLink = (age) => link(past.nights[age].when, `#night=${past.nights[age].id}`);
const digits = (value) => String(Number(value.toPrecision(3)));
const percent = (value) => `${value < 0.995 ? "" : "+"}${Math.round(100 * (value - 1))}%`;
const MEASURES = [
  { name: "ms", heading: "Median ms", title: () => "Median time in ms. Lower is faster", show: digits },
  {
    name: "speedup", heading: "Speed-up", title: (row) => `Speed-up over ${row.baseline}. Higher is faster`,
    show: (value) => `${digits(value)}\u00d7`,
  },
  {
    name: "relative", heading: "Against usual", show: percent, level: 1,
    title: () => "Time against the yardstick, relative to the usual. This is what is judged",
  },
];

function drawn(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// A row's numbers stay one string each until it is opened, so that a year of them loads quickly.
function readRow(number) {
  const [label, states, baseline = "", ms = "", speedup = "", relative = "", notes = []] = past.rows[number - 1];
  const noted = new Map(notes.map(([age, ...texts]) => [age, texts.map((text) => past.texts[text])]));
  const series = Object.entries({ ms, speedup, relative }).map(([name, text]) => [name, text.split(",")]);
  const values = Object.fromEntries(series);
  const at = (age) => {
    const [finding = "", reason = ""] = noted.get(age) ?? [];
    const numbers = MEASURES.map(({ name }) => [name, Number(values[name][age]) || null]);
    return { age, state: past.texts[states][age] ?? "-", finding, reason, ...Object.fromEntries(numbers) };
  };
  return { number, label, baseline, at };
}

// Each cell is [what is shown, the number to sort by]. Columns with nothing in them are left out.
function table(columns, lines) {
  const used = columns.map((_, x) => x).filter((x) => lines.some((line) => line[x][0]));
  const heading = ([text, className = "", menu]) => {
    const made = element("th", { className }, element("button", {}, text));
    if (menu) made.dataset.menu = "";
    return made;
  };
  const cell = ([shown, key], [, className = ""]) => {
    const made = element("td", { className }, shown || "");
    if (key) made.dataset.key = key;
    return made;
  };
  const body = element("tbody");
  for (const line of lines) body.append(element("tr", {}, ...used.map((x) => cell(line[x], columns[x]))));
  const head = element("thead", {}, element("tr", {}, ...used.map((x) => heading(columns[x]))));
  const grid = element("div", { className: "scroll" }, element("table", {}, head, body));
  const box = element("div", { className: "table" }, grid);
  box.dataset.step = 100;
  enliven(box);
  return box;
}

const POINT_COLUMNS = [
  ["Status", "", true], ["Finding", "", true], ...MEASURES.map(({ heading }) => [heading, "number"]), ["Reason", "prose"],
];
const pointCells = (point) => [
  [mark(past.states[point.state], FAILING[point.state])],
  [mark(point.finding, past.tones[point.finding])],
  ...MEASURES.map(({ name, show }) => [point[name] && show(point[name]), point[name]]),
  [point.reason],
];

function describe(point) {
  const { when, commit } = past.nights[point.age];
  const numbers = MEASURES.map(({ name, heading, show }) => point[name] && `${heading} ${show(point[name])}`);
  const parts = [when, commit, point.finding || past.states[point.state], ...numbers, point.reason];
  return parts.filter(Boolean).join(" \u00b7 ");
}

// `points` are oldest first. Without a measure, the chart is a strip of the nights' states.
function chart(points, title, measure, readout) {
  const [top, bottom] = [8, measure ? 118 : 30];
  const step = (RIGHT - LEFT) / points.length;
  const x = (index) => LEFT + step * (index + 0.5);
  const text = (words, at, height, anchor) => drawn("text", { x: at, y: height, "text-anchor": anchor }, words);
  const band = (index, className, gap = 0) =>
    drawn("rect", { class: className, x: LEFT + step * index, width: step * (1 - gap), y: top, height: bottom - top });
  const picture = drawn("svg", { viewBox: `0 0 ${WIDTH} ${bottom + 36}`, role: "img", "aria-label": title });

  points.forEach((point, index) => {
    const failing = FAILING[point.state];
    const tone = failing ?? (point.state === "P" ? (past.tones[point.finding] ?? "good") : "");
    if (!measure && point.state !== "-") picture.append(band(index, `state ${tone} ${failing ? "" : "pale"}`, 0.12));
    if (measure && failing) picture.append(band(index, `failure ${failing}`));
    if (failing && step > 9) picture.append(drawn("text", { class: `cross ${failing}`, x: x(index), y: 24 }, "\u00d7"));
  });
  if (measure) {
    const values = points.map((point) => point[measure.name]).filter(Boolean);
    const { level } = measure;
    const most = level ? Math.max(1.25, ...values) : 1.1 * Math.max(...values);
    const least = level ? Math.min(0.8, ...values) : 0; // so that noise looks small
    const y = (value) => bottom - ((bottom - top) * (value - least)) / (most - least);
    for (const value of [least, level ?? most / 2, most]) {
      picture.append(drawn("line", { x1: LEFT, x2: RIGHT, y1: y(value), y2: y(value) }));
      picture.append(text(value === level ? "usual" : measure.show(value), LEFT - 8, y(value) + 4, "end"));
    }
    const has = (index) => points[index]?.[measure.name];
    const moves = points.map((_, i) => (has(i) ? `${has(i - 1) ? "L" : "M"}${x(i)},${y(has(i))}` : ""));
    picture.append(drawn("path", { d: moves.join("") }));
    points.forEach((point, index) => {
      const tone = past.tones[point.finding] ?? "";
      const r = Math.max(1.2, Math.min(tone ? 4.5 : 3, step / 2));
      if (has(index)) picture.append(drawn("circle", { class: tone, cx: x(index), cy: y(has(index)), r }));
    });
  }
  const every = Math.ceil(points.length / 8);
  points.forEach((point, index) => {
    const night = past.nights[point.age];
    if ((points.length - 1 - index) % every === 0) {
      const [at, anchor] = x(index) > RIGHT - 40 ? [RIGHT, "end"] : [x(index), "middle"];
      picture.append(text(night.commit, at, bottom + 16, anchor), text(night.when.slice(0, 10), at, bottom + 30, anchor));
    }
    const target = drawn("a", { href: `#night=${night.id}`, tabindex: -1 }, band(index, "target"));
    target.addEventListener("pointerenter", () => (readout.textContent = describe(point)));
    picture.append(target);
  });
  return element("div", { className: "chart" }, element("h3", {}, title), picture);
}

function rowView(number) {
  const row = readRow(number);
  const ran = Array.from({ length: past.tracked }, (_, age) => row.at(age)).filter((point) => point.state !== "-");
  const points = ran.slice(0, span).reverse();
  const readout = element("p", { className: "note readout" }, describe(ran[0]));
  const spans = [...SPANS.filter((nights) => nights < ran.length), ran.length].map((nights) => {
    const onclick = () => {
      span = nights === ran.length ? Infinity : nights;
      route();
    };
    return element("button", { onclick, ariaPressed: nights === points.length }, `${nights} nights`);
  });
  const measures = MEASURES.filter(({ name }) => points.some((point) => point[name]));
  const own = `.finding[data-row="${number}"]`;
  const card = document.querySelector(`main ${own}`) ?? document.getElementById("other-findings")?.content.querySelector(own);
  const lines = ran.map((point) => [[nightLink(point.age)], [past.nights[point.age].commit], ...pointCells(point)]);
  return [
    row.label,
    element("div", { className: "spans" }, ...(spans.length > 1 ? spans : [])),
    readout,
    ...(measures.length ? measures : [null]).map((measure) =>
      chart(points, measure?.title(row) ?? "Result on each night", measure, readout),
    ),
    card?.cloneNode(true) ?? "",
    table([["Night"], ["Commit"], ...POINT_COLUMNS], lines),
  ];
}

function nightView(age) {
  const beside = [[age + 1, "\u2190 Earlier"], [age - 1, "Later \u2192"]].filter(([other]) => past.nights[other]);
  const steps = beside.map(([other, text]) => link(text, `#night=${past.nights[other].id}`));
  const lines = past.rows
    .map((_, index) => readRow(index + 1))
    .map((row) => [row, row.at(age)])
    .filter(([, point]) => point.state !== "-")
    .sort(([, a], [, b]) => !a.finding - !b.finding)
    .map(([row, point]) => [[link(row.label, `#row=${row.number}`)], ...pointCells(point)]);
  return [
    `Night of ${past.nights[age].when}`,
    element("div", { className: "spans" }, ...steps),
    document.getElementById(`night-${age}`).content.cloneNode(true),
    ...(lines.length ? [note("The latest night's rows, as they were then."), table([["Row"], ...POINT_COLUMNS], lines)] : []),
  ];
}

function showPictures(within) {
  for (const picture of within.querySelectorAll("img[data-picture]")) picture.src = past.pictures[picture.dataset.picture];
}

function route() {
  const asked = new URLSearchParams(location.hash.slice(1));
  const number = Number(asked.get("row"));
  const age = past.nights.findIndex((night) => night.id === asked.get("night"));
  const view = past.rows[number - 1] ? rowView(number) : age >= 0 ? nightView(age) : null;
  if (!view) return sheet.close();
  const [title, ...parts] = view;
  const close = element("button", { onclick: () => sheet.close() }, "Close");
  const header = element("header", {}, element("h2", { id: "opened" }, title), close);
  sheet.replaceChildren(element("div", {}, header, ...parts));
  showPictures(sheet);
  if (!sheet.open) sheet.showModal();
  sheet.scrollTop = 0;
}

sheet.setAttribute("aria-labelledby", "opened");
sheet.addEventListener("close", () => {
  if (!sheet.open && location.hash) history.pushState(null, "", location.href.split("#")[0]);
});
sheet.addEventListener("click", (event) => event.target === sheet && sheet.close());
document.addEventListener("click", ({ target }) => {
  // A whole line of a table is its link, unless the reader is selecting its text.
  if (!target.closest("a") && getSelection().isCollapsed) target.closest("tbody tr")?.querySelector("a")?.click();
});
window.addEventListener("hashchange", route);
document.body.append(sheet);
showPictures(document);
route();
