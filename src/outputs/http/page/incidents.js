// The open incidents on the node's page: the line that sums them up, and a panel for each GPU.
import {badge, button, clock, el, folding, having, marking, titleOf, whoAndWhy} from "./common.js";
import {language, say} from "./words.js";

/**
 * @typedef {import("./node.js").Incident} Incident
 * @typedef {import("./node.js").NodeReport} NodeReport
 * @typedef {import("./node.js").Used} Used
 */

const USUAL_STATE_DIR = "/var/lib/gpuwitness";
const ACTIONS = ["none", "check_application", "reset_gpu", "reboot", "inspect_hardware"];
// Their action is "reboot", and their remedy a power cycle.
const NEED_POWER_CYCLE = ["gpu_missing", "nvswitch", "device_inaccessible", "gpu_lost_assert"];
// These follow from another fault, even where they are seen first.
const CONSEQUENCES = ["reset_required", "missing", "unresponsive", "frozen", "partial"];
const RECOVERY_XID = 154;

/** @param {{index: number | null, pci: string | null}} it */
export const nameOf = ({index, pci}) => index === null ? pci ?? say("the node") : `GPU ${index}`;
/** @param {Incident} one */
export const headline = (one) =>
  say("{0} on {1}", titleOf(one), one.index === null ? nameOf(one) : `${nameOf(one)} (${one.pci})`);

/** @param {Used & {process?: string | null, pid?: number | null}} it */
export function workOf({workloads, processes, process, pid}) {
  const names = workloads.map((one) => one.pod ? `${one.namespace}/${one.pod}` : `${one.owner_kind} ${one.owner}`);
  if (!names.length) names.push(...processes.map((one) => `${one.name} (${one.pid})`));
  if (process) names.push(pid ? `${process} (${pid})` : process);
  return [...new Set(names)].join(", ");
}

/** @param {Incident} one */
const weight = (one) => (one.drill ? 0 : one.severity === "unhealthy" ? 200 : 100) + 2 * ACTIONS.indexOf(one.action) +
  Number(NEED_POWER_CYCLE.includes(one.reason));
/** @param {Incident[]} incidents */
const heaviest = (incidents) => incidents.reduce((best, one) => weight(one) > weight(best) ? one : best);

/** The cause first. @param {Incident[]} incidents */
function inCausalOrder(incidents) {
  const rank = (/** @type {Incident} */ one) => 4 * Number(one.drill) + 2 * Number(one.severity !== "unhealthy") +
    Number(CONSEQUENCES.includes(one.kind) || (one.kind === "xid" && one.code === RECOVERY_XID));
  return [...incidents].sort((a, b) => rank(a) - rank(b) || a.opened.localeCompare(b.opened));
}

/** One list for each GPU, and for each other incident; the heaviest first. @param {NodeReport} report */
function bySubject(report) {
  /** @type {Map<string | null, Incident[]>} */
  const groups = new Map();
  for (const one of report.incidents) {
    const key = report.gpus.some((gpu) => gpu.pci === one.pci) ? one.pci : one.id;
    groups.set(key, [...groups.get(key) ?? [], one]);
  }
  return [...groups.values()].map(inCausalOrder).sort((a, b) => weight(heaviest(b)) - weight(heaviest(a)));
}

/** "GPU 3", "GPUs 3 and 7". @param {NodeReport["gpus"]} gpus */
function listed(gpus) {
  if (gpus.length === 1) return nameOf(gpus[0]);
  return say("GPUs {0}", new Intl.ListFormat(language).format(gpus.map((gpu) => String(gpu.index ?? gpu.pci))));
}

/** Every broken GPU, and the one thing to do. @param {NodeReport} report */
export function summaryLine(report) {
  if (!report.incidents.length) return null;
  const worst = heaviest(report.incidents);
  if (worst.drill) return el("p.lead.marked", say("Only a drill is open. Nothing needs doing."));
  const real = report.incidents.filter((one) => !one.drill);
  const gpusThatAre = (/** @type {string} */ severity) =>
    report.gpus.filter((gpu) => real.some((one) => one.pci === gpu.pci && one.severity === severity));
  const broken = gpusThatAre("unhealthy"), degraded = gpusThatAre("degraded").filter((gpu) => !broken.includes(gpu));
  const ofNode = real.filter((one) => !report.gpus.some((gpu) => gpu.pci === one.pci));
  const parts = [
    broken.length > 0 && say(broken.length === 1 ? "{0} is broken." : "{0} are broken.", listed(broken)),
    degraded.length > 0 && say(degraded.length === 1 ? "{0} is degraded." : "{0} are degraded.", listed(degraded)),
    ofNode.length > 0 && say("The node has a fault: {0}.", titleOf(heaviest(ofNode))),
  ].filter(Boolean);
  const step = worst.first_step ?? worst.remedy;
  // A reboot is for all of them. Any other remedy must say which GPU it is for.
  const needsSubject = bySubject(report).length > 1 && worst.index !== null && worst.action !== "reboot";
  return el(`p.lead.${worst.severity}`, `${parts.join(" ")} `, el("b", needsSubject ? say("For {0}: {1}", nameOf(worst), step) : step));
}

