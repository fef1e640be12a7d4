// The node page's three plots.
import {clock, part} from "./common.js";

/** @typedef {{at: string, gpus: Record<string, Record<string, number | null>>}} Sample */
/** @typedef {{pci: string, name: string, tone: string | null}} Line with a tone, it stands out */

const PLOTTED = ["power_watts", "temperature_celsius", "sm_clock_mhz"];
const MOST_IN_TOOLTIP = 8; // more would not fit, so it then names the line nearest to the pointer
const Chart = /** @type {any} */ (window).Chart;
/** @type {Map<string, any>} */
const charts = new Map();

/** @param {string} name */
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/**
 * For how many milliseconds none of the plotted readings has moved; 0 unless that is five samples or more.
 * @param {Sample[]} samples @param {string} pci
 */
export function stillFor(samples, pci) {
  const values = samples.map((one) => PLOTTED.map((field) => one.gpus[pci]?.[field] ?? null));
  const last = values.length - 1;
  if (last < 0 || values[last].includes(null)) return 0;
  let first = last;
  while (first > 0 && String(values[first - 1]) === String(values[last])) first--;
  return last - first < 4 ? 0 : Date.parse(samples[last].at) - Date.parse(samples[first].at);
}

/** @param {Sample[]} samples @param {Line[]} lines */
export function plot(samples, lines) {
  const times = samples.map((one) => Date.parse(one.at));
  const gaps = times.slice(1).map((time, i) => time - times[i]).sort((a, b) => a - b);
  const end = times.at(-1) ?? Date.now();
  const start = Math.min(times[0] ?? end, end - 300e3);
  const axis = {grid: {color: colour("line"), drawBorder: false, tickLength: 4}};
  const ticks = {color: colour("dim"), maxTicksLimit: 6, maxRotation: 0, includeBounds: false};
  const step = 60e3 * ([1, 5, 10, 30].find((minutes) => end - start <= minutes * 5 * 60e3) ?? 60);
  for (const field of PLOTTED) {
    const canvas = part(field);
    canvas.ariaLabel = canvas.closest("figure")?.textContent ?? "";
    const chart = charts.get(field) ?? new Chart(canvas, {type: "line", options: {maintainAspectRatio: false}});
    charts.set(field, chart);
    chart.data.datasets = lines.map(({pci, name, tone}) => {
      const values = samples.map((one) => one.gpus[pci]?.[field] ?? null);
      const alone = (/** @type {number} */ i) => (values[i - 1] ?? values[i + 1] ?? null) === null;
      return {
        label: name, data: values.map((y, i) => ({x: times[i], y})), order: tone ? 0 : 1, clip: 4,
        borderColor: colour(tone ?? "trace"), backgroundColor: colour(tone ?? "trace"), borderWidth: tone ? 3.5 : 1,
        pointRadius: values.map((_, i) => alone(i) ? 2.5 : 0), spanGaps: 2.5 * (gaps[gaps.length >> 1] ?? 60e3),
      };
    });
    chart.options = {
      animation: false, maintainAspectRatio: false,
      interaction: {mode: lines.length > MOST_IN_TOOLTIP ? "nearest" : "index", intersect: false},
      plugins: {
        legend: {display: false},
        tooltip: {callbacks: {title: (/** @type {{parsed: {x: number}}[]} */ at) => at[0] ? clock(at[0].parsed.x) : ""}},
      },
      scales: {
        x: {...axis, type: "linear", min: start, max: end,
          ticks: {...ticks, maxTicksLimit: 12, stepSize: step, callback: (/** @type {number} */ time) => clock(time, {})}},
        y: {...axis, ticks, suggestedMin: field === "sm_clock_mhz" ? 0 : undefined},
      },
    };
    chart.update();
  }
}
