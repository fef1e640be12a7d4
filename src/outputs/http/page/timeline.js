// What has happened on the node: incidents, applications' errors, reboots and changed readings.
import {clock, el, folding, titleOf} from "./common.js";
import {evidenceOf, headline, nameOf, workOf} from "./incidents.js";
import {call, language, say} from "./words.js";

/**
 * @typedef {import("./node.js").Data} Data
 * @typedef {import("./node.js").Change} Change
 * @typedef {{at: string, tone: string, word: string, text: string, id?: string, more?: () => Node[]}} Entry
 */

/** @param {Data} data @param {string | null} pci */
const gpuAt = ({report}, pci) => nameOf(report.gpus.find((gpu) => gpu.pci === pci) ?? {index: null, pci});

/** @param {Data} data @returns {Entry[]} */
function incidentEntries({past, wording}) {
  return past.incidents.flatMap((stored) => {
    const one = {...stored, ...wording[stored.id]};
    const name = (one.drill ? `${say("DRILL")} ` : "") + headline(one);
    const more = () => [evidenceOf(one), ...workOf(one) ? [el("p.dim", `${say("Hit")}: ${workOf(one)}`)] : []];
    const opened = {at: one.opened, tone: one.drill ? "marked" : one.severity, word: "Opened", text: `${name}: ${one.summary}`,
      id: `opened-${one.id}`, more};
    const why = [one.closed_by, one.by, one.note].filter(Boolean).join(" · ");
    return !one.closed ? [opened] :
      [opened, {at: one.closed, tone: "unknown", word: "Closed", text: `${name}: ${why}`, id: `closed-${one.id}`, more}];
  });
}

/** One line for each code on each GPU. @param {Data} data @returns {Entry[]} */
function applicationEntries(data) {
  const keyOf = (/** @type {Data["past"]["events"][0]} */ one) => `${one.kind}/${one.code ?? 0}/${one.pci ?? ""}`;
  const events = data.past.events.filter((one) => one.class === "application");
  return [...new Set(events.map(keyOf))].map((key) => {
    const alike = events.filter((one) => keyOf(one) === key), last = alike[alike.length - 1];
    const {count = alike.length, summary = ""} = data.wording[key] ?? {};
    const text = [say("{0} on {1}", titleOf(last), gpuAt(data, last.pci)),
      count > 1 && say("{0} times", count.toLocaleString(language)), workOf({...last, workloads: [], processes: []})];
    return {at: last.at, tone: "unknown", word: "Application", text: text.filter(Boolean).join(" · "), id: `application-${key}`,
      more: () => [el("p", summary), el("pre", alike.slice(-3).map((one) => one.line).join("\n"))]};
  });
}

/** @param {unknown} value @param {string} state */
function valueText(value, state) {
  if (value === null) return say(state);
  if (typeof value === "boolean") return say(value ? "yes" : "no");
  if (!Array.isArray(value)) return String(value);
  return value.filter((one) => one !== "gpu_idle").map((one) => call("throttle", one)).join(", ") || say("none");
}

/** @param {Change} change */
function changeText({reading, from, to, from_state, to_state}) {
  if (reading === "answer") return say(to === "answered" ? "answers nvidia-smi again" : "no longer answers nvidia-smi");
  return `${call("reading", reading)}: ${valueText(from, from_state)} → ${valueText(to, to_state)}`;
}

/** The same change on several GPUs at once is one line. Clocks are left to the plots. @param {Data} data @returns {Entry[]} */
function changeEntries(data) {
  /** @type {Map<string, Change[]>} */
  const groups = new Map();
  for (const change of data.past.changes) {
    if (change.reading === "sm_clock_mhz" || change.reading === "memory_clock_mhz") continue;
    const key = change.to_at + changeText(change);
    groups.set(key, [...groups.get(key) ?? [], change]);
  }
  return [...groups.values()].map((changes) => {
    const entry = {at: changes[0].to_at, tone: "unknown"};
    if (changes[0].reading === "boot") return {...entry, word: "Reboot", text: say("The node has started again.")};
    const gpus = changes.map((one) => gpuAt(data, one.pci)).join(", ").replaceAll(", GPU", ",");
    return {...entry, word: "Changed", text: `${gpus} ${changeText(changes[0])}`};
  });
}

/** @param {Entry[]} entries */
const newestFirst = (entries) => entries.reverse().sort((a, b) => b.at.localeCompare(a.at));

/** @param {Entry} entry */
const line = ({at, tone, word, text, id, more}) => el("li",
  el("time.dim", clock(at, {month: "short", day: "numeric", second: "2-digit"})), el(`span.toned.${tone}`, say(word)),
  id && more ? folding(id, false, el("summary", text), ...more()) : el("span", text));

/**
 * The lines of at most `most` entries, of which changed readings take no more than a quarter; and how many there are in all.
 * @param {Data} data @param {number} most
 */
export function timeline(data, most) {
  const changes = changeEntries(data), readings = newestFirst(changes.filter((one) => one.word === "Changed"));
  const events = [...incidentEntries(data), ...applicationEntries(data), ...changes.filter((one) => one.word !== "Changed")];
  const lines = newestFirst([...events, ...readings.slice(0, most / 4)]).slice(0, most).map(line);
  return {lines, total: events.length + readings.length};
}
