export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${plural(noun, value)}`;
export const percent = (share) => `${Math.round(share * 100)}%`;
export const width = (share) => `width: ${(share * 100).toFixed(1)}%`;
export const ms = (value) =>
  value == null ? "unknown" : `${value.toFixed(value < 10 ? 1 : 0)} ms`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function plural(noun, value) {
  if (value === 1) return noun;
  if (noun === "person") return "people";
  return noun.replace(/(?<=[^aeiou])y$/, "ie").replace(/(s|x|ch|sh)$/, "$1e") + "s";
}

/** In powers of ten, as the quota is given. */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log10(Math.max(value, 1)) / 3), 4);
  const scaled = value / 1000 ** power;
  return `${+scaled.toFixed(scaled < 10 ? 1 : 0)}\u00a0${["B", "kB", "MB", "GB", "TB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 10) return `${Math.max(seconds, 0).toFixed(1)} s`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

export function clock(at) {
  const date = new Date(at * 1000);
  const time = date.toLocaleTimeString([], { hourCycle: "h23" });
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${date.toLocaleDateString([], { month: "short", day: "numeric" })}, ${time}`;
}

export const fullTime = (at) =>
  new Date(at * 1000).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "medium",
    hourCycle: "h23",
  });

/** Frames that were due. Those with only late answers are shown apart, never as a success. */
export function timeliness(frames) {
  const missed = (frames.late ?? 0) + (frames.dropped ?? 0);
  const due = (frames.on_time ?? 0) + missed;
  // Rounded down, so that 100% means no miss at all.
  const text = due ? `${Math.floor((1000 * (due - missed)) / due) / 10}%` : "unknown";
  return { due, missed, text };
}

/** A share as the number that a person typed for it: 0.07 is 7, not 7.000000000000001. */
export const exactPercent = (share) => Number((share * 100).toPrecision(10));

/** Where a camera runs. A machine's engines are numbered, and Ray's nodes have names. */
export const hostName = (node) => (/^\d+$/.test(node) ? `engine ${node}` : node);
