// The tile of one GPU on the node's page.
import {badge, button, clock, duration, el, having, marking, whoAndWhy} from "./common.js";
import {nameOf, workOf} from "./incidents.js";
import {stillFor} from "./plots.js";
import {call, say} from "./words.js";

/**
 * @typedef {import("./node.js").Data} Data
 * @typedef {import("./node.js").Gpu} Gpu
 * @typedef {{health: import("./common.js").Health, chosen: boolean, choose: () => void, age: (time: string) => string}} Showing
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
// A GPU that works hard runs into its power limit, and loses a little of its clock. That is not worth a line.
const NOTABLE_CLOCK_SHARE = 0.8;

/** @param {Gpu} gpu */
export const isIll = (gpu) => gpu.health === "unhealthy" || gpu.health === "degraded";

/** @param {Gpu} gpu @param {string} field */
const valueOf = (gpu, field) => gpu.readings[field]?.state === "observed" ? gpu.readings[field].value : undefined;

/** A broken GPU answers "not supported" for what its peers give. @param {Gpu} gpu @param {string} field @param {Gpu[]} gpus */
function stateOf(gpu, field, gpus) {
  const state = gpu.readings[field]?.state ?? "unsupported";
  const peersHaveIt = gpus.some((peer) => peer.model === gpu.model && valueOf(peer, field) !== undefined);
  const mayBeBroken = gpu.health === "unhealthy" && !valueOf(gpu, "mig_mode");
  return state === "unsupported" && mayBeBroken && peersHaveIt ? "unavailable" : state;
}

/** @param {Gpu} gpu @param {Gpu[]} gpus @param {Showing["age"]} age */
const readingCells = (gpu, gpus, age) => READINGS.map(([label, field, format]) => {
  const state = stateOf(gpu, field, gpus), reading = gpu.readings[field];
  const cell = state !== "observed" ? el(`dd.${state}`, say(state)) : reading.fresh ? el("dd", format(reading.value)) :
    el("dd.stale", el("s", format(reading.value)), el("small", say("stale, {0} old", age(reading.at))));
  return el("div", el("dt", say(label)), cell);
});

/** @param {Gpu} gpu */
function whyUnavailable(gpu) {
  const reasons = READINGS.map(([, field]) => gpu.readings[field]).filter((one) => one?.state === "unavailable" && one.reason);
  return reasons.length ? say("Unavailable: {0}", [...new Set(reasons.map((one) => one.reason))].join("; ")) : "";
}

/** The reason, the limit, and since when. Empty unless something holds the clock down. @param {Gpu} gpu @param {Data} data */
function whySlow(gpu, {report, past, history}) {
  const [now, highest, limit, usual] = ["sm_clock_mhz", "max_sm_clock_mhz", "power_limit_watts", "default_power_limit_watts"]
    .map((field) => valueOf(gpu, field));
  /** @type {string[]} */
  const reasons = (valueOf(gpu, "throttle_reasons") ?? []).filter((/** @type {string} */ one) => one !== "gpu_idle");
  const incident = report.incidents.find((one) => one.pci === gpu.pci && (one.kind === "slow" || one.kind === "slowdown"));
  const isLimited = limit < usual, isHeldDown = reasons.length > 0 && (isLimited || now < NOTABLE_CLOCK_SHARE * highest);
  if (now === undefined || !(incident || isHeldDown)) return "";
  const changed = past.changes.filter((one) => one.pci === gpu.pci && one.reading === "throttle_reasons").at(-1)?.to_at;
  const since = incident?.arguments?.onset ?? changed ?? incident?.opened;
  return [
    say("Slow: {0} of {1} MHz", now, highest ?? "?"),
    reasons.map((one) => call("throttle", one)).join(", ") || say("the driver gives no reason"),
    isLimited && say("limit {0} W of {1} W", limit, usual),
    since ? say("since {0}", clock(since, {month: "short", day: "numeric"})) :
      history === "loaded" && say("since before the records begin"),
  ].filter(Boolean).join(" · ");
}

/** @param {Gpu} gpu @param {Data} data */
function verification(gpu, {past}) {
  if (gpu.untested_since) return say(gpu.awaits_test ? "Waits for a load test" : "Not yet seen under load");
  const last = past.incidents.filter((one) => one.pci === gpu.pci && !one.drill).at(-1);
  if (!last?.closed || last.closed_by !== "verified" || isIll(gpu)) return "";
  return say("Passed a load test at {0}", clock(last.closed, {month: "short", day: "numeric"}));
}

/** @param {Gpu} gpu @param {Data} data @param {Showing} showing */
export function tile(gpu, data, {health, chosen, choose, age}) {
  const {report, samples} = data, incidents = report.incidents.filter((one) => one.pci === gpu.pci);
  const aside = gpu.health === "healthy" && !gpu.in_service; // with its node, by a hold, or until a test
  const still = isIll(gpu) && stillFor(samples, gpu.pci), ack = incidents.find((one) => one.ack)?.ack;
  const remark = (/** @type {string} */ spec, /** @type {string | false | 0 | null | undefined} */ text) => text ? el(spec, text) : null;
  return el(`article.panel.tile.${aside ? "degraded" : health}`,
    el("div.row", having(button("button", `gpu-${gpu.pci}`, choose, nameOf(gpu)), {"aria-pressed": String(chosen)}),
      incidents.some((one) => one.drill) && marking("DRILL"),
      !gpu.in_service && !aside && el("span.toned", say("out of service")),
      el("span.end", aside ? badge("degraded", "out of service") : badge(health))),
    el("p.dim", [gpu.model, gpu.pci].filter(Boolean).join(" · ")),
    el("dl.readings", ...readingCells(gpu, report.gpus, age)),
    remark("p.dim", whyUnavailable(gpu)),
    remark("p.toned.degraded.slow", whySlow(gpu, data)),
    remark("p.toned", gpu.hold && say("Held by {0}", whoAndWhy(gpu.hold))),
    remark("p", ack && say("Acknowledged by {0}", whoAndWhy(ack))),
    remark("p.dim", verification(gpu, data)),
    remark("p.toned", still && say("Readings unchanged for {0}", duration(still))),
    el("p.work", workOf(gpu) || el("span.dim", say(gpu.passed_through ? "passed through to a guest" : "No workload seen"))));
}
