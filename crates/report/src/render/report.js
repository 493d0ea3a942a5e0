// Draws the charts that the page carries as JSON data, and unfolds the page for printing.
//
// Text from users must never become markup. It is either inserted as a text node here, or it was
// escaped for Plotly when the page was written.

/**
 * @typedef {Record<string, any>} PlotlyObject A trace, a layout or an axis, as Plotly takes it.
 * @typedef {{title: string, caption: string, height: number, data: PlotlyObject[], layout: PlotlyObject}} Chart
 * @typedef {{label: string, caption: string, x: (string|number)[], step_s: number, layout: PlotlyObject, charts: Chart[]}} RunView
 * @typedef {{answer: Chart|null, overview: Chart[], views: RunView[], first_view: number}} ChartData
 * @typedef {{react: (...args: any[]) => Promise<unknown>, purge: (plot: HTMLElement) => void}} Plotly
 */

/** The width of the text on a printed page, in CSS pixels. */
const PRINT_WIDTH_PX = 690;
/** A window narrower than this gets a smaller font. It matches the limit in report.css. */
const NARROW_WINDOW_PX = 600;
/** A latency axis is logarithmic if its values span at least this many powers of ten. */
const MIN_LOGARITHMIC_POWERS = 0.5;
/** A number with its unit, or a word with a hyphen, such as a flag or a date. */
const UNBROKEN_WORDS = /(\S*\d (?:[nµm]?s|min|h|[KMGT]?i?B|IOPS|NOPM)\b\S*|\S*-\S+)/u;
const DARK_MODE_QUERY = "(prefers-color-scheme: dark)";
const TRANSPARENT = "rgba(0,0,0,0)";
const MOVING_AVERAGES = [
  { label: "off", seconds: 0 },
  { label: "5 s", seconds: 5 },
  { label: "30 s", seconds: 30 },
  { label: "5 min", seconds: 300 },
  { label: "1 h", seconds: 3600 },
];

/**
 * The charts that are on the page now, by the element that each is drawn in.
 * @type {Map<HTMLElement, Chart>}
 */
const chartsByElement = new Map();
let isPrinting = false;

/** @returns {Plotly} */
function plotly() {
  return /** @type {any} */ (window).Plotly;
}

/** @returns {boolean} */
function isNarrow() {
  return !isPrinting && innerWidth < NARROW_WINDOW_PX;
}

/** @param {string} id @returns {string} */
function textOfElement(id) {
  return document.getElementById(id)?.textContent ?? "";
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Element} parent @param {Tag} tag @param {string} text @param {string} className
 * @returns {HTMLElementTagNameMap[Tag]}
 */
function appendElement(parent, tag, text = "", className = "") {
  const child = document.createElement(tag);
  child.textContent = text;
  child.className = className;
  return parent.appendChild(child);
}

/**
 * Runs Plotly's script, which the page holds as gzip in base64 to keep the file small.
 * @returns {Promise<void>}
 */
