// The node's page.
import {badge, believed, button, clock, draw, duration, el, get, keepFresh, setUp, showFrame} from "./common.js";
import {nameOf, panels, summaryLine} from "./incidents.js";
import {plot} from "./plots.js";
import {isIll, tile} from "./tiles.js";
import {timeline} from "./timeline.js";
import {call, language, say} from "./words.js";

/**
 * @typedef {import("./common.js").Health} Health
 * @typedef {import("./common.js").Note} Note
 * @typedef {{state: string, value: any, at: string, fresh: boolean, reason?: string}} Reading
 * @typedef {{workloads: {namespace: string | null, pod: string | null, owner_kind: string | null,
 *   owner: string | null}[], processes: {pid: number, name: string}[]}} Used
 * @typedef {Used & {index: number | null, nvidia_smi_index: number | null, pci: string, model: string | null,
 *   health: Health, in_service: boolean, hold: Note | null, untested_since: string | null, awaits_test: boolean,
 *   passed_through: boolean, readings: Record<string, Reading>}} Gpu
 * @typedef {Used & {id: string, kind: string, code: number | null, index: number | null, pci: string | null,
 *   severity: Health, drill: boolean, opened: string, closed: string | null, closed_by: string | null, summary: string,
 *   remedy: string, closes_when: string, evidence: string, lines: string[], note: string | null, by: string | null,
 *   ack: Note | null, action: string, reason: string, process: string | null, pid: number | null,
 *   arguments?: {onset?: string}, first_step?: string, state_dir?: string}} Incident
 * @typedef {{at: string, kind: string, code: number | null, pci: string | null, class: string, process: string | null,
 *   pid: number | null, line: string}} KernelEvent
 * @typedef {{pci: string, reading: string, from: unknown, to: unknown, from_state: string, to_state: string,
 *   to_at: string}} Change
 * @typedef {{node: string, at: string, health: Health, replay: boolean, redacted: boolean, paused_until: string | null, gpus: Gpu[],
 *   incidents: Incident[], sources: {name: string, up: boolean, problem: string | null}[],
 *   checks: {name: string, state: string}[], records_lost: number}} NodeReport
 * @typedef {{past: {incidents: Incident[], events: KernelEvent[], changes: Change[]},
 *   wording: Record<string, Partial<Incident> & {count?: number}>, samples: import("./plots.js").Sample[],
 *   history: "loading" | "loaded" | "failed"}} Background
 * @typedef {Background & {report: NodeReport}} Data
 */

const FIRST_TIMELINE_ENTRIES = 60;
const MOST_THICK_LINES = 3;
// Without these, no GPU can be called healthy.
const ESSENTIAL_SOURCES = ["kernel_log", "nvidia_smi"];

/** @type {NodeReport | undefined} */
let shown;
let shownSince = 0;
/** @type {string | null} */
let problem = null;
/** @type {string | null} */
let chosen = null;
let timelineLength = FIRST_TIMELINE_ENTRIES;
/** @type {Background} */
let background = {past: {incidents: [], events: [], changes: []}, wording: {}, samples: [], history: "loading"};
let backgroundKey = "", backgroundAt = 0, loadingBackground = false;

/** By the agent's clock, which runs on between its reports. @param {string} time */
const age = (time) => duration(Date.parse(shown?.at ?? time) + Date.now() - shownSince - Date.parse(time));

/** @param {NodeReport} report */
function sourceLines({sources, checks, records_lost}) {
  const line = (/** @type {string} */ name, /** @type {Health} */ health, /** @type {string} */ word, detail = "") =>
    el("li", el("div.row", el("span.name", name), el("span.end", problem === null ? badge(health, word) : badge("unknown"))),
      detail && el("p.dim", detail));
  const idle = checks.filter((one) => one.state === "unsupported" || one.state === "off");
  return [
    ...sources.map((one) =>
      line(call("source", one.name), one.up ? "healthy" : "unhealthy", one.up ? "works" : "fails", one.problem ?? "")),
    ...checks.filter((one) => !idle.includes(one)).map(({name, state}) =>
      line(call("check", name), state === "passing" ? "healthy" : state === "failing" ? "degraded" : "unknown", state)),
    records_lost > 0 && line(say("Records lost"), "degraded", String(records_lost)),
    idle.length > 0 && el("li.dim", say("Checks that do not apply or are off: {0}", idle.map((one) => call("check", one.name)).join(", "))),
  ];
}

