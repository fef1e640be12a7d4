// The fleet's page.
import {
  addressWith, badge, believed, between, button, draw, el, get, having, keepFresh, marking, part, setUp, showFrame,
  titleOf, whoAndWhy,
} from "./common.js";
import {call, language, say} from "./words.js";

/**
 * @typedef {import("./common.js").Health} Health
 * @typedef {import("./common.js").Child} Child
 * @typedef {import("./common.js").Note} Note
 * @typedef {{pci: string, index: number | null, health: Health, in_service: boolean | null, hold: Note | null,
 *   awaits_test: boolean, model: string | null}} FleetGpu
 * @typedef {{node: string, health: Health, silent: boolean, replay: boolean, paused: boolean, last_seen: string | null,
 *   url: string | null, gpus: FleetGpu[], unlisted_gpus: number, cluster: string | null, seen_through: string,
 *   name_is_shared: boolean,
 *   incidents: {pci: string | null, index: number | null, kind: string, code: number | null, action: string | null, drill: boolean,
 *   opened: string | null, summary: string | null, remedy: string | null, ack: Note | null}[]}} FleetNode
 * @typedef {{at: string, nodes: FleetNode[], warning: string | null, filter: string}} Fleet
 * @typedef {{name: string | null, gpu_hours: number}[]} Hours
 * @typedef {{gpu_hours: number, off_gpu_hours: number, drained_gpu_hours: number, warning: string | null, filter: string,
 *   by_code: Hours, by_model: Hours, by_driver: Hours,
 *   repeat_offenders: {node: string, cluster: string | null, pci: string, uuid: string | null, times: number, gpu_hours: number}[]}} Losses
 */

const FIRST_ROWS = 8;
const MOST_ON_MAP = 1500;
const MOST_BARS = 10;
const MOST_OFFENDERS = 25;
/** @type {Health[]} */
const WORST_FIRST = ["unhealthy", "degraded", "unknown", "healthy"];
const filter = /** @type {HTMLInputElement} */ (part("filter"));
let allRows = false;
/** @type {() => void} */
let showAgain = () => {};

/** @param {number} value */
const number = (value) => value.toLocaleString(language, {maximumFractionDigits: 1});
const words = () => filter.value.trim();
const query = () => `?filter=${encodeURIComponent(words())}`;

/** The answer, with the filter that it is for. @param {string} route @param {string} more @param {number} patience */
async function getFiltered(route, more, patience) {
  const asked = words();
  return {...await get(`${route}${query()}${more}`, patience), filter: asked};
}

/** @param {string} state */
const hasState = (state) => ` ${words().toLowerCase().replace(/\s+/g, " ")} `.includes(` ${state} `);

/** Puts `state` in place of any other state of the filter, or takes it out. @param {string} state @param {string[]} all */
function toggleState(state, all) {
  const rest = all.reduce((text, one) => text.replace(new RegExp(`(^|\\s)${one}(?=\\s|$)`, "gi"), ""), words());
  setFilter(`${rest} ${hasState(state) ? "" : state}`.trim());
}

/** @param {{node: string, cluster: string | null}} one */
const nameOf = ({node, cluster}) => cluster ? `${cluster}/${node}` : node;

/** @param {string[]} header @param {Child[][]} rows */
const table = (header, rows) => el("table", el("thead", el("tr", ...header.map((word) => el("th", say(word))))),
  el("tbody", ...rows.map((row) => el("tr", ...row.map((cell) => el("td", cell))))));

/** @param {FleetNode} node @param {string} place @param {...Child} children */
const linked = (node, place, ...children) => node.url ?
  having(el("a", ...children), {id: `${place}-${nameOf(node)}`, href: `${node.url}?lang=${language}`}) : el("span", ...children);

/** A healthy GPU can be out of service with its node, by a hold, or until a test. @param {FleetGpu} gpu */
const isSetAside = (gpu) => gpu.health === "healthy" && gpu.in_service === false;

/** @param {FleetNode} node */
const marksOf = (node) =>
  [node.replay ? "REPLAY" : "", node.paused ? "PAUSED" : "", node.incidents.some((one) => one.drill) ? "DRILL" : "",
    node.seen_through === "dcgm" ? "DCGM ONLY" : "", node.name_is_shared ? "SHARED NAME" : ""].filter(Boolean);

/** @param {FleetNode} node @param {boolean} lost */
function cells(node, lost) {
  const tones = [...node.gpus.map((gpu) => isSetAside(gpu) ? "held" : believed(gpu.health, lost)),
    ...Array(node.unlisted_gpus).fill(believed("healthy", lost))];
  return el("span.cells", ...(tones.length ? tones : ["unknown"]).map((tone) => el(`span.cell.${tone}`)));
}

