// Keeps a page live. It fetches the page again, and takes over the parts that have an id and one of these:
//   data-swap         Its content is replaced.
//   data-grow         Its new children are added at the end. None is moved or removed.
//   data-grow="top"   It gets the fresh page's children and loses the others, once nobody points at it.
// The request carries each data-query in the page, and the highest data-number as `after`.
import { timeOfDay, writeTimes } from "./times.js";

const POLL_MS = 2000;
const LATE_MS = 5000;
const GIVE_UP_MS = 15000;
const served = new WeakMap();
const title = document.title;
let updatedAt = Date.now();
let running, nextPoll;

export const all = (selector, root = document) => [...root.querySelectorAll(selector)];
export const parse = (text) => new DOMParser().parseFromString(text, "text/html");

// Makes a change, and scrolls so that what was under the pointer is still there.
export function steadily(change) {
  const pointed = all("main :hover").map((each) => [each, each.getBoundingClientRect().top]);
  change();
  for (const part of all("[data-swap]")) if (!served.has(part)) served.set(part, part.innerHTML);
  writeTimes();
  const [anchor, before] = pointed.findLast(([each]) => each.checkVisibility()) ?? [];
  const moved = anchor ? anchor.getBoundingClientRect().top - before : 0;
  if (!moved) return;
  document.body.style.minHeight = `${Math.ceil(scrollY + moved + innerHeight)}px`;
  scrollBy(0, moved);
}

// Returns false if the list has to stay behind for now.
function grow(list, fresh) {
  const added = [...fresh.children].filter((child) => !document.getElementById(child.id));
  if (list.dataset.grow !== "top") {
    list.append(...added);
    return true;
  }
  const ids = [...fresh.children].map((child) => child.id);
  const gone = [...list.children].filter((child) => !ids.includes(child.id));
  if (list.matches(":hover, :has(:focus-visible)")) return !added.length && !gone.length;
  for (const child of gone) child.remove();
  for (const child of added) list.insertBefore(child, list.children[ids.indexOf(child.id)] ?? null);
  return true;
}

function merge(page) {
  for (const fresh of all("[data-swap]", page)) {
    const part = document.getElementById(fresh.id);
    if (part && served.get(part) !== fresh.innerHTML) {
      served.set(part, fresh.innerHTML);
      part.replaceChildren(...fresh.childNodes);
    }
  }
  // A sign-in in another tab changes the token of every form.
  for (const field of all("input[name=csrf]")) field.value = page.querySelector("input[name=csrf]").value;
  const whole = all("[data-grow]", page).map((fresh) => grow(document.getElementById(fresh.id), fresh));
  updatedAt = Date.now();
  if (whole.every(Boolean)) report("Live", "allow");
  else report("Paused", "ask", "New rows wait while you point at the list.");
}

function ownUrl() {
  const url = new URL(location.href);
  for (const each of all("[data-query]")) url.searchParams.set(...each.dataset.query.split("="));
  const numbers = all("[data-number]").map((each) => Number(each.dataset.number));
  if (numbers.length) url.searchParams.set("after", numbers.reduce((a, b) => Math.max(a, b)));
  return url;
}

function report(word, tone, why = "") {
  const [link, stale] = ["link", "stale"].map((id) => document.getElementById(id));
  const warning = tone === "deny" ? `This page shows how things stood at ${timeOfDay(updatedAt)}. ${why}` : "";
  if (link.textContent !== word) Object.assign(link, { textContent: word, className: tone, title: why });
  if (stale.textContent !== warning) stale.textContent = warning;
  const waiting = tone !== "deny" && document.querySelector("#waiting .some");
  document.title = tone === "deny" ? `(Not live) ${title}` : waiting ? `(${waiting.textContent}) ${title}` : title;
}

const notLive = (why) => report("Not live", "deny", why);

// It ends an update that is under way, so that an older answer can't undo a newer one.
export async function refresh() {
  running?.abort();
  clearTimeout(nextPoll);
  const own = (running = new AbortController());
  const began = Date.now();
  const late = setTimeout(notLive, LATE_MS, "Sluicegate isn't answering.");
  try {
    const signal = AbortSignal.any([own.signal, AbortSignal.timeout(GIVE_UP_MS)]);
    const response = await fetch(ownUrl(), { redirect: "manual", signal });
    const page = parse(await response.text());
    if (response.type === "opaqueredirect") notLive("You are signed out. Reload it to sign in.");
    else if (response.ok) steadily(() => merge(page));
    else notLive(page.querySelector("main [role=alert]")?.textContent ?? `The update failed with ${response.status}.`);
  } catch {
    if (own === running) notLive("Sluicegate can't be reached.");
  }
  clearTimeout(late);
  if (own !== running) return;
  writeTimes();
  document.dispatchEvent(new Event("refreshed"));
  // A page that is slow to make is asked for less often.
  const pause = Math.min(Math.max(POLL_MS, Date.now() - began), LATE_MS);
  nextPoll = setTimeout(refresh, document.hidden ? POLL_MS * 5 : pause);
}

export function start() {
  steadily(() => report("Live", "allow"));
  nextPoll = setTimeout(refresh, POLL_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
}
