// The queue's rows: opening one, selecting several, and shrinking those that are decided.
// One row is open at a time and only its card can approve, so no other action's button can slide under the pointer.
import { all, parse, steadily } from "./live.js";

const ARM_MS = 700;
const LOAD_MS = 30000;
const list = document.getElementById("queue");
const group = document.getElementById("group");
const pickAll = document.getElementById("pick-all");
const listedAt = new WeakMap();
const boxes = () => all(":scope > li > .pick input", list);
const openRow = () => list.querySelector(":scope > li > details[open]");

async function open(details) {
  steadily(() => all(":scope > li > details", list).forEach((each) => (each.open = each === details)));
  const link = details.querySelector(".instead a");
  const response = await fetch(link.href, { signal: AbortSignal.timeout(LOAD_MS) }).catch(() => null);
  const card = parse((await response?.text().catch(() => "")) ?? "").querySelector(".card");
  if (!card || !details.open || details.querySelector(".card")) return;
  steadily(() => details.append(card));
  // A click that was meant for a row mustn't land on a button that has just appeared.
  const buttons = all(".bar button", card);
  for (const button of buttons) button.disabled = true;
  setTimeout(() => buttons.forEach((button) => (button.disabled = false)), ARM_MS);
}

// Shrinking moves rows, so it waits until nobody points at them or reads a card.
function shrink() {
  if (list.matches(":hover") || openRow()?.querySelector(".bar form, .answer.deny:not(:empty)")) return;
  steadily(() => all(":scope > li:not(.shrunk):has([data-settled])", list).forEach(shrinkRow));
}

function shrinkRow(row) {
  row.classList.add("shrunk");
  row.querySelector("details").open = false;
}

function tally() {
  for (const pick of all(":scope > li:has([data-settled]) > .pick", list)) {
    // One that someone else decides just before the click is still sent, so that the answer says so.
    if (!pick.firstElementChild.checked || !group.matches(":hover")) pick.remove();
  }
  for (const box of boxes()) if (!listedAt.has(box)) listedAt.set(box, Date.now());
  if (!pickAll) return;
  const count = boxes().filter((box) => box.checked).length;
  pickAll.checked = count > 0 && count === boxes().length;
  pickAll.indeterminate = count > 0 && !pickAll.checked;
  const button = group.querySelector("button");
  button.textContent = count ? `Reject ${count} selected` : "Reject selected";
  button.disabled = !count || group.ariaBusy === "true";
}

function picked({ target }) {
  // A row that has only just appeared hasn't been seen.
  if (target === pickAll) for (const box of boxes()) box.checked = target.checked && Date.now() - listedAt.get(box) > ARM_MS;
  tally();
}

function answered({ target, detail: { status, body } }) {
  const row = target.closest("#queue > li");
  if (row && status === 204) {
    shrinkRow(row);
    row.querySelector("summary").focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
  } else if (target === group && [204, 409].includes(status)) {
    for (const box of boxes()) box.checked &&= !body.has(box.name);
    // The form has a field for each action, and its CSRF token.
    if (status === 204) group.querySelector(".answer").textContent = `Rejected ${body.size - 1}.`;
  }
  tally();
}

function toggled({ target }) {
  if (target.parentNode.parentNode !== list) return;
  if (target.open) open(target);
  else target.querySelector(".card")?.remove();
}

if (list) {
  for (const box of boxes()) listedAt.set(box, 0);
  tally();
  list.addEventListener("toggle", toggled, true);
  list.addEventListener("pointerleave", shrink);
  document.addEventListener("change", picked);
  document.addEventListener("answered", answered);
  document.addEventListener("refreshed", () => (tally(), shrink()));
}