/** One line for the GPUs that are set aside for the same reason. @param {FleetNode} node */
function standings({gpus}) {
  const why = (/** @type {FleetGpu} */ gpu) =>
    gpu.hold ? say("Held by {0}", whoAndWhy(gpu.hold)) : gpu.awaits_test ? say("Waits for a load test") : "";
  return [...new Set(gpus.map(why))].filter(Boolean).map((text) =>
    el("div", `GPU ${gpus.filter((gpu) => why(gpu) === text).map((gpu) => gpu.index ?? gpu.pci).join(", ")}: ${text}`));
}

/** @param {FleetNode} node @param {string} now */
function reasons(node, now) {
  const since = (/** @type {string | null} */ time) => time && el("span.dim", say("for {0}", between(time, now)));
  return el("div", node.silent && el("div.row", el("b", say("silent")), since(node.last_seen)),
    node.seen_through === "dcgm" && el("div.dim", say("Seen through dcgm-exporter alone, which cannot show that a GPU is healthy.")),
    node.name_is_shared && el("div", say("More than one agent reports under this name.")), ...node.incidents.map((one) => {
    const index = one.index ?? node.gpus.find((gpu) => one.pci && gpu.pci === one.pci)?.index ?? null;
    const heading = el("div.row", one.drill && marking("DRILL"),
      say("{0} on {1}", titleOf(one), index === null ? one.pci ?? say("the node") : `GPU ${index}`),
      since(one.opened), one.action && one.action !== "none" && el("b", `→ ${call("action", one.action)}`));
    return el("div", heading, one.summary && el("div", one.summary), one.remedy && el("div.dim", one.remedy),
      one.ack && el("div", say("Acknowledged by {0}", whoAndWhy(one.ack))));
  }), ...standings(node));
}

/** @param {FleetNode[]} nodes @param {boolean} lost */
function showStats(nodes, lost) {
  const gpus = nodes.flatMap((node) => node.gpus);
  const count = (/** @type {Health} */ health) => gpus.filter((gpu) => gpu.health === health && !isSetAside(gpu)).length;
  /** @type {[string, number, Health, string][]} */
  const stats = [
    ["Unhealthy GPUs", count("unhealthy"), "unhealthy", "unhealthy"], ["Degraded GPUs", count("degraded"), "degraded", "degraded"],
    ["Out of service", gpus.filter((gpu) => gpu.in_service === false).length, "unhealthy", "out_of_service"],
    ["Unknown GPUs", count("unknown"), "unknown", "unknown"],
    ["Silent nodes", nodes.filter((node) => node.silent).length, "degraded", "silent"],
    ["Healthy GPUs", count("healthy") + nodes.reduce((sum, node) => sum + node.unlisted_gpus, 0), "healthy", "healthy"],
  ];
  const states = stats.map((one) => call("state", one[3]));
  draw("stats", undefined, () => stats.map(([label, value, tone, state], i) => having(
    button(`button.panel.stat${value && !lost ? `.${tone}` : ""}`, `stat-${state}`,
      () => toggleState(states[i], states), el("span.dim", say(label)), el("b", lost ? "?" : number(value))),
    {"aria-pressed": String(hasState(states[i]))})));
}

/** @param {Fleet | undefined} fleet @param {string | null} problem */
function show(fleet, problem) {
  const lost = problem !== null, nodes = fleet?.nodes ?? [];
  const health = WORST_FIRST.find((one) => nodes.some((node) => node.health === one)) ?? "unknown";
  showAgain = () => show(fleet, problem);
  showFrame({name: say("Fleet") + (fleet?.filter ? ` · ${fleet.filter}` : ""), health, at: fleet?.at,
    summary: nodes.length === 1 ? say("1 node") : say("{0} nodes", number(nodes.length)),
    banners: fleet?.warning ? [["degraded", `${say("This may not be all, and nothing is called healthy.")} ${fleet.warning}`]] : [],
    loss: lost ? `${say("No answer about the fleet.")} ${problem}` : null});
  if (!fleet) return;
  showStats(nodes, lost);
  const ill = nodes.filter((node) => node.health !== "healthy" || node.paused || node.name_is_shared ||
    node.gpus.some(isSetAside));
  const showAll = () => {
    allRows = true;
    showAgain();
  };
  const calm = !nodes.length ? "No node matches, or Prometheus scrapes no agent." : lost ? "unknown" : "No node needs attention.";
  draw("attention", [fleet.at, ill, allRows, calm, lost], () => !ill.length ? [el("p.dim", say(calm))] : [
    table(["Node", "Health", "GPUs", "Why, and what to do"], ill.slice(0, allRows ? ill.length : FIRST_ROWS).map((node) => [
      el("div.row", linked(node, "row", nameOf(node)), ...marksOf(node).filter((mark) => mark !== "DRILL").map(marking),
        el("span.dim.model", [...new Set(node.gpus.map((gpu) => gpu.model).filter(Boolean))].join(", "))),
      badge(believed(node.health, lost)), cells(node, lost), reasons(node, fleet.at)])),
    !allRows && ill.length > FIRST_ROWS && button("button", "all-rows", showAll, say("Show all {0}", ill.length))]);
  const mapped = nodes.slice(0, MOST_ON_MAP), more = nodes.length - mapped.length;
  part("more").textContent = more ? say("And {0} more. Filter to find one.", number(more)) : "";
  draw("map", [mapped.map((node) => [nameOf(node), node.health, marksOf(node), node.gpus, node.unlisted_gpus]), lost], () =>
    mapped.map((node) => {
      const health = believed(node.health, lost);
      const name = [...marksOf(node).map((mark) => say(mark)), nameOf(node)].join(" ");
      return having(linked(node, "map", el(health === "healthy" ? "span" : `span.toned.${health}`, name), cells(node, lost)),
        {title: `${name}: ${say(health)}`});
    }));
}

