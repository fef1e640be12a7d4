// The node's page.
import {
  badge, believed, between, button, clock, draw, duration, el, get, having, keepFresh, marking, setUp, showFrame,
  spaced, titleOf, whoAndWhy,
} from "./common.js";
import {plot, stillFor} from "./plots.js";
import {language, say} from "./words.js";

/**
 * @typedef {import("./common.js").Health} Health
 * @typedef {import("./common.js").Note} Note
 * @typedef {{state: string, value: number, at: string, fresh: boolean, reason?: string}} Reading
 * @typedef {{workloads: {namespace: string | null, pod: string | null, owner_kind: string | null,
 *   owner: string | null}[], processes: {pid: number, name: string}[]}} Used
 * @typedef {Used & {index: number | null, nvidia_smi_index: number | null, pci: string, model: string | null,
 *   health: Health, in_service: boolean, hold: Note | null, untested_since: string | null, awaits_test: boolean,
 *   passed_through: boolean, readings: Record<string, Reading>}} Gpu
 * @typedef {Used & {id: string, kind: string, code: number | null, index: number | null, pci: string | null,
 *   severity: Health, drill: boolean, opened: string, closed: string | null, closed_by: string | null, summary: string,
 *   remedy: string, closes_when: string, evidence: string, lines: string[], note: string | null, by: string | null,
 *   ack: Note | null, state_dir?: string}} Incident
 * @typedef {{pci: string, reading: string, from: unknown, to: unknown, from_state: string, to_state: string,
 *   to_at: string}} Change
 * @typedef {{node: string, at: string, health: Health, replay: boolean, redacted: boolean, paused_until: string | null, gpus: Gpu[],
 *   incidents: Incident[], sources: {name: string, up: boolean, problem: string | null}[],
 *   checks: {name: string, state: string}[], records_lost: number}} NodeReport
 * @typedef {{past: {incidents: Incident[], changes: Change[]}, wording: Record<string, Partial<Incident>>,
 *   samples: import("./plots.js").Sample[]}} Background
 * @typedef {Background & {report: NodeReport}} Data
 */

/** @type {[string, string, (value: number) => string][]} */
const READINGS = [
  ["Power", "power_watts", (value) => `${Math.round(value)} W`],
  ["Temperature", "temperature_celsius", (value) => `${Math.round(value)} °C`],
  ["Clock", "sm_clock_mhz", (value) => `${Math.round(value)} MHz`],
  ["Load", "utilization_percent", (value) => `${Math.round(value)} %`],
  ["Memory", "memory_used_mib", (value) => `${(value / 1024).toFixed(1)} GiB`],
  ["Fan", "fan_percent", (value) => `${Math.round(value)} %`],
];
const SOURCES = new Map([["kernel_log", "Kernel log"], ["nvidia_smi", "nvidia-smi"], ["sysfs", "PCI bus"], ["ledger", "Ledger"]]);
const USUAL_STATE_DIR = "/var/lib/gpuwitness";
const TIMELINE_LENGTH = 60;

/** @type {NodeReport | undefined} */
let shown;
/** @type {string | null} */
let problem = null;
/** @type {string | null} */
let chosen = null;
/** @type {Background} */
let background = {past: {incidents: [], changes: []}, wording: {}, samples: []};
let backgroundKey = "", backgroundAt = 0, loadingBackground = false;

/** @param {{index: number | null, pci: string | null}} it */
const nameOf = ({index, pci}) => index === null ? pci ?? say("the node") : `GPU ${index}`;
/** @param {Incident} one */
const headline = (one) => say("{0} on {1}", titleOf(one), one.index === null ? nameOf(one) : `${nameOf(one)} (${one.pci})`);

/** @param {Gpu} gpu */
const isIll = (gpu) => gpu.health === "unhealthy" || gpu.health === "degraded";

