// What the Review page shows. It is kept in the page's address, so a view can be linked to.
import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { site } from "../site.js";
import { every, newest } from "../timing.js";
import { empty, pageSwitch } from "./layout.js";
import { EVENT_KINDS } from "./vocabulary.js";

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

const MENUS = {
  camera: ["Camera", "All cameras"],
  kind: ["Kind", "All kinds"],
  label: ["Object or class", "All objects"],
  place: ["Place", "All places"],
  direction: ["Direction", "Any direction"],
};
const VIEWS = {
  review: {
    menus: ["camera", "label", "place"],
    tick: ["unreviewed", "Hide reviewed"],
  },
  events: { menus: Object.keys(MENUS), tick: ["unconfirmed", "Show unconfirmed"] },
};
const hour = (hours) => new Date().setHours(hours, 0, 0, 0) / 1000;
const midnight = (days) => hour(24 * days);
const SPANS = {
  hour: ["Last hour", () => ({ since: new Date().setSeconds(0, 0) / 1000 - 3600 })],
  night: ["Last night", () => ({ since: hour(18 - 24), until: hour(8) })],
  "": ["Last 24 hours", () => ({ since: new Date().setSeconds(0, 0) / 1000 - 86_400 })],
  today: ["Today", () => ({ since: midnight(0), until: midnight(1) })],
  yesterday: ["Yesterday", () => ({ since: midnight(-1), until: midnight(0) })],
  week: ["Last 7 days", () => ({ since: midnight(-6) })],
  month: ["Last 30 days", () => ({ since: midnight(-29) })],
  all: ["Any time", () => ({})],
  between: ["Between…", ({ since, until }) => ({ since, until })],
};

export const eventsLink = (filters) => `#/events${query(filters)}`;
export const visitsLink = (filters) => `#/review${query(filters)}`;

/** The filters as the server takes them, at this moment. */
export const asked = ({ span = "", since, until, unconfirmed, unreviewed, ...rest }) => ({
  ...rest,
  ...SPANS[span][1]({ since, until }),
});

/** The head and the filters of the view `review` or `events`. */
export function filterBar({ signal, view, parameters, onChange, onKnown }) {
  const { menus, tick } = VIEWS[view];
  const anything = Object.fromEntries(menus.map((name) => [name, ""]));
  const switcher = h(".contents");
  const node = h(".filters", { role: "search", "aria-label": "Filters" });
  let filters = readFilters(parameters, VIEWS[view]);
  // The values that stored events have, as `cameras`, `kinds` and so on.
  let known = {};

  const isNarrowed = () => menus.some((name) => filters[name]);

  const loadKnown = newest(
    () => get(`/api/events/filters${query({ camera: filters.camera })}`),
    (values) => {
      const cameras = [...new Set([...site.cameras.map(({ name }) => name), ...values.cameras])];
      if (JSON.stringify(known) === JSON.stringify({ ...values, cameras })) return;
      known = { ...values, cameras };
      draw();
      onKnown();
    },
  );

  /** Each key in a time changes it, and those are no steps for Back. */
  function change(changes, step = "pushState") {
    filters = { ...filters, ...changes };
    // Setting the hash would open the page afresh, and take the focus from the menu in use.
    history[step](null, "", `#/${view}${query(filters)}`);
    draw();
    onChange();
    loadKnown().catch(console.debug);
  }

  function draw() {
    const { camera, label, place, span, since, until } = filters;
    const shared = query({ camera, label, place, span, since, until }).replace(/^\?$/, "");
    const titles = { review: "Visits", events: "Events" };
    render(
      switcher,
      pageSwitch("Review", titles, view, (name) => `#/${name}${shared}`),
    );
    render(
      node,
      menus.map((name) => valueMenu(name, filters, known, change)),
      timeControls(filters, change),
      tickBox(tick, filters, change),
      isNarrowed() && h("button.plain", { onclick: () => change(anything) }, "Clear"),
    );
    // A control that has been used no longer follows its attributes.
    for (const menu of node.querySelectorAll("select")) menu.value = filters[menu.dataset.key];
    for (const input of node.querySelectorAll(".moment input:not(:focus)"))
      input.value = input.defaultValue;
    node.querySelector("[type=checkbox]").checked = Boolean(filters[tick[0]]);
  }

  function noMatch(title, text) {
    const action = (name, changes) => h("button", { onclick: () => change(changes) }, name);
    return empty(
      "events",
      title,
      text,
      isNarrowed() && action("Clear the filters", anything),
      filters.span !== "all" && action("Look at any time", within("all")),
    );
  }

  /** Rejects a range that runs backwards, as one does while its end is being typed. */
  async function ask(path, more) {
    const wanted = asked(filters);
    if (wanted.until && wanted.since > wanted.until)
      throw Object.assign(new Error("“From” is later than “To”."), { refused: true });
    return get(`${path}${query({ ...wanted, ...more })}`);
  }

  draw();
  every(5000, signal, loadKnown);
  return {
    node,
    head: (...tools) => h(".page-head", switcher, h("span.grow"), tools),
    filters: () => filters,
    isFirstRun: () => known.kinds?.length === 0 && !isNarrowed(),
    ask,
    change,
    noMatch,
  };
}