/** "Xid 79" stays, and a kind gets its words. @param {string} cause */
const causeInWords = (cause) => cause.includes(" ") ? cause : call("kind", cause);

/** @param {string} caption @param {Hours} hours */
const bars = (caption, hours, inWords = (/** @type {string} */ name) => name) => el("figure.panel", el("figcaption", say(caption)),
  el("div.bars", ...hours.slice(0, MOST_BARS).flatMap((one) => {
    const bar = el("div.bar");
    bar.style.width = `${100 * one.gpu_hours / hours[0].gpu_hours}%`;
    return [el("span", one.name ? inWords(one.name) : say("unknown")), bar, el("span.number", number(one.gpu_hours))];
  })));

/** @param {Losses | undefined} losses @param {string | null} problem */
function showLosses(losses, problem) {
  part("lost").classList.toggle("old", problem !== null);
  const total = losses && [say("{0} in all", number(losses.gpu_hours)), losses.filter].filter(Boolean).join(" · ");
  part("total").textContent = problem === null ? total ?? "" :
    [say("No answer about the fleet."), problem, total && say("These figures are old: {0}", total)].filter(Boolean).join(" ");
  if (!losses) return;
  part("beside").textContent = [
    say("{0} of them while the node was off. {1} more on those nodes' other GPUs, while the node was idle or off.",
      number(losses.off_gpu_hours), number(losses.drained_gpu_hours)),
    say("Nodes without an agent are not counted."), losses.warning].filter(Boolean).join(" ");
  draw("losses", losses, () =>
    [bars("By code", losses.by_code, causeInWords), bars("By model", losses.by_model), bars("By driver", losses.by_driver)]);
  const gpus = losses.repeat_offenders.slice(0, MOST_OFFENDERS);
  draw("offenders", gpus, () => [!gpus.length ? el("p.dim", say("No GPU has been out of service twice.")) :
    table(["Node", "UUID", "Times out of service", "GPU-hours lost"], gpus.map((one) => [`${nameOf(one)} · ${one.pci}`,
      el("code", one.uuid), say("{0} times", one.times), say("{0} h", number(one.gpu_hours))]))]);
}

/** @param {string} text */
function setFilter(text) {
  filter.value = text;
  history.replaceState(null, "", addressWith("filter", text));
  refresh();
  if (refreshLosses) loadLosses();
}

setUp();
filter.value = new URLSearchParams(location.search).get("filter") ?? "";
filter.placeholder = say("node, state, code, model or driver");
const refresh = keepFresh(() => {
  having(part("fleet-csv"), {href: `api/v1/fleet.csv${query()}&spreadsheet=true`});
  having(part("losses-csv"), {href: `api/v1/losses.csv${query()}&spreadsheet=true`});
  having(part("language"), {href: addressWith("lang", part("language").lang)});
  return getFiltered("api/v1/fleet", `&language=${language}&overview=true`, 25e3).finally(() => refreshLosses || loadLosses());
}, show, 10e3);

// Only after the first view, as four weeks are more work for Prometheus.
/** @type {(() => Promise<void>) | undefined} */
let refreshLosses;
function loadLosses() {
  part("total").textContent = say("Loading…");
  part("lost").classList.add("old");
  if (refreshLosses) refreshLosses();
  else refreshLosses = keepFresh(() => getFiltered("api/v1/losses", "", 130e3), showLosses, 60e3);
}

let typing = 0;
filter.addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(() => setFilter(filter.value), 200);
});
