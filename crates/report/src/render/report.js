// Draws the charts that the page carries as data. Users' text goes in only as text nodes, or
// already escaped for Plotly.

/**
 * @typedef {Record<string, any>} Fields
 * @typedef {{title: string, caption: string, height: number, data: Fields[], layout: Fields}} Chart
 * @typedef {{label: string, caption: string, x: (string|number)[], step_s: number, layout: Fields, charts: Chart[]}} View
 * @typedef {{overview: Chart[], views: View[], first_view: number}} Charts
 * @typedef {{react: (...args: any[]) => Promise<unknown>, purge: (plot: HTMLElement) => void}} Library
 */

/** The width of a printed page's text, in CSS pixels. */
const PRINT_WIDTH = 690;
/** @type {Map<HTMLElement, Chart>} */
const shown = new Map();
let printing = false;

/** @returns {Library} */
const library = () => /** @type {any} */ (window).Plotly;

/** @param {string} id @returns {string} */
const textOf = (id) => document.getElementById(id)?.textContent ?? "";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {string} text @param {string} className
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function add(parent, tag, text = "", className = "") {
  const child = parent.appendChild(document.createElement(tag));
  return Object.assign(child, { textContent: text, className });
}

/** @returns {Promise<void>} */
async function unpackLibrary() {
  const bytes = Uint8Array.from(atob(textOf("chart-library")), (c) => c.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  add(document.head, "script", await new Response(stream).text());
}

/**
 * Plotly leaves the unit off the lesser ticks of a logarithmic axis, so all are named here.
 * @param {Chart} chart @returns {Fields}
 */
function timeTicks(chart) {
  const times = chart.data.filter((trace) => !trace.yaxis).flatMap((trace) => trace.y).filter((time) => time > 0);
  const decades = Math.log10(Math.max(...times) / Math.min(...times));
  const steps = decades > 3 ? [1] : decades > 0.8 ? [1, 2, 5] : [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
  const ticks = ["ns", "µs", "ms", "s"].flatMap((unit, power) =>
    [1, 10, 100].flatMap((tens) => steps.map((step) => ({ count: step * tens, unit, power }))),
  );
  return {
    tickvals: ticks.map(({ count, power }) => count * 1000 ** (power - 3)),
    ticktext: ticks.map(({ count, unit }) => `${count} ${unit}`),
  };
}

/** @param {Chart} chart @returns {Fields} */
function themed(chart) {
  const dark = !printing && matchMedia("(prefers-color-scheme: dark)").matches;
  const [ink, rule] = dark ? ["#c9d1db", "#313a45"] : ["#39434f", "#e3e7ec"];
  const axis = { gridcolor: rule, zerolinecolor: rule, linecolor: rule, automargin: true, title: { standoff: 8 } };
  const layout = {
    font: { family: "system-ui, 'Segoe UI', sans-serif", size: innerWidth < 600 ? 10 : 12, color: ink },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    margin: { l: 60, r: 12, t: 30, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { bgcolor: dark ? "#1e242c" : "#fff", font: { color: ink }, align: "left", namelength: -1 },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: "#8894a2", activecolor: ink },
    xaxis: axis,
    yaxis: axis,
  };
  const size = printing ? { width: PRINT_WIDTH } : { autosize: true };
  const own = structuredClone(chart.layout);
  if (own.yaxis?.type === "log") Object.assign(own.yaxis, timeTicks(chart));
  return { ...own, ...size, height: chart.height, template: { layout } };
}

/** @returns {Promise<unknown>} */
function drawAll() {
  // On a touch screen a chart that takes drags would stop the page from scrolling.
  const drag = matchMedia("(pointer: coarse)").matches ? { dragmode: false } : {};
  const config = { displaylogo: false, responsive: !printing, modeBarButtonsToRemove: ["lasso2d", "select2d"] };
  const draw = (/** @type {[HTMLElement, Chart]} */ [plot, chart]) =>
    library().react(plot, chart.data, { ...themed(chart), ...drag }, config);
  return Promise.all([...shown].map(draw));
}

/** @param {Element} parent @param {Chart} chart @returns {void} */
function place(parent, chart) {
  const figure = add(parent, "figure");
  add(figure, "h3", chart.title);
  add(figure, "p", chart.caption, "dim");
  const plot = add(figure, "div", "", "chart");
  plot.style.height = `${chart.height}px`;
  shown.set(plot, chart);
}

/** @param {(number|null)[]} values @param {number} count @returns {(number|null)[]} */
function movingAverage(values, count) {
  return values.map((_, at) => {
    const known = values.slice(Math.max(0, at + 1 - count), at + 1).filter((value) => value !== null);
    return at + 1 < count || !known.length ? null : known.reduce((a, b) => a + b) / known.length;
  });
}

/**
 * Fills in what a trace shares with its view, and derives what need not be stored.
 * @param {Fields} stored @param {View} view @param {number} count The points to average over.
 * @returns {Fields[]}
 */
function expanded(stored, view, count) {
  /** @type {Fields} */
  const trace = { x: view.x, ...stored };
  if (trace.meta === "counts") {
    const logs = (/** @type {number[]} */ row) => row.map((value) => (value ? Math.log10(value) : null));
    return [{ ...trace, customdata: trace.z, z: trace.z.map(logs) }];
  }
  if (trace.meta !== "averaged" || count < 2) return [trace];
  const line = { ...trace.line, width: 3 };
  const average = { ...trace, name: `${trace.name}, moving average`, y: movingAverage(trace.y, count), line };
  return [{ ...trace, opacity: 0.35 }, average];
}

/** @param {Element} parent @param {string} label @param {string[]} choices @returns {HTMLSelectElement} */
function chooser(parent, label, choices) {
  const select = add(add(parent, "label", `${label} `), "select");
  choices.forEach((choice) => add(select, "option", choice));
  if (select.parentElement) select.parentElement.hidden = choices.length < 2;
  return select;
}

/** @param {Element} parent @param {Charts} charts @returns {void} */
function placeViews(parent, charts) {
  const windows = [0, 5, 30, 300, 3600];
  const controls = add(parent, "div", "", "controls");
  const runs = chooser(controls, "Run", charts.views.map((view) => view.label));
  const average = chooser(controls, "Moving average", ["off", "5 s", "30 s", "5 min", "1 h"]);
  const area = add(parent, "div");
  const show = () => {
    const view = charts.views[runs.selectedIndex];
    for (const plot of [...shown.keys()].filter((each) => area.contains(each))) {
      library().purge(plot);
      shown.delete(plot);
    }
    const counts = windows.map((seconds) => Math.round(seconds / view.step_s));
    counts.forEach((count, at) => (average.options[at].disabled = at > 0 && (count < 2 || count >= view.x.length)));
    if (average.selectedOptions[0].disabled) average.selectedIndex = 0;
    area.replaceChildren();
    add(area, "p", view.caption, "strong");
    for (const chart of view.charts) {
      const data = chart.data.flatMap((trace) => expanded(trace, view, counts[average.selectedIndex]));
      const layout = chart.layout.xaxis ? chart.layout : { ...view.layout, ...chart.layout };
      place(area, { ...chart, data, layout });
    }
  };
  runs.selectedIndex = charts.first_view;
  show();
  controls.addEventListener("change", () => {
    show();
    drawAll();
  });
}

/** @returns {Promise<void>} */
async function start() {
  /** @type {Charts} */
  const charts = JSON.parse(textOf("chart-data"));
  const parent = document.getElementById("charts") ?? document.body;
  await unpackLibrary();
  document.getElementById("no-charts")?.remove();
  charts.overview.forEach((chart) => place(parent, chart));
  if (charts.views.length) placeViews(parent, charts);
  await drawAll();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  for (const name of ["beforeprint", "afterprint"]) {
    addEventListener(name, () => {
      printing = name === "beforeprint";
      drawAll();
    });
  }
  document.body.dataset.drawn = "true";
}

start();
