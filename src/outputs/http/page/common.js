// What both pages are made of. Text only ever enters the document as a text node.
import {call, language, nextLanguage, say} from "./words.js";

/** @typedef {"healthy" | "unknown" | "degraded" | "unhealthy"} Health */
/** @typedef {Node | string | false | null | undefined} Child */

const MARKS = {healthy: "✓", unknown: "?", degraded: "!", unhealthy: "✕"};

/** Whether each part that the reader has clicked is open. @type {Map<string, boolean>} */
const openByReader = new Map();

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {Child[]} children */
const present = (children) => /** @type {(Node | string)[]} */ (children.filter(Boolean));

/**
 * @param {string} spec the tag and its classes, as in "p.dim"
 * @param {...Child} children
 */
export function el(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  element.append(...present(children));
  return element;
}

/** @param {HTMLElement} element @param {Record<string, string>} attributes */
export function having(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @param {string} spec @param {string} id @param {() => void} act @param {...Child} children */
export function button(spec, id, act, ...children) {
  const element = having(el(spec, ...children), {id, type: "button"});
  element.addEventListener("click", act);
  return element;
}

/**
 * A part that the reader can fold. It then stays as they left it.
 * @param {string} id @param {boolean} open at first @param {...Child} children the first is its summary
 */
export function folding(id, open, ...children) {
  const element = having(el("details", ...children), {id});
  element.toggleAttribute("open", openByReader.get(id) ?? open);
  element.firstElementChild?.addEventListener("click", () => openByReader.set(id, !element.hasAttribute("open")));
  return element;
}

/**
 * Gives `parent` these children, and touches only what differs, so that a selection and the keyboard's place survive.
 * An element with a listener needs an id, since one that is kept also keeps its listener.
 * @param {Node} parent @param {Node[]} children
 */
function patch(parent, children) {
  const idOf = (/** @type {Node} */ node) => node instanceof Element ? node.id : "";
  children.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old || old.nodeName !== fresh.nodeName || idOf(old) !== idOf(fresh)) {
      if (old) old.replaceWith(fresh);
      else parent.appendChild(fresh);
    } else if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
      if (!old.isEqualNode(fresh)) patchElement(old, fresh);
    } else if (old.nodeValue !== fresh.nodeValue) {
      old.nodeValue = fresh.nodeValue;
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function patchElement(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "style") old.style.cssText = fresh.style.cssText; // the security policy refuses the attribute
    else if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
}

/** @type {Map<string, string>} */
const drawn = new Map();

/**
 * Redraws a part. With a `basis`, it does so only when that has changed.
 * @param {string} id @param {unknown} basis @param {() => Child[]} make
 */
export function draw(id, basis, make) {
  const key = JSON.stringify(basis);
  if (basis !== undefined && drawn.get(id) === key) return;
  drawn.set(id, key);
  const focused = document.activeElement?.id;
  patch(part(id), [...el("div", ...make()).childNodes]);
  if (focused) document.getElementById(focused)?.focus({preventScroll: true});
}

/** @param {Health} health */
export const badge = (health, word = String(health)) => el(`span.badge.${health}`, `${MARKS[health]} ${say(word)}`);
/** @param {string} word */
export const marking = (word) => el("span.badge.marked", say(word));

/** @param {{kind: string, code: number | null}} incident */
export const titleOf = ({kind, code}) => call("kind", kind) + (code === null ? "" : ` ${code}`);

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const s = Math.max(0, Math.round(milliseconds / 1000));
  if (s < 90) return say("{0} s", s);
  if (s < 90 * 60) return say("{0} min", Math.round(s / 60));
  return s < 48 * 3600 ? say("{0} h", Math.round(s / 3600)) : say("{0} d", Math.round(s / 86400));
}

/** @param {string} from @param {string} to */
export const between = (from, to) => duration(Date.parse(to) - Date.parse(from));

/** @param {string | number} time @param {Intl.DateTimeFormatOptions} more */
export const clock = (time, more = {second: "2-digit", timeZoneName: "short"}) =>
  new Date(time).toLocaleString(language, {hour: "2-digit", minute: "2-digit", hourCycle: "h23", ...more});