async function loadPlotly() {
  const decoded = atob(textOfElement("chart-library"));
  const gzipBytes = Uint8Array.from(decoded, (character) => character.charCodeAt(0));
  const script = new Blob([gzipBytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  appendElement(document.head, "script", await new Response(script).text());
}

/**
 * Where the ticks go within each power of ten. An axis that spans more powers gets fewer.
 * @param {number} powersOfTen @returns {number[]}
 */
function tickMultiples(powersOfTen) {
  if (powersOfTen > 3) return [1];
  if (powersOfTen > 0.8) return [1, 2, 5];
  return [1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8];
}

/**
 * Labels every tick of a logarithmic latency axis, because Plotly leaves the unit off the minor
 * ticks. Latencies that are nearly equal get a linear axis. The values on the axis are in seconds.
 * @param {Chart} chart @param {"x"|"y"} axisName @returns {PlotlyObject}
 */
function latencyScale(chart, axisName) {
  const tracesOnMainAxis = chart.data.filter((trace) => !trace.yaxis);
  const latencies = tracesOnMainAxis.flatMap((trace) => trace[axisName]).filter((latency) => latency > 0);
  const powersOfTen = Math.log10(Math.max(...latencies) / Math.min(...latencies));
  if (powersOfTen < MIN_LOGARITHMIC_POWERS) return { type: "linear" };
  const multiples = tickMultiples(powersOfTen);
  const tickvals = [];
  const ticktext = [];
  for (const [unitIndex, unit] of ["ns", "µs", "ms", "s"].entries()) {
    const secondsPerUnit = 1000 ** (unitIndex - 3);
    for (const powerOfTen of [1, 10, 100]) {
      for (const multiple of multiples) {
        tickvals.push(multiple * powerOfTen * secondsPerUnit);
        ticktext.push(`${multiple * powerOfTen} ${unit}`);
      }
    }
  }
  return { tickvals, ticktext };
}

/**
 * The fonts, colours and margins that all charts share. Printed pages are always light.
 * @returns {PlotlyObject}
 */
function themeLayout() {
  const isDark = !isPrinting && matchMedia(DARK_MODE_QUERY).matches;
  const textColour = isDark ? "#c9d1db" : "#39434f";
  const gridColour = isDark ? "#313a45" : "#e3e7ec";
  const axis = {
    gridcolor: gridColour,
    zerolinecolor: gridColour,
    linecolor: gridColour,
    automargin: true,
    title: { standoff: 8 },
  };
  return {
    font: { family: "system-ui, 'Segoe UI', sans-serif", size: isNarrow() ? 10 : 12, color: textColour },
    paper_bgcolor: TRANSPARENT,
    plot_bgcolor: TRANSPARENT,
    margin: { l: 60, r: 12, t: 30, b: 40 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hoverlabel: { bgcolor: isDark ? "#1e242c" : "#fff", font: { color: textColour }, align: "left", namelength: -1 },
    modebar: { bgcolor: TRANSPARENT, color: "#8894a2", activecolor: textColour },
    annotationdefaults: { bgcolor: isDark ? "#14181d" : "#fff" },
    xaxis: axis,
    yaxis: axis,
  };
}

/**
 * A chart's layout, completed for the present window or for printing.
 * @param {Chart} chart @returns {PlotlyObject}
 */
function completeLayout(chart) {
  const layout = structuredClone(chart.layout);
  if (layout.yaxis?.type === "log") Object.assign(layout.yaxis, latencyScale(chart, "y"));
  if (layout.xaxis?.type === "log" && layout.xaxis.ticksuffix === "s") {
    Object.assign(layout.xaxis, latencyScale(chart, "x"));
  }
  if (isNarrow()) {
    // A row's name and its figures do not fit one line of a phone.
    for (const label of layout.annotations ?? []) {
      if (label.name === "row label") label.text = label.text.replace("</b>: ", "</b><br>");
    }
  }
  // On a touch screen, a chart that reacts to dragging would stop the page from scrolling.
  if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;
  const size = isPrinting ? { width: PRINT_WIDTH_PX } : { autosize: true };
  return { ...layout, ...size, height: chart.height, template: { layout: themeLayout() } };
}

/** @returns {Promise<unknown>} */
function drawAllCharts() {
  const config = { displaylogo: false, responsive: !isPrinting, modeBarButtonsToRemove: ["lasso2d", "select2d"] };
  const drawings = [];
  for (const [element, chart] of chartsByElement) {
    drawings.push(plotly().react(element, chart.data, completeLayout(chart), config));
  }
  return Promise.all(drawings);
}

/**
 * Adds a chart's title, its caption and the element that `drawAllCharts` will draw it in.
 * @param {Element} parent @param {Chart} chart @returns {void}
 */
function appendChart(parent, chart) {
  const figure = appendElement(parent, "figure");
  appendElement(figure, "h3", chart.title);
  appendElement(figure, "p", chart.caption, "dim");
  const element = appendElement(figure, "div", "", "chart");
  element.style.height = `${chart.height}px`;
  chartsByElement.set(element, chart);
}

/** @param {Element} parent @returns {void} */
function removeChartsIn(parent) {
  for (const element of [...chartsByElement.keys()]) {
    if (parent.contains(element)) {
      plotly().purge(element);
      chartsByElement.delete(element);
    }
  }
  parent.replaceChildren();
}

/**
 * The mean of each value and those before it. It is null until there are `pointCount` of them.
 * @param {(number|null)[]} values @param {number} pointCount @returns {(number|null)[]}
 */
function movingAverage(values, pointCount) {
  return values.map((_, index) => {
    const start = index + 1 - pointCount;
    if (start < 0) return null;
    const known = values.slice(start, index + 1).filter((value) => value !== null);
    if (known.length === 0) return null;
    return known.reduce((sum, value) => sum + value) / known.length;
  });
}

/**
 * Turns a stored trace into the traces to draw. To keep the page small, a stored trace leaves out
 * the times that it shares with its view, and its `meta` field says what to derive from it.
 * @param {PlotlyObject} storedTrace @param {RunView} view @param {number} averagedPointCount
 * @returns {PlotlyObject[]}
 */
function tracesToDraw(storedTrace, view, averagedPointCount) {
  /** @type {PlotlyObject} */
  const trace = { x: view.x, ...storedTrace };
  if (trace.meta === "counts") {
    // The colour follows the logarithm of the count, and the hover text shows the count itself.
    const logarithms = (/** @type {number[]} */ row) => row.map((count) => (count ? Math.log10(count) : null));
    return [{ ...trace, customdata: trace.z, z: trace.z.map(logarithms) }];
  }
  if (trace.meta === "averaged" && averagedPointCount >= 2) {
    const average = {
      ...trace,
      name: `${trace.name}, moving average`,
      y: movingAverage(trace.y, averagedPointCount),
      line: { ...trace.line, width: 3 },
    };
    return [{ ...trace, opacity: 0.35 }, average];
  }
  return [trace];
}

/**
 * Adds a drop-down list, which is hidden if there is only one choice.
 * @param {Element} parent @param {string} title @param {string[]} choices @returns {HTMLSelectElement}
 */
function appendDropDown(parent, title, choices) {
  const label = appendElement(parent, "label", `${title} `);
  label.hidden = choices.length < 2;
  const select = appendElement(label, "select");
  for (const choice of choices) appendElement(select, "option", choice);
  return select;
}

/**
 * Disables the moving averages that are too short or too long for a run.
 * @param {HTMLSelectElement} averageSelect @param {RunView} view
 * @returns {number} How many points the chosen average covers.
 */
function updateAverageChoices(averageSelect, view) {
  const pointCounts = MOVING_AVERAGES.map(({ seconds }) => Math.round(seconds / view.step_s));
  for (const [index, pointCount] of pointCounts.entries()) {
    const isOff = index === 0;
    averageSelect.options[index].disabled = !isOff && (pointCount < 2 || pointCount >= view.x.length);
  }
  if (averageSelect.selectedOptions[0].disabled) averageSelect.selectedIndex = 0;
  return pointCounts[averageSelect.selectedIndex];
}

/**
 * Adds the charts of one run, with the controls that choose the run and the moving average.
 * @param {Element} parent @param {ChartData} chartData @returns {void}
 */
function appendRunViews(parent, chartData) {
  const controls = appendElement(parent, "div", "", "controls");
  const runSelect = appendDropDown(controls, "Run", chartData.views.map((view) => view.label));
  const averageSelect = appendDropDown(controls, "Moving average", MOVING_AVERAGES.map(({ label }) => label));
  const viewArea = appendElement(parent, "div");

  const showChosenRun = () => {
    const view = chartData.views[runSelect.selectedIndex];
    const averagedPointCount = updateAverageChoices(averageSelect, view);
    removeChartsIn(viewArea);
    appendElement(viewArea, "p", view.caption, "strong");
    for (const chart of view.charts) {
      const data = chart.data.flatMap((trace) => tracesToDraw(trace, view, averagedPointCount));
      // A chart that has no x axis uses the time axis of the view.
      const layout = chart.layout.xaxis ? chart.layout : { ...view.layout, ...chart.layout };
      appendChart(viewArea, { ...chart, data, layout });
    }
  };
  runSelect.selectedIndex = chartData.first_view;
  showChosenRun();
  controls.addEventListener("change", () => {
    showChosenRun();
    drawAllCharts();
  });
}

/**
 * The further charts are drawn when their section is first opened, because that takes time.
 * @param {Element} section @param {ChartData} chartData @returns {void}
 */
function drawWhenOpened(section, chartData) {
  const draw = async () => {
    for (const chart of chartData.overview) appendChart(section, chart);
    if (chartData.views.length > 0) appendRunViews(section, chartData);
    await drawAllCharts();
    section.setAttribute("data-drawn", "true");
  };
  if (section.hasAttribute("open")) draw();
  else section.addEventListener("toggle", draw, { once: true });
}

/**
 * Paper cannot be unfolded, so it gets every folded section. The further charts are printed only if
 * the reader has opened them.
 * @returns {void}
 */
function unfoldWhilePrinting() {
  /** @type {Element[]} */
  let unfolded = [];
  addEventListener("beforeprint", () => {
    unfolded = [...document.querySelectorAll("details:not([open], #more-charts)")];
    for (const section of unfolded) section.setAttribute("open", "");
  });
  addEventListener("afterprint", () => {
    for (const section of unfolded) section.removeAttribute("open");
  });
}

/**
 * Keeps a line from ending between a number and its unit, or within a flag.
 * @returns {void}
 */
function keepWordsTogether() {
  const texts = "h1, h3, .answer p, .figures li > *, section li, section dd, section code";
  const nodes = [...document.querySelectorAll(texts)].flatMap((element) => [...element.childNodes]);
  for (const node of nodes.filter((child) => child instanceof Text)) {
    const pieces = node.data.split(UNBROKEN_WORDS).map((piece, index) => {
      if (index % 2 === 0) return piece;
      return Object.assign(document.createElement("span"), { textContent: piece, className: "unbroken" });
    });
    node.replaceWith(...pieces);
  }
}

/** @param {ChartData} chartData @returns {Promise<void>} */
async function showCharts(chartData) {
  await loadPlotly();
  const answerElement = document.querySelector("#answer-chart .chart");
  if (chartData.answer && answerElement instanceof HTMLElement) {
    answerElement.replaceChildren();
    chartsByElement.set(answerElement, chartData.answer);
  }
  await drawAllCharts();
  const moreCharts = document.getElementById("more-charts");
  if (moreCharts) drawWhenOpened(moreCharts, chartData);

  matchMedia(DARK_MODE_QUERY).addEventListener("change", drawAllCharts);
  for (const eventName of ["beforeprint", "afterprint"]) {
    addEventListener(eventName, () => {
      isPrinting = eventName === "beforeprint";
      drawAllCharts();
    });
  }
}

/** @returns {Promise<void>} */
async function start() {
  keepWordsTogether();
  unfoldWhilePrinting();
  const chartJson = textOfElement("chart-data");
  if (chartJson) await showCharts(JSON.parse(chartJson));
  // The browser tests wait for this mark before they look at the page.
  document.body.dataset.drawn = "true";
}

start();
