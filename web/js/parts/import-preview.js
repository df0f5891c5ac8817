// What an import of cameras would store, and what it would leave out.

import { h } from "../dom.js";
import { count } from "../format.js";
import { facts, pill } from "./layout.js";

export const OUTCOMES = {
  added: ["good", "New"],
  updated: ["info", "Changed"],
  unchanged: ["quiet", "The same"],
};
const SETTINGS = {
  source: "stream",
  clip_source: "stream for clips",
  looks_for: "what it looks for",
  fps: "rate",
  slo_ms: "deadline",
  layout: "zones or masks",
};

export const importPreview = ({ cameras, left_out }) => [
  notes("Left out of the file", left_out),
  cameras.length > 0 &&
    h("ul.list.imported", { "aria-label": "Cameras in the file" }, cameras.map(row)),
];

function row(camera) {
  const { zones, ignore, privacy } = camera.layout;
  return h(
    "li.stack.tight",
    h(
      ".row",
      h("b.clip.grow", camera.name),
      pill(...OUTCOMES[camera.outcome]),
      camera.paused && pill("warn", "Paused"),
    ),
    facts({
      Changes: camera.changed.map((name) => SETTINGS[name] ?? name).join(", "),
      Stream: camera.source,
      Clips: camera.clips ? (camera.clip_source ?? "From the same stream") : "Off",
      Pipeline: camera.pipeline,
      "Looks for": camera.looks_for.join(", "),
      Rate: `${camera.fps} fps, ${camera.slo_ms} ms deadline`,
      Zones: zones.map(zone).join("; "),
      Ignored:
        ignore.length > 0 &&
        `${count(ignore.length, "area")}, where nothing is reported, not even a person`,
      "Blacked out": privacy.length > 0 && count(privacy.length, "area"),
    }),
    notes(`Notes on ${camera.name}`, camera.notes),
  );
}

function zone({ name, labels, dwell_s }) {
  const details = [...labels, dwell_s && `stays of ${dwell_s} s`].filter(Boolean);
  return details.length ? `${name} (${details.join(", ")})` : name;
}

const notes = (label, sentences) =>
  sentences.length > 0 &&
  h(
    "ul.notice.warn.import-notes",
    { "aria-label": label },
    sentences.map((text) => h("li", text)),
  );