/** @param {Used} it */
function workOf({workloads, processes}) {
  const names = workloads.map((one) => one.pod ? `${one.namespace}/${one.pod}` : `${one.owner_kind} ${one.owner}`);
  return [...new Set(names.length ? names : processes.map((one) => `${one.name} (${one.pid})`))].join(", ");
}

/** @param {string} id @param {string} text */
function command(id, text) {
  const code = el("code", `sudo gpuwitness ${text}`);
  // The clipboard's own interface exists only under HTTPS.
  const copy = button("button", id, () => {
    getSelection()?.selectAllChildren(code);
    if (document.execCommand("copy")) copy.textContent = say("Copied");
  }, say("Copy"));
  return el("div.command", code, copy);
}

/** @param {Incident} one @param {NodeReport} report */
function incidentPanel(one, report) {
  const row = (/** @type {string} */ label, /** @type {Node | string | false} */ value) =>
    value ? [el("dt", say(label)), el("dd", value)] : [];
  const onGpu = report.gpus.some((gpu) => gpu.pci === one.pci);
  const live = !report.replay, folder = one.state_dir ?? USUAL_STATE_DIR;
  const where = folder === USUAL_STATE_DIR ? "" : ` --state-dir '${folder.replaceAll("'", "'\\''")}'`;
  return el(`article.panel.incident.${one.drill ? "marked" : one.severity}`,
    el("div.row", badge(one.severity), one.drill && marking("DRILL"), el("h3", headline(one)),
      having(el("span.dim.end"), {"data-since": one.opened, "title": clock(one.opened)})),
    el("p", one.summary),
    el("dl",
      ...row("Acknowledged", one.ack ? whoAndWhy(one.ack) : ""),
      ...row("Do", el("span.remedy", one.remedy)), ...row("Clears when", one.closes_when), ...row("Hit", workOf(one)),
      ...row("Seen", el("pre", one.lines.join("\n") || one.evidence)),
      ...row("Look closer", live && command(`look-${one.id}`, `${onGpu ? `explain --gpu ${one.pci}` : "status"}${where}`)),
      ...row("Take it", live && !one.ack && command(`ack-${one.id}`, `ack --incident ${one.id}${where}`)),
      ...row("Close by hand", live && command(`close-${one.id}`, `set-healthy --incident ${one.id}${where}`))));
}

/** @param {Reading | undefined} reading @param {(value: number) => string} format @param {string} now */
function readingCell(reading, format, now) {
  if (reading?.state !== "observed") {
    const state = reading?.state ?? "unsupported";
    return having(el(`dd.${state}`, say(state)), {title: reading?.reason ?? ""});
  }
  if (reading.fresh) return el("dd", format(reading.value));
  return el("dd.stale", el("s", format(reading.value)), el("small", say("stale, {0} old", between(reading.at, now))));
}

/** @param {Gpu} gpu @param {Data} data */
function tile(gpu, {report, samples}) {
  const health = believed(gpu.health, problem !== null);
  const aside = gpu.health === "healthy" && !gpu.in_service; // with its node, by a hold, or until a test
  const still = isIll(gpu) && stillFor(samples, gpu.pci);
  const choose = () => {
    chosen = chosen === gpu.pci ? null : gpu.pci;
    show();
  };
  return el(`article.panel.tile.${aside ? "degraded" : health}`,
    el("div.row", having(button("button", `gpu-${gpu.pci}`, choose, nameOf(gpu)), {"aria-pressed": String(chosen === gpu.pci)}),
      report.incidents.some((one) => one.drill && one.pci === gpu.pci) && marking("DRILL"),
      !gpu.in_service && !aside && el("span.toned", say("out of service")),
      el("span.end", aside ? badge("degraded", "out of service") : badge(health))),
    el("p.dim", [gpu.model, gpu.pci].filter(Boolean).join(" · ")),
    el("dl.readings", ...READINGS.map(([label, field, format]) =>
      el("div", el("dt", say(label)), readingCell(gpu.readings[field], format, report.at)))),
    gpu.hold && el("p.toned", say("Held by {0}", whoAndWhy(gpu.hold))),
    gpu.untested_since && el("p.dim", say(gpu.awaits_test ? "Waits for a load test" : "Not yet seen under load")),
    still ? el("p.toned", say("Readings unchanged for {0}", duration(still))) : null,
    el("p.work", workOf(gpu) || el("span.dim", say(gpu.passed_through ? "passed through to a guest" : "No workload seen"))));
}

