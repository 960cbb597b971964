// Writes each time in the reader's own zone, or as a distance from now.

const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const FORMATS = {
  time: new Intl.DateTimeFormat([], CLOCK),
  clock: new Intl.DateTimeFormat([], { month: "short", day: "numeric", ...CLOCK }),
};

export const timeOfDay = FORMATS.time.format;

function relative(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => Math.abs(seconds) >= size) ?? [1, "s"];
  const amount = `${Math.floor(Math.abs(seconds) / size)} ${unit}`;
  return seconds > 1 ? `in ${amount}` : size === 1 ? "just now" : `${amount} ago`;
}

export function writeTimes() {
  for (const time of document.querySelectorAll("time[data-style=relative], time:not([title])")) {
    const { at, style } = time.dataset;
    const date = new Date(at * 1000);
    const text = style === "relative" ? relative(at - Date.now() / 1000) : FORMATS[style].format(date);
    time.title ||= date.toString();
    if (time.textContent !== text) time.textContent = text;
  }
}