/** @param {string} id @param {string[]} words none of which is broken at the end of a line */
function command(id, words) {
  const code = el("code", ...["sudo gpuwitness", ...words].flatMap((word, i) => [i ? " " : "", el("span", word)]));
  // The clipboard's own interface exists only under HTTPS.
  const copy = () => {
    const pressed = document.getElementById(id);
    if (!pressed?.previousElementSibling) return;
    getSelection()?.selectAllChildren(pressed.previousElementSibling);
    if (document.execCommand("copy")) pressed.textContent = say("Copied");
    setTimeout(() => pressed.textContent = say("Copy"), 2000);
  };
  return el("div.command", code, button("button", id, copy, say("Copy")));
}

/** @param {string} label @param {Node | string | false | null} value */
const row = (label, value) => value ? [el("dt", say(label)), el("dd", value)] : [];

/** @param {Incident} one */
export const evidenceOf = (one) => el("pre", one.lines.join("\n") || one.evidence);

/** @param {Incident[]} incidents @param {NodeReport} report */
function commandRows(incidents, report) {
  const [cause] = incidents, folder = cause.state_dir ?? USUAL_STATE_DIR;
  const where = folder === USUAL_STATE_DIR ? [] : [`--state-dir '${folder.replaceAll("'", "'\\''")}'`];
  const onGpu = report.gpus.some((gpu) => gpu.pci === cause.pci);
  const which = incidents.length > 1 ? `--gpu ${cause.pci}` : `--incident ${cause.id}`;
  const fewer = incidents.some((one) => one.kind === "missing") &&
    el("p.dim", say("This accepts {0} GPUs as normal for the node.", report.gpus.length - 1));
  return [
    ...row("Look closer", command(`look-${cause.id}`, [...onGpu ? ["explain", `--gpu ${cause.pci}`] : ["status"], ...where])),
    ...row("Acknowledge", incidents.some((one) => !one.ack) && command(`ack-${cause.id}`, ["ack", which, ...where])),
    ...row("Close by hand", el("div", command(`close-${cause.id}`, ["set-healthy", which, ...where]), fewer)),
  ];
}

/** Its first step stands out. @param {Incident} incident */
function remedyOf({remedy, first_step: step}) {
  const first = step && remedy.startsWith(step) ? step : remedy;
  return el("span.remedy", el("b", first), remedy.slice(first.length));
}

/** @param {Incident[]} incidents the cause first @param {NodeReport} report @param {boolean} open @param {(time: string) => string} age */
function panel(incidents, report, open, age) {
  const [cause, ...others] = incidents, worst = heaviest(incidents), ack = incidents.find((one) => one.ack)?.ack;
  const other = (/** @type {Incident} */ one) => folding(`also-${one.id}`, false,
    el("summary", `${one.drill ? `${say("DRILL")} ` : ""}${[...new Set([titleOf(one), one.summary])].join(": ")}`),
    el("dl", ...row("Do", one.remedy), ...row("Clears when", one.closes_when), ...row("Seen", evidenceOf(one))));
  return el(`article.panel.incident.${worst.drill ? "marked" : worst.severity}`, folding(`panel-${cause.id}`, open,
    el("summary", el("span.row", badge(worst.severity), cause.drill && marking("DRILL"), el("h3", headline(cause)),
      others.length > 0 && el("span.dim", say("and {0} more", others.length)),
      having(el("span.dim.end", say("for {0}", age(cause.opened))), {title: clock(cause.opened)}))),
    el("p", cause.summary),
    el("dl",
      ...row("Acknowledged", ack ? whoAndWhy(ack) : ""),
      ...row("Do", remedyOf(worst)), ...row("Clears when", cause.closes_when), ...row("Hit", workOf(cause)),
      ...row("Seen", evidenceOf(cause)), ...row("Also", others.length > 0 && el("div", ...others.map(other))),
      ...report.replay ? [] : commandRows(incidents, report))));
}

/** Only as many are unfolded as leave the GPUs' tiles within reach. @param {NodeReport} report @param {(time: string) => string} age */
export function panels(report, age) {
  const groups = bySubject(report), room = matchMedia("(max-width: 760px)").matches ? 1 : 2;
  return groups.map((incidents) => panel(incidents, report, groups.length <= room, age));
}
