// The server refuses every change. This keeps the page from pretending otherwise.
const READ_ONLY = "Read-only view of Sluicegate";
const notice = Object.assign(document.createElement("div"), { id: "read-only", role: "status", textContent: READ_ONLY });
document.body.append(notice);

let timer;
function say(text) {
  notice.textContent = text;
  notice.classList.toggle("refused", text !== READ_ONLY);
  clearTimeout(timer);
  if (text !== READ_ONLY) timer = setTimeout(say, 4000, READ_ONLY);
}

// A URL, a header or a comment turns into an editor on these events. Its text can still be selected.
for (const type of ["mousedown", "click", "focusin"]) {
  addEventListener(type, (event) => {
    if (!event.target.closest?.(".inline-input, .kv-editor")) return;
    event.stopPropagation();
    event.target.removeAttribute("tabindex");
  }, { capture: true });
}

// These are mitmweb's keys for deleting, replaying, resuming and the like.
const CHANGING_KEYS = ["Delete", ..."aAdDnrvxXz"];
addEventListener("keydown", (event) => {
  if (!CHANGING_KEYS.includes(event.key) || event.ctrlKey || event.metaKey || event.target.closest("input")) return;
  event.stopPropagation();
  say("Nothing was changed: this view is read-only");
}, { capture: true });
