// Keeps a page live. It fetches the page again and takes over two kinds of part:
//   data-swap   its content is replaced; it has a fixed height, or nothing to decide with stands below it
//   data-grow   its new children are added; none is ever moved or removed
// So a button stays where it is, whatever arrives and whoever else decides.
"use strict";

const POLL_MS = 2000;
const ARM_MS = 1000;
const served = new Map();
const title = document.title;
let updates = Promise.resolve();

const all = (selector, root = document) => [...root.querySelectorAll(selector)];

function remember(root) {
  for (const part of all("[data-swap]", root)) {
    if (!served.has(part.id)) served.set(part.id, part.innerHTML);
  }
}

function grow(list, fresh) {
  const added = [...fresh.children].filter((child) => !document.getElementById(child.id));
  if (list.dataset.grow === "top") {
    // This pushes rows down, so it waits until nobody points at them.
    if (!list.matches(":hover, :focus-within")) list.prepend(...added);
    return;
  }
  list.append(...added);
  // A click that was meant for the empty page mustn't land on a button that has just appeared.
  const buttons = added.flatMap((child) => all("button", child));
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), ARM_MS);
}

function merge(page) {
  for (const fresh of all("[data-swap]", page)) {
    const part = document.getElementById(fresh.id);
    if (part && served.get(fresh.id) !== fresh.innerHTML) {
      served.set(fresh.id, fresh.innerHTML);
      part.replaceChildren(...fresh.childNodes);
    }
  }
  for (const fresh of all("[data-grow]", page)) grow(document.getElementById(fresh.id), fresh);
  remember(document);
}

function ownUrl() {
  const url = new URL(location.href);
  url.searchParams.set("shown", all("[data-open]").map((each) => each.dataset.open).join(","));
  const numbers = all("[data-number]").map((each) => Number(each.dataset.number));
  if (numbers.length) url.searchParams.set("after", numbers.reduce((a, b) => Math.max(a, b)));
  return url;
}

function report(text, tone) {
  const link = document.getElementById("link");
  if (link.textContent !== text) Object.assign(link, { textContent: text, className: tone });
}

// One at a time, so that an older answer can't undo a newer one.
const refresh = () => (updates = updates.then(update));

async function update() {
  try {
    const response = await fetch(ownUrl(), { redirect: "manual", signal: AbortSignal.timeout(30000) });
    const text = await response.text();
    if (response.type === "opaqueredirect") return report("Signed out: reload", "deny");
    if (!response.ok) return report(response.status === 503 ? "The store is down" : "Not updating", "deny");
    merge(new DOMParser().parseFromString(text, "text/html"));
    report("Live", "allow");
  } catch {
    report("Not connected", "deny");
  } finally {
    decorate();
  }
}

function relative(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => Math.abs(seconds) >= size) ?? [1, "s"];
  const amount = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > 1 ? `in ${amount}` : size === 1 ? "just now" : `${amount} ago`;
}

function decorate() {
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
  for (const time of all("time[data-style=relative], time:not([title])")) {
    const { at, style } = time.dataset;
    const date = new Date(at * 1000);
    time.title = date.toString();
    time.textContent =
      style === "relative"
        ? relative(at - Date.now() / 1000)
        : date.toLocaleString([], style === "time" ? clock : { month: "short", day: "numeric", ...clock });
  }
  const waiting = document.querySelector("#waiting .some");
  document.title = waiting ? `(${waiting.textContent}) ${title}` : title;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!("decide" in form.dataset)) return;
  event.preventDefault();
  const buttons = all("button", form);
  for (const button of buttons) button.disabled = true;
  const request = { method: "POST", body: new URLSearchParams(new FormData(form)), redirect: "manual" };
  await fetch(event.submitter.formAction, request).catch(() => {});
  await refresh();
  // Had it been decided, by this click or another's, the form would have been replaced.
  if (form.isConnected) form.previousElementSibling.textContent = "That wasn't confirmed. Reload the page.";
  for (const button of buttons) button.disabled = false;
});

async function poll() {
  await refresh();
  setTimeout(poll, document.hidden ? POLL_MS * 5 : POLL_MS);
}

remember(document);
decorate();
report("Live", "allow");
setTimeout(poll, POLL_MS);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