/** @param {Data} data */
function timeline({report, past, wording}) {
  /** @type {{at: string, tone: string, word: string, text: string}[]} */
  const entries = [];
  for (const stored of past.incidents) {
    const one = {...stored, ...wording[stored.id]};
    const name = (one.drill ? `${say("DRILL")} ` : "") + headline(one);
    entries.push({at: one.opened, tone: one.drill ? "marked" : one.severity, word: "Opened", text: `${name}: ${one.summary}`});
    const why = [one.closed_by, one.by, one.note].filter(Boolean).join(" · ");
    if (one.closed) entries.push({at: one.closed, tone: "unknown", word: "Closed", text: `${name}: ${why}`});
  }
  // The same change on several GPUs at once is one line.
  /** @type {Map<string, {change: Change, text: string, gpus: string[]}>} */
  const changes = new Map();
  for (const change of past.changes) {
    const text = `${spaced(change.reading)} ${change.from ?? say(change.from_state)} → ${change.to ?? say(change.to_state)}`;
    const group = changes.get(change.to_at + text) ?? {change, text, gpus: []};
    group.gpus.push(nameOf(report.gpus.find((gpu) => gpu.pci === change.pci) ?? {index: null, pci: change.pci}));
    changes.set(change.to_at + text, group);
  }
  /** @type {typeof entries} */
  const lesser = [];
  for (const {change, text, gpus} of changes.values()) {
    const entry = {at: change.to_at, tone: "unknown"};
    if (change.reading === "boot") entries.push({...entry, word: "Reboot", text: say("The node has started again.")});
    else lesser.push({...entry, word: "Changed", text: `${gpus.join(", ").replaceAll(", GPU", ",")}: ${text}`});
  }
  const latest = (/** @type {typeof entries} */ list, /** @type {number} */ count) =>
    list.reverse().sort((a, b) => b.at.localeCompare(a.at)).slice(0, count);
  return latest([...entries, ...latest(lesser, TIMELINE_LENGTH / 4)], TIMELINE_LENGTH);
}

/** @param {NodeReport} report */
function senses({sources, checks, records_lost}) {
  const line = (/** @type {string} */ name, /** @type {Health} */ health, /** @type {string} */ word, detail = "") =>
    el("li", el("div.row", name, el("span.end", problem === null ? badge(health, word) : badge("unknown"))),
      detail && el("p.dim", detail));
  const idle = checks.filter((one) => one.state === "unsupported" || one.state === "off");
  return [
    ...sources.map((one) => line(say(SOURCES.get(one.name) ?? spaced(one.name)), one.up ? "healthy" : "unhealthy",
      one.up ? "works" : "fails", one.problem ?? "")),
    ...checks.filter((one) => !idle.includes(one)).map(({name, state}) =>
      line(spaced(name), state === "passing" ? "healthy" : state === "failing" ? "degraded" : "unknown", state)),
    records_lost > 0 && line(say("Records lost"), "degraded", String(records_lost)),
    idle.length > 0 && el("li.dim", say("Checks that do not apply or are off: {0}", idle.map((one) => spaced(one.name)).join(", "))),
  ];
}

/** @param {Data} data */
function showPlots({report, samples}) {
  const lines = report.gpus.map((gpu) => {
    const ill = isIll(gpu);
    return {pci: gpu.pci, name: nameOf(gpu), tone: (chosen ? chosen === gpu.pci : ill) ? ill ? gpu.health : "link" : null};
  });
  draw("plotted", [samples.at(-1)?.at, lines, document.documentElement.className], () => {
    plot(samples, lines);
    const thick = lines.filter((one) => one.tone).map((one) => one.name).join(", ");
    return [say(thick ? "Thick line: {0}. A gap is missing data." : "Choose a GPU to follow its line. A gap is missing data.", thick)];
  });
}

