import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { attempt } from "../parts/dialogs.js";
import { eventChart } from "../parts/event-chart.js";
import {
  ANYTHING,
  TIME_ZONE,
  asked,
  eventsLink,
  filterBar,
  isNarrowed,
  readFilters,
  within,
} from "../parts/event-filters.js";
import { eventDialog, eventTile } from "../parts/event-view.js";
import { empty, link, pageHead } from "../parts/layout.js";
import { todayCard } from "../parts/today.js";
import { site } from "../site.js";
import { every, newest } from "../timing.js";
import { noCameras } from "./overview.js";

const PAGE_SIZE = 24;

export function eventsPage({ signal, parameters }) {
  let filters = readFilters(parameters);
  let known = {};
  // The cursor of each older page that has been opened. None means the newest page.
  let cursors = [];
  let shown, latest;
  const bar = h(".filters", { role: "search", "aria-label": "Filters" });
  const exporter = h("a.button", { download: true, onclick: aimExport }, "Export CSV");
  const news = h(".news", { role: "status" });
  const list = h("div");
  const pager = h(".row.pager");
  const today = todayCard({ signal, camera: () => filters.camera });
  const counts = eventChart({
    signal,
    filters: () => filters,
    onPick: (range) => change({ span: "between", ...range }),
  });

  const figures = h(".with-side.level", counts.node, today.node);

  const isFirstRun = () => known.kinds?.length === 0 && !isNarrowed(filters);

  function aimExport() {
    exporter.href = `/api/events/export${query({ ...asked(filters), tz: TIME_ZONE })}`;
  }

  function drawFilters() {
    render(bar, filterBar(filters, known, change));
    // A control that has been used no longer follows its attributes.
    for (const menu of bar.querySelectorAll("select")) menu.value = filters[menu.dataset.key];
    for (const input of bar.querySelectorAll(".moment input:not(:focus)"))
      input.value = input.defaultValue;
    bar.querySelector("[type=checkbox]").checked = Boolean(filters.unconfirmed);
    aimExport();
  }

  const loadKnown = newest(
    () => get(`/api/events/filters${query({ camera: filters.camera })}`),
    (values) => {
      const cameras = [...new Set([...site.cameras.map(({ name }) => name), ...values.cameras])];
      if (JSON.stringify(known) === JSON.stringify({ ...values, cameras })) return;
      known = { ...values, cameras };
      drawFilters();
      if (shown) draw();
    },
  );

  const loadEvents = newest(
    () =>
      get(
        `/api/events${query({ ...asked(filters), limit: PAGE_SIZE, before: cursors.at(-1) })}`,
      ).catch((error) => {
        if (shown && !error.refused) throw error;
        return { events: [], problem: error.message };
      }),
    (page) => {
      latest = page;
      if (!shown?.events.length || !unseen() || !isInUse()) shown = page;
      draw();
    },
  );

  // Tiles must not move from under a pointer, the focus or a reader who has scrolled down.
  const isInUse = () =>
    list.getBoundingClientRect().top < 0 ||
    list.querySelector(":focus-visible") ||
    document.querySelector("dialog") ||
    (matchMedia("(hover: hover)").matches && list.matches(":hover"));

  const unseen = () =>
    latest.events.filter(({ id }) => !shown.events.some((event) => event.id === id)).length;

  function draw() {
    const { events, next } = shown;
    bar.hidden = figures.hidden = exporter.hidden = isFirstRun() && !events.length;
    const tile = (event) =>
      eventTile(
        event,
        attempt(() => eventDialog(event.id, corrected)),
      );
    render(
      list,
      events.length ? h("ul.events", { "aria-label": "Events" }, events.map(tile)) : nothing(),
    );
    const more =
      unseen() === PAGE_SIZE ? `${PAGE_SIZE} or more new events` : count(unseen(), "new event");
    render(
      news,
      !cursors.length && unseen() > 0 && h("button.primary", { onclick: () => turnTo([]) }, more),
    );
    const turn = (text, to, disabled) => h("button", { onclick: () => turnTo(to), disabled }, text);
    render(
      pager,
      (next || cursors.length > 0) && [
        turn("Newer", cursors.slice(0, -1), !cursors.length),
        h("span.hint", `Page ${cursors.length + 1}`),
        turn("Older", [...cursors, next], !next),
      ],
    );
  }

  function nothing() {
    const action = (text, changes) => h("button", { onclick: () => change(changes) }, text);
    if (shown.problem) return h("p.notice.bad", shown.problem);
    if (!isFirstRun())
      return empty(
        "events",
        "No events match",
        `Those that do will appear here as they ${filters.unconfirmed ? "happen" : "are confirmed"}.`,
        isNarrowed(filters) && action("Clear the filters", ANYTHING),
        filters.span !== "all" && action("Look at any time", within("all")),
      );
    if (!site.cameras.length) return noCameras();
    return empty(
      "events",
      "No events yet",
      "Each object that a camera follows appears here, with its best picture. Zones and counting lines add where it went.",
      h("a.button", { href: link("camera", site.cameras[0].name) }, "Open a camera"),
    );
  }

  async function turnTo(opened) {
    [cursors, shown] = [opened, null];
    await loadEvents();
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  function change(changes) {
    filters = { ...filters, ...changes };
    // Setting the hash would open the page afresh, and take the focus from the menu in use.
    history.pushState(null, "", eventsLink(filters));
    drawFilters();
    Promise.allSettled([turnTo([]), counts.load(), today.load(), loadKnown()]);
  }

  function corrected(event) {
    if (shown) shown.events = shown.events.map((old) => (old.id === event.id ? event : old));
    Promise.allSettled([loadEvents(), counts.load(), today.load()]);
  }

  drawFilters();
  every(2000, signal, loadEvents);
  every(5000, signal, () => Promise.all([counts.load(), loadKnown()]));
  return [pageHead("Events", exporter), bar, figures, h("div", news, list), pager];
}