/** An address may have been typed, so what makes no sense in it is left out. */
function readFilters(parameters, { menus, tick: [tick] }) {
  const known = (name, values) =>
    Object.hasOwn(values, parameters.get(name)) ? parameters.get(name) : "";
  const time = (name) => {
    const at = Number(parameters.get(name));
    return at > 0 && new Date(at * 1000).getFullYear() < 10_000 ? at : null;
  };
  const value = (name) =>
    name === "kind" ? known(name, EVENT_KINDS) : (parameters.get(name) ?? "");
  const since = time("since");
  const until = time("until");
  return {
    ...Object.fromEntries(menus.map((name) => [name, value(name)])),
    [tick]: parameters.get(tick) ? "yes" : "",
    span: since || until ? "between" : known("span", SPANS),
    since,
    until,
  };
}

const within = (span) => ({ span, since: null, until: null });

const menu = (name, title, chosen, options, onchange) =>
  h(
    "select",
    {
      "data-key": name,
      "aria-label": title,
      class: chosen && "set",
      onchange: ({ target }) => onchange(target.value),
    },
    options.map(([value, text]) =>
      h("option", { value, selected: value === chosen, "data-key": value }, text),
    ),
  );

function valueMenu(name, filters, known, change) {
  const [title, all] = MENUS[name];
  const values = name === "kind" ? Object.keys(EVENT_KINDS) : (known[`${name}s`] ?? []);
  const options = [...new Set([...values, filters[name]])]
    .filter(Boolean)
    .map((value) => [value, name === "kind" ? EVENT_KINDS[value] : value]);
  const choose = (value) => change({ [name]: value });
  return options.length > 0 && menu(name, title, filters[name], [["", all], ...options], choose);
}

function timeControls(filters, change) {
  const moment = (name, title) =>
    h(
      "label.row.moment",
      { "data-key": name },
      h("span.hint", title),
      h("input", {
        type: "datetime-local",
        value: filters[name] && localTime(filters[name]),
        max: "9999-12-31T23:59",
        onchange: ({ target }) =>
          change({ [name]: Math.max(new Date(target.value) / 1000, 0) || null }, "replaceState"),
      }),
    );
  const spans = Object.entries(SPANS).map(([value, [text]]) => [value, text]);
  const choose = (span) =>
    change({
      ...within(span),
      ...(span === "between" && { since: midnight(0), until: midnight(1) }),
    });
  return [
    menu("span", "Time", filters.span, spans, choose),
    filters.span === "between" &&
      h(".row.wrap.moments", moment("since", "From"), moment("until", "To")),
  ];
}

const tickBox = ([name, text], filters, change) =>
  h(
    "label.row",
    { "data-key": name },
    h("input", {
      type: "checkbox",
      checked: Boolean(filters[name]),
      onchange: ({ target }) => change({ [name]: target.checked ? "yes" : "" }),
    }),
    text,
  );

function localTime(at) {
  const date = new Date(at * 1000);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
