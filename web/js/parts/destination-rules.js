// What a destination is sent: the fields that choose it, and how that reads on its card.
import { h } from "../dom.js";
import { duration, exactPercent } from "../format.js";
import { site } from "../site.js";
import { check, choices, ticked } from "./choices.js";
import { hoursText } from "./hours.js";
import { field } from "./layout.js";
import { EVENT_KINDS, labelsOf, placesOf } from "./vocabulary.js";

const LISTS = ["kinds", "cameras", "labels", "places"];
const SWITCHES = ["confirmed_only", "once_per_visit", "only_when_armed", "snapshots"];
const LIMITS = {
  min_score: "Least score, %",
  min_size: "Least size, %",
  max_size: "Greatest size, %",
};
const WEEK_S = 7 * 24 * 3600;

/** By the name that the card gives each. One that is not worth a line is false. */
export function rulesText(destination) {
  const { sent_kinds, cameras, labels, places, hours, cooldown_s } = destination;
  const { min_score, min_size, max_size } = destination;
  const left = Object.keys(EVENT_KINDS).filter((kind) => !sent_kinds.includes(kind));
  const named = (kinds) => kinds.map((kind) => EVENT_KINDS[kind]).join(", ");
  const allBut = left.length ? `all but ${named(left)}` : "all";
  const conditions = [
    destination.confirmed_only ? "once confirmed" : "at once, confirmed or not",
    destination.once_per_visit && "one for a visit",
    destination.only_when_armed && "while armed",
  ];
  return {
    Events: left.length < 3 ? allBut : named(sent_kinds) || "none",
    Cameras: cameras.join(", ") || "all",
    Objects: labels.join(", ") || "all",
    Places: places.join(", ") || "all",
    Hours: hoursText(hours) || "any time",
    Sent: conditions.filter(Boolean).join(", "),
    Score: min_score > 0 && `at least ${exactPercent(min_score)}%`,
    Size:
      (min_size > 0 || max_size < 1) &&
      `${exactPercent(min_size)} to ${exactPercent(max_size)}% of the picture`,
    Cooldown: cooldown_s > 0 && duration(cooldown_s),
  };
}

/** A place is on one camera, but choosing it narrows them all. */
export function leftOutText({ cameras, places, kinds }) {
  if (places.length === 0 || kinds.includes("object")) return "";
  const isAmong = (names) => (name) => names.some((x) => x.toLowerCase() === name.toLowerCase());
  const leftOut = site.cameras
    .filter(({ name }) => cameras.length === 0 || isAmong(cameras)(name))
    .filter((camera) => !placesOf([camera]).some(isAmong(places)))
    .map(({ name }) => name);
  if (leftOut.length === 0) return "";
  return `Nothing seen at ${leftOut.join(", ")} is sent here, since none of these places is there.`;
}

export function rulesFields(start) {
  // Where filters were stored that cancel ticked kinds, only what is really sent is ticked.
  const kinds = start.strict_filters && start.sent_kinds.length ? start.sent_kinds : start.kinds;
  const filter = (title, name, offered, more) =>
    choices({ title, name, offered, chosen: start[name], onchange: explain, ...more });
  const number = (name, value, max) =>
    h("input", { name, type: "number", value, min: 0, max, step: "any", required: true });
  const limit = ([name, title]) => field(title, number(name, exactPercent(start[name]), 100));
  const explained = (control, hint) => h(".stack.tight", control, h("p.hint", hint));
  const toggle = (name, text) => check(name, text, start[name]);
  const note = h("p.hint");
  const leftOut = h("p.notice.warn");
  const filters = h(
    ".stack",
    filter("Objects and classes", "labels", labelsOf(site.cameras)),
    filter(
      "Cameras",
      "cameras",
      site.cameras.map(({ name }) => name),
    ),
    filter("Places", "places", placesOf(site.cameras)),
    leftOut,
    filter("Events", "kinds", Object.keys(EVENT_KINDS), {
      chosen: kinds,
      text: (kind) => EVENT_KINDS[kind],
    }),
    note,
  );

  function explain() {
    const [chosen, cameras, labels, places] = LISTS.map((name) => ticked(filters, name));
    leftOut.textContent = leftOutText({ cameras, places, kinds: chosen });
    leftOut.hidden = !leftOut.textContent;
    let text = "";
    if (chosen.includes("object") && places.length)
      text = "“Object seen” has no place, so it is sent from anywhere in the picture.";
    else if (chosen.length === 0 && start.type === "phone")
      text = "With no event ticked, a phone is told of camera health too, but not of drift.";
    else if (chosen.length === 0 && labels.length + places.length > 0)
      text = "To be sent camera health too, tick it and the other events that you want.";
    note.textContent = text;
    note.hidden = !text;
  }

  function read(fields) {
    const from = (names, value) => Object.fromEntries(names.map((name) => [name, value(name)]));
    const settings = {
      ...from(LISTS, (name) => ticked(filters, name)),
      ...from(SWITCHES, (name) => fields[name].checked),
      ...from(Object.keys(LIMITS), (name) => fields[name].value / 100),
      cooldown_s: Number(fields.cooldown_s.value),
    };
    if (settings.min_size >= settings.max_size)
      throw new Error("No object would pass. Make the greatest size larger than the least.");
    return settings;
  }

  explain();
  const limits = [
    explained(
      toggle("confirmed_only", "Only confirmed events"),
      "Far fewer false alerts, for a wait of a second or two.",
    ),
    explained(
      h(".fields.limits", Object.entries(LIMITS).map(limit)),
      "An object’s size is its box’s share of the picture’s area.",
    ),
    field(
      "Cooldown, seconds",
      number("cooldown_s", start.cooldown_s, WEEK_S),
      "After an alert, more of the same from that camera is held back this long, even a stranger.",
    ),
    toggle("once_per_visit", "One alert for a visit"),
    toggle("only_when_armed", "Only while the site is armed"),
    toggle("snapshots", "Send the snapshot too"),
  ];
  return { filters, limits, read };
}
