import { query } from "../api.js";
import { h } from "../dom.js";
import { capital } from "../format.js";
import { isStrained, site } from "../site.js";
import { icon } from "./icons.js";

const STATE_TONES = {
  connecting: "quiet",
  live: "good",
  strained: "warn",
  degraded: "warn",
  paused: "quiet",
  offline: "bad",
  blind: "bad",
};

export const link = (page, camera) => `#/${page}${camera ? query({ camera }) : ""}`;
export const pill = (tone, text) => h("span.pill", { class: tone }, text);
/** A camera that may be missing objects never passes for plain live. */
export function shownState(camera) {
  if (camera.fault && camera.state !== "offline") return "blind";
  return isStrained(camera) ? "strained" : camera.state;
}
export const statePill = (camera) =>
  h("span.pill.dotted", { class: STATE_TONES[shownState(camera)] }, capital(shownState(camera)));
export const field = (name, input, hint) =>
  h("label.field", name, input, hint && h("span.hint", hint));
export const pageHead = (title, ...tools) => h(".page-head", h("h1", title), tools);

/** The pages of one tab. The switch is also their title, so it takes no room. */
export function pageSwitch(tab, titles, current, addressOf) {
  const item = ([name, title]) => {
    const isCurrent = name === current;
    const anchor = h("a", { href: addressOf(name), "aria-current": isCurrent && "page" }, title);
    return isCurrent ? h("h1", anchor) : anchor;
  };
  return h(".page-switch", { role: "group", "aria-label": tab }, Object.entries(titles).map(item));
}

export const card = (title, hint, ...content) =>
  h("section.card", h(".card-head", h("div", h("h2", title), hint && h("p.hint", hint))), content);

export const empty = (symbol, title, text, ...actions) =>
  h(".card.empty", icon(symbol), h("h2", title), h("p", text), h(".row", actions));

export const stat = (name, value, hint, tone) =>
  h(
    ".stat",
    { class: tone },
    h("span.hint", name),
    h("b", { class: value === "unknown" && "unknown" }, value),
    h("span.hint", hint),
  );

/** Terms and their values, without those that have none. */
export const facts = (values) =>
  h(
    "dl.facts",
    Object.entries(values).map(([term, value]) => (value ? [h("dt", term), h("dd", value)] : null)),
  );

/** A menu that reopens `page` for another camera. */
export function cameraPicker(page, chosen, everyCamera) {
  const onchange = (event) => (location.hash = link(page, event.target.value));
  return h(
    "select",
    { onchange, "aria-label": "Camera" },
    everyCamera && h("option", { value: "" }, "All cameras"),
    site.cameras.map(({ name }) => h("option", { value: name, selected: name === chosen }, name)),
  );
}