function show() {
  const loss = problem === null ? null : `${say("No answer from the agent.")} ${problem}`;
  if (!shown) return showFrame({name: "gpuwitness", health: "unknown", loss});
  const data = {...background, report: shown}, {report, wording} = data;
  const banners = [];
  if (report.replay) banners.push(["marked", say("REPLAY: this is a recording, not a live node.")]);
  if (report.incidents.some((one) => one.drill)) banners.push(["marked", say("DRILL: a test fault is open. It withdraws nothing.")]);
  if (report.paused_until) banners.push(["unknown", say("Observation is paused until {0}.", clock(report.paused_until))]);
  if (report.gpus.some((gpu) => gpu.nvidia_smi_index !== null && gpu.nvidia_smi_index !== gpu.index)) {
    banners.push(["unknown", say("nvidia-smi now counts the GPUs differently. Give it an address instead of a number.")]);
  }
  if (report.redacted) {
    banners.push(["unknown", say("Kernel lines and processes are hidden. Add ?token= and the agent's token to see them.")]);
  }
  const inService = report.gpus.filter((gpu) => gpu.in_service).length;
  const summary = report.replay ? "" : say("{0} of {1} GPUs in service", inService, report.gpus.length);
  showFrame({name: report.node, health: report.health, at: report.at, loss, summary, banners});

  const rank = (/** @type {Incident} */ one) => one.drill ? 2 : one.severity === "unhealthy" ? 0 : 1;
  const open = report.incidents.map((one) => ({...one, ...wording[one.id]})).sort((a, b) => rank(a) - rank(b));
  draw("incidents", open.map((one) => ({...one, count: 0, last_seen: 0})), () => open.map((one) => incidentPanel(one, report)));
  for (const one of document.querySelectorAll("[data-since]"))
    one.textContent = say("for {0}", between(one.getAttribute("data-since") ?? "", report.at));
  draw("tiles", [report.gpus, open.length, problem, chosen, data.samples.length], () =>
    report.gpus.length ? report.gpus.map((gpu) => tile(gpu, data)) : [el("p.panel.dim", say("No NVIDIA GPU found."))]);
  showPlots(data);
  const entries = timeline(data);
  draw("timeline", entries, () => entries.length ? entries.map(({at, tone, word, text}) =>
    el("li", el("time.dim", clock(at, {month: "short", day: "numeric", second: "2-digit"})),
      el(`span.toned.${tone}`, say(word)), el("span", text))) : [el("li", el("span.dim", say("Nothing has happened yet.")))]);
  draw("senses", [report.sources, report.checks, report.records_lost, problem], () => senses(report));
}

// The rest follows the report when an incident changes, and otherwise seldom. It never holds the report up.
/** @param {NodeReport} report */
async function loadBackground(report) {
  const key = JSON.stringify(report.incidents.map((one) => [one.id, one.summary, one.remedy, one.closes_when]));
  if (loadingBackground || (backgroundKey === key && !report.replay && Date.now() - backgroundAt < 15e3)) return;
  loadingBackground = true;
  const answers = await Promise.all(["incidents", `wording?language=${language}`, "samples"].map(
    (route) => get(`api/v1/${route}`, 15e3).catch(() => null)));
  background = {past: answers[0] ?? background.past, wording: answers[1] ?? {}, samples: answers[2]?.samples ?? []};
  [backgroundKey, backgroundAt, loadingBackground] = [answers.includes(null) ? "" : key, Date.now(), false];
  show();
}

setUp(show);
keepFresh(() => get("api/v1/report"), (report, trouble) => {
  [shown, problem] = [report, trouble];
  if (problem === null) loadBackground(report);
  show();
}, 2000);
