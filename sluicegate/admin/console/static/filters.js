// Sends a list's search form. Pages give times in the reader's own zone, so a typed time is read in that zone too.

function withZone(text) {
  const found = /^(\d{4}-\d\d-\d\d)?[ T]*(?:(\d\d?)(:\d\d(?::\d\d)?))?$/i.exec(text);
  if (!found) return text;
  const two = (number) => String(number).padStart(2, "0");
  const now = new Date();
  const [, day = `${now.getFullYear()}-${two(now.getMonth() + 1)}-${two(now.getDate())}`, hour = 0, rest = ":00"] = found;
  const local = `${day}T${two(hour)}${rest}`;
  const ahead = -new Date(local).getTimezoneOffset();
  if (Number.isNaN(ahead)) return text;
  return `${local}${ahead < 0 ? "-" : "+"}${two(Math.floor(Math.abs(ahead) / 60))}:${two(Math.abs(ahead) % 60)}`;
}

for (const form of document.querySelectorAll("[data-filters]")) {
  form.addEventListener("formdata", ({ formData }) => {
    for (const [name, value] of [...formData]) {
      if (!value.trim()) formData.delete(name);
      else if ("time" in form.elements[name].dataset) formData.set(name, withZone(value.trim()));
    }
  });
}