/** @param {Data} data */
function showPlots({report, samples}) {
  // Where most lines are thick, none stands out.
  const picked = [report.gpus.filter((gpu) => gpu.pci === chosen), report.gpus.filter(isIll),
    report.gpus.filter((gpu) => gpu.health === "unhealthy")].find((gpus) => gpus.length && gpus.length <= MOST_THICK_LINES) ?? [];
  const lines = report.gpus.map((gpu) =>
    ({pci: gpu.pci, name: nameOf(gpu), tone: !picked.includes(gpu) ? null : isIll(gpu) ? gpu.health : "link"}));
  draw("plotted", [samples.at(-1)?.at, lines, document.documentElement.className], () => {
    plot(samples, lines);
    const thick = picked.map(nameOf).join(", ");
    return [say(thick ? "Thick line: {0}. A gap is missing data." : "Choose a GPU to follow its line. A gap is missing data.", thick)];
  });
}

/** @param {Data} data */
function showTimeline(data) {
  const showAll = () => {
    timelineLength = Infinity;
    show();
  };
  draw("timeline", [backgroundAt, timelineLength], () => {
    const {lines, total} = timeline(data, timelineLength);
    const remark = data.history === "failed" ? say("The history cannot be loaded now.") :
      data.history === "loading" ? say("Loading…") : !total && say("Nothing has happened yet.");
    return [remark && el("li", el("span.dim", remark)), ...lines,
      total > lines.length && el("li", el("span", button("button", "all-entries", showAll, say("Show all {0}", total))))];
  });
}

/** @param {NodeReport} report */
function bannersOf(report) {
  const banners = report.sources.filter((one) => !one.up).map((one) =>
    ["degraded", say("A source fails: {0}. {1}", call("source", one.name), one.problem ?? "")]);
  if (report.replay) banners.push(["marked", say("REPLAY: this is a recording, not a live node.")]);
  if (report.incidents.some((one) => one.drill))
    banners.push(["marked", say("DRILL: a test fault is open. It takes no GPU out of service.")]);
  if (report.paused_until) banners.push(["unknown", say("Observation is paused until {0}.", clock(report.paused_until))]);
  return banners;
}

/** @param {NodeReport} report */
const notesOf = (report) => [
  report.gpus.some((gpu) => gpu.nvidia_smi_index !== null && gpu.nvidia_smi_index !== gpu.index) &&
    say("nvidia-smi now counts the GPUs differently. Give it an address instead of a number."),
  report.redacted && say("Kernel lines and processes are hidden. Add ?token= and the agent's token to see them."),
].map((text) => text && el("p.dim", text));

function show() {
  const loss = problem === null ? null : `${say("No answer from the agent.")} ${problem}`;
  if (!shown) return showFrame({name: "gpuwitness", health: "unknown", loss});
  const report = {...shown, incidents: shown.incidents.map((one) => ({...one, ...background.wording[one.id]}))};
  const data = {...background, report};
  const inDoubt = problem !== null || report.sources.some((one) => !one.up && ESSENTIAL_SOURCES.includes(one.name));
  const inService = report.gpus.filter((gpu) => gpu.in_service).length;
  const summary = report.replay ? "" : say("{0} of {1} GPUs in service", inService, report.gpus.length);
  showFrame({name: report.node, health: believed(report.health, inDoubt), at: report.at, loss, summary, banners: bannersOf(report)});

  draw("lead", undefined, () => [summaryLine(report), ...notesOf(report)]);
  draw("incidents", undefined, () => panels(report, age));
  draw("tiles", undefined, () => !report.gpus.length ? [el("p.panel.dim", say("No NVIDIA GPU found."))] : report.gpus.map((gpu) => {
    const choose = () => {
      chosen = chosen === gpu.pci ? null : gpu.pci;
      show();
    };
    return tile(gpu, data, {health: believed(gpu.health, inDoubt), chosen: chosen === gpu.pci, choose, age});
  }));
  showPlots(data);
  showTimeline(data);
  draw("sources", undefined, () => sourceLines(report));
}

// The rest follows the report when an incident changes, and otherwise seldom. It never holds the report up.
/** @param {NodeReport} report */
async function loadBackground(report) {
  const key = JSON.stringify(report.incidents.map((one) => [one.id, one.summary, one.remedy, one.closes_when]));
  if (loadingBackground || (backgroundKey === key && !report.replay && Date.now() - backgroundAt < 15e3)) return;
  loadingBackground = true;
  const answers = await Promise.all(["incidents", `wording?language=${language}`, "samples"].map(
    (route) => get(`api/v1/${route}`, 15e3).catch(() => null)));
  background = {past: answers[0] ?? background.past, wording: answers[1] ?? {}, samples: answers[2]?.samples ?? [],
    history: answers[0] ? "loaded" : "failed"};
  [backgroundKey, backgroundAt, loadingBackground] = [answers.includes(null) ? "" : key, Date.now(), false];
  show();
}

setUp(show);
keepFresh(() => get("api/v1/report"), (report, trouble) => {
  if (report?.at !== shown?.at) shownSince = Date.now();
  [shown, problem] = [report, trouble];
  if (problem === null) loadBackground(report);
  show();
}, 2000);