/** @param {string} route @returns {Promise<any>} */
export async function get(route, patience = 5000) {
  // From another machine, the agent shows kernel lines and processes only to a page that was opened with ?token=.
  const token = new URLSearchParams(location.search).get("token");
  const headers = new Headers(token ? {Authorization: `Bearer ${token}`} : {});
  const response = await fetch(route, {headers, signal: AbortSignal.timeout(patience)});
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

/**
 * Loads again and again. `show` is told of a problem as soon as a load fails or the data is too old, as after sleep.
 * @template T
 * @param {() => Promise<T>} load
 * @param {(data: T | undefined, problem: string | null) => void} show
 * @param {number} every milliseconds
 * @returns {() => Promise<void>} loads now
 */
export function keepFresh(load, show, every) {
  /** @type {T | undefined} */
  let data;
  let loadedAt = Date.now(), timer = 0, turn = 0, reason = "";
  const refresh = async () => {
    clearTimeout(timer);
    const mine = ++turn;
    try {
      const loaded = await load();
      if (mine !== turn) return;
      [data, loadedAt, reason] = [loaded, Date.now(), ""];
      show(data, null);
    } catch (error) {
      if (mine !== turn) return;
      // The server's own words stay until it has others.
      if (error instanceof Error && error.name === "Error") reason = error.message;
      show(data, reason);
    }
    timer = setTimeout(refresh, every);
  };
  setInterval(() => Date.now() - loadedAt > 4 * every + 5000 && data !== undefined && show(data, reason), 1000);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
  return refresh;
}

/**
 * The header and the banners. Without an answer, nothing is called healthy.
 * @param {{name: string, health: Health, at?: string, loss: string | null, summary?: string, banners?: string[][]}} it
 */
export function showFrame({name, health, at, loss, summary = "", banners = []}) {
  const shown = loss === null ? health : "unknown";
  const age = at ? say("What you see is from {0}, and may no longer be true.", clock(at)) : "";
  const all = loss === null ? banners : [["degraded", `${loss} ${age}`], ...banners];
  document.body.classList.toggle("lost", loss !== null);
  document.title = `${MARKS[shown]} ${name}: ${say(shown)}`;
  part("name").textContent = name;
  part("updated").textContent = [loss === null && summary, at && say("Updated {0}", clock(at))].filter(Boolean).join(" · ");
  draw("verdict", shown, () => [badge(shown)]);
  draw("banners", all, () => all.map(([tone, text]) => el(`p.banner.${tone}`, text)));
}

/** @param {Health} health @param {boolean} lost @returns {Health} */
export const believed = (health, lost) => lost && health === "healthy" ? "unknown" : health;

/** @param {string} key @param {string} value */
export function addressWith(key, value) {
  const address = new URL(location.href);
  address.searchParams.set(key, value);
  if (!value) address.searchParams.delete(key);
  return address.href;
}

function storedTheme() {
  try {
    return localStorage.getItem("theme");
  } catch {
    return null; // the browser allows no storage
  }
}

export function setUp(onTheme = () => {}) {
  const root = document.documentElement;
  root.lang = language;
  for (const one of document.querySelectorAll("[data-say]")) one.textContent = say(one.getAttribute("data-say") ?? "");
  having(part("language"), {href: addressWith("lang", nextLanguage.code), lang: nextLanguage.code}).textContent = nextLanguage.name;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const setDark = (/** @type {boolean} */ dark) => {
    root.classList.toggle("dark", dark);
    onTheme();
  };
  const follow = () => setDark((storedTheme() ?? (system.matches ? "dark" : "light")) === "dark");
  follow();
  system.addEventListener("change", follow);
  part("theme").addEventListener("click", () => {
    const dark = !root.classList.contains("dark");
    setDark(dark);
    // Back at the system's theme, it follows the system again.
    if (dark === system.matches) localStorage.removeItem("theme");
    else localStorage.setItem("theme", dark ? "dark" : "light");
  });
}

/** @typedef {{by: string, note: string | null, until: string | null}} Note */

/** What an operator has said, as in "alice: on my way (until 15:20)". @param {Note} note */
export function whoAndWhy({by, note, until}) {
  const said = [by, note].filter(Boolean).join(": ");
  return until ? say("{0} (until {1})", said, clock(until, {month: "short", day: "numeric"})) : said;
}
