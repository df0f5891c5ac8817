// How the disk and the database are: a banner while they are in trouble, and a card of their use.
import { call } from "../api.js";
import { h, render } from "../dom.js";
import { bytes, clock, count, width } from "../format.js";
import { isAdmin, refresh, site, watch } from "../site.js";
import { dialog } from "./dialogs.js";
import { card } from "./layout.js";

const USE_TONES = {
  snapshots: "accent",
  database: "info",
  labelling: "warn",
  training: "violet",
  models: "pink",
  clips: "good",
  other: "quiet",
};

export function showStorageTrouble(banner) {
  const { state, problem, since, waiting_writes, dropped_writes, clock_jump_s } = site.storage;
  const costs = [
    since && `Since ${clock(since)}.`,
    waiting_writes > 0 && `${count(waiting_writes, "write")} waiting.`,
    dropped_writes > 0 && `${count(dropped_writes, "write")} lost.`,
  ];
  banner.hidden = state === "ok";
  banner.className = `banner ${state === "failing" ? "bad" : "warn"}`;
  // Only the cause is announced: the counts change every second.
  render(
    banner,
    !banner.hidden && h("span", { role: "alert" }, problem),
    state === "failing" && [" ", h("span.costs", costs.filter(Boolean).join(" "))],
    state === "warning" &&
      clock_jump_s != null &&
      isAdmin() && [" ", h("button", { onclick: confirmClock }, "The clock is right")],
  );
}

function confirmClock() {
  const days = site.storage.keep_days;
  dialog({
    title: "Is the server’s clock right?",
    content: h(
      "p",
      days
        ? `Events, clips, charts and questions that are over ${count(days, "day")} old by this clock will be deleted now.`
        : "Hourly counts that are over 400 days old by this clock will be deleted now.",
    ),
    confirm: "It is right",
    tone: "danger",
    submit: () => call("POST", "/api/storage/clock").then(refresh),
  });
}

export function storageCard(signal) {
  const body = h(".partition");
  watch(signal, () => render(body, diskUse(site.storage)));
  return card("Storage", null, body);
}

function diskUse({ used_bytes, quota_bytes, free_bytes, keep_days, usage }) {
  if (used_bytes == null) return h("p.hint", "Measuring…");
  // With no quota, the limit is the disk.
  const room = Math.max(quota_bytes ?? used_bytes + (free_bytes ?? 0), used_bytes, 1);
  const uses = Object.entries(USE_TONES).filter(([name]) => usage[name] > 0);
  const limit = quota_bytes ? `of a ${bytes(quota_bytes)} quota` : "used, with no quota";
  return [
    h(
      ".row",
      h("span.grow", h("b", bytes(used_bytes)), " ", h("span.hint", limit)),
      free_bytes != null && h("span.hint", `${bytes(free_bytes)} free on the disk`),
    ),
    h(
      ".bar",
      { "aria-hidden": "true" },
      uses.map(([name, tone]) =>
        h("i", { class: tone, style: `${width(usage[name] / room)}; min-width: 2px` }),
      ),
    ),
    h(
      ".legend",
      uses.map(([name, tone]) => h("span.key", { class: tone }, `${name} ${bytes(usage[name])}`)),
    ),
    h(
      "p.hint",
      keep_days
        ? `Events and clips are kept for ${count(keep_days, "day")}.`
        : "Events and clips are not removed by age.",
    ),
  ];
}
