// Sends a decision without leaving the page, and says whether it counted.
import { all, parse, refresh } from "./live.js";

const ANSWER_MS = 10000;
const SIGNED_OUT = "You are signed out, so nothing was done. Reload the page to sign in.";

const unsure = (why = "No answer came.") => `${why} Your click may or may not have counted, and it is safe to try again.`;

async function send(url, body) {
  try {
    const options = { method: "POST", body, headers: { Prefer: "return=minimal" }, redirect: "manual" };
    const response = await fetch(url, { ...options, signal: AbortSignal.timeout(ANSWER_MS) });
    const { status, type } = response;
    if (status === 204) return { status, tone: "allow", text: "Recorded." };
    if (type === "opaqueredirect") return { tone: "deny", text: SIGNED_OUT };
    const problem = parse(await response.text()).querySelector("main [role=alert]")?.textContent;
    return status < 500 && problem ? { status, tone: "deny", text: problem } : { tone: "ask", text: unsure(problem) };
  } catch {
    return { tone: "ask", text: unsure() };
  }
}

function say(place, tone, text) {
  return Object.assign(place.querySelector(".answer"), { className: `answer ${tone}`, textContent: text });
}

function setBusy(form, busy) {
  form.ariaBusy = busy;
  for (const button of all("button", form)) button.disabled = busy;
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (!("decide" in form.dataset)) return;
  event.preventDefault();
  const place = form.closest(".card") ?? form;
  const body = new URLSearchParams(new FormData(form));
  say(place, "", "");
  setBusy(form, true);
  const { status, tone, text } = await send(submitter.getAttribute("formaction") ?? form.action, body);
  setBusy(form, false);
  // A card of the queue may have been closed meanwhile.
  say(place.isConnected ? place : document.getElementById("group"), tone, text).scrollIntoView({ block: "nearest" });
  place.dispatchEvent(new CustomEvent("answered", { bubbles: true, detail: { status, body } }));
  refresh();
});

// Once the bar says who decided, only a refusal has anything to add.
document.addEventListener("refreshed", () => {
  for (const answer of all(".card:has(.outcome) .answer:not(.deny)")) answer.textContent = "";
});
