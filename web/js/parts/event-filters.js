// What the Events page shows. It is kept in the page's address, so a view can be linked to.
import { query } from "../api.js";
import { h } from "../dom.js";
import { EVENT_KINDS } from "./vocabulary.js";

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const MENUS = {
  camera: ["Camera", "All cameras"],
  kind: ["Kind", "All kinds"],
  label: ["Object or class", "All objects"],
  place: ["Place", "All places"],
  direction: ["Direction", "Any direction"],
};
const midnight = (days) => new Date().setHours(24 * days, 0, 0, 0) / 1000;
const SPANS = {
  "": ["Last 24 hours", () => ({ since: new Date().setMinutes(0, 0, 0) / 1000 - 23 * 3600 })],
  today: ["Today", () => ({ since: midnight(0), until: midnight(1) })],
  yesterday: ["Yesterday", () => ({ since: midnight(-1), until: midnight(0) })],
  week: ["Last 7 days", () => ({ since: midnight(-6) })],
  month: ["Last 30 days", () => ({ since: midnight(-29) })],
  all: ["Any time", () => ({})],
  between: ["Between…", ({ since, until }) => ({ since, until })],
};

export const eventsLink = (filters) => `#/events${query(filters)}`;

/** An address may have been typed, so what makes no sense in it is left out. */
export function readFilters(parameters) {
  const known = (name, values) =>
    Object.hasOwn(values, parameters.get(name)) ? parameters.get(name) : "";
  const time = (name) => {
    const at = Number(parameters.get(name));
    return at > 0 && new Date(at * 1000).getFullYear() < 10_000 ? at : null;
  };
  const [since, until] = [time("since"), time("until")];
  return {
    ...Object.fromEntries(Object.keys(MENUS).map((name) => [name, parameters.get(name) ?? ""])),
    kind: known("kind", EVENT_KINDS),
    unconfirmed: parameters.get("unconfirmed") ? "shown" : "",
    span: since || until ? "between" : known("span", SPANS),
    since,
    until,
  };
}

/** The filters as the server takes them, at this moment. A query leaves out what is false. */
export const asked = ({ span, since, until, unconfirmed, ...rest }) => ({
  ...rest,
  confirmed: !unconfirmed,
  ...SPANS[span][1]({ since, until }),
});

export const isNarrowed = (filters) => Object.keys(MENUS).some((name) => filters[name]);
export const ANYTHING = Object.fromEntries(Object.keys(MENUS).map((name) => [name, ""]));
export const within = (span) => ({ span, since: null, until: null });

/** `known` has the values that stored events have, as `cameras`, `kinds` and so on. */
export function filterBar(filters, known, change) {
  const menu = (name, title, options, onchange) =>
    h(
      "select",
      {
        "data-key": name,
        "aria-label": title,
        class: filters[name] && "set",
        onchange: ({ target }) => onchange(target.value),
      },
      options.map(([value, text]) =>
        h("option", { value, selected: value === filters[name], "data-key": value }, text),
      ),
    );

  function filter([name, [title, all]]) {
    const values = name === "kind" ? Object.keys(EVENT_KINDS) : (known[`${name}s`] ?? []);
    const options = [...new Set([...values, filters[name]])]
      .filter(Boolean)
      .map((value) => [value, name === "kind" ? EVENT_KINDS[value] : value]);
    return (
      options.length > 0 &&
      menu(name, title, [["", all], ...options], (value) => change({ [name]: value }))
    );
  }

  // An end that is moved past the other leaves that one open.
  function moveEnd(name, at) {
    const { since, until } = { ...filters, [name]: at };
    change({ ...(until && since > until && within("between")), [name]: at });
  }

  const moment = (name, title) =>
    h(
      "label.row.moment",
      { "data-key": name },
      h("span.hint", title),
      h("input", {
        type: "datetime-local",
        value: filters[name] && localTime(filters[name]),
        max: "9999-12-31T23:59",
        onchange: ({ target }) => moveEnd(name, Math.max(new Date(target.value) / 1000, 0) || null),
      }),
    );

  const spans = Object.entries(SPANS).map(([value, [text]]) => [value, text]);
  const chooseSpan = (span) =>
    change({
      ...within(span),
      ...(span === "between" && { since: midnight(0), until: midnight(1) }),
    });
  return [
    Object.entries(MENUS).map(filter),
    menu("span", "Time", spans, chooseSpan),
    filters.span === "between" &&
      h(".row.wrap.moments", moment("since", "From"), moment("until", "To")),
    h(
      "label.row",
      { "data-key": "unconfirmed" },
      h("input", {
        type: "checkbox",
        checked: Boolean(filters.unconfirmed),
        onchange: ({ target }) => change({ unconfirmed: target.checked ? "shown" : "" }),
      }),
      "Show unconfirmed",
    ),
    isNarrowed(filters) && h("button.plain", { onclick: () => change(ANYTHING) }, "Clear"),
  ];
}

function localTime(at) {
  const date = new Date(at * 1000);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
