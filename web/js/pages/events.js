// The Review tab's second view: every event, with counts and the export.
import { query } from "../api.js";
import { h } from "../dom.js";
import { attempt } from "../parts/dialogs.js";
import { eventChart } from "../parts/event-chart.js";
import { TIME_ZONE, asked, filterBar } from "../parts/event-filters.js";
import { eventDialog, eventTile } from "../parts/event-view.js";
import { empty, link } from "../parts/layout.js";
import { PAGE_SIZE, pagedList } from "../parts/paged-list.js";
import { todayCard } from "../parts/today.js";
import { site } from "../site.js";
import { every } from "../timing.js";
import { noCameras } from "./overview.js";

export function eventsPage({ signal, parameters }) {
  const bar = filterBar({ signal, view: "events", parameters, onChange, onKnown });
  // A query leaves out what is false, and then the list holds both sorts.
  const confirmed = () => !bar.filters().unconfirmed;
  const exporter = h("a.button", { download: true, onclick: aimExport }, "Export CSV");
  const today = todayCard({ signal, camera: () => bar.filters().camera });
  const counts = eventChart({ signal, bar });
  const figures = h(".with-side.level", counts.node, today.node);
  const open = (event) => attempt(() => eventDialog(event.id, onCorrection));
  const list = pagedList({
    signal,
    title: "Events",
    noun: "event",
    fetchPage,
    tile: (event) => eventTile(event, open(event)),
    nothing,
  });

  async function fetchPage(before) {
    const page = await bar.ask("/api/events", { confirmed: confirmed(), limit: PAGE_SIZE, before });
    return { ...page, items: page.events };
  }

  function aimExport() {
    const wanted = { ...asked(bar.filters()), confirmed: confirmed(), tz: TIME_ZONE };
    exporter.href = `/api/events/export${query(wanted)}`;
  }

  function nothing() {
    if (bar.isFirstRun()) return nothingYet("No events yet");
    const when = confirmed() ? "are confirmed" : "happen";
    return bar.noMatch("No events match", `Those that do will appear here as they ${when}.`);
  }

  function onKnown() {
    bar.node.hidden = figures.hidden = exporter.hidden = bar.isFirstRun();
    list.draw();
  }

  function onChange() {
    aimExport();
    Promise.allSettled([list.restart(), counts.load(), today.load()]);
  }

  function onCorrection(event) {
    Promise.allSettled([list.update(event), counts.load(), today.load()]);
  }

  aimExport();
  every(5000, signal, counts.load);
  return [bar.head(exporter), bar.node, figures, counts.total, ...list.nodes];
}

export const nothingYet = (title) =>
  site.cameras.length
    ? empty(
        "events",
        title,
        "Whoever passes a camera appears here, with a picture and a clip. Zones and counting lines add where they went.",
        h("a.button", { href: link("camera", site.cameras[0].name) }, "Open a camera"),
      )
    : noCameras();
