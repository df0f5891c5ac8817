// Today's totals, each a link to the events behind it.
import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { number, plural } from "../format.js";
import { site } from "../site.js";
import { every, newest } from "../timing.js";
import { TIME_ZONE, eventsLink } from "./event-filters.js";
import { card } from "./layout.js";

const VERBS = { zone: "entered", dwell: "stayed", region: "changes" };

const total = (rows) => rows.reduce((sum, row) => sum + row.count, 0);

/** `[name, rows]`, the largest first. */
const grouped = (rows, nameOf) =>
  [...Map.groupBy(rows, nameOf)].sort(([, a], [, b]) => total(b) - total(a));

/** `camera()` names the camera to count, or none for the whole site. */
export function todayCard({ signal, camera = () => null }) {
  const body = h(".today", h("p.hint", "Loading…"));
  const load = newest(
    () => get(`/api/events/totals${query({ camera: camera(), tz: TIME_ZONE })}`),
    ({ totals }) => {
      const objects = totals.filter(({ kind }) => kind === "object");
      const places = totals.filter(({ place }) => place != null);
      render(
        body,
        objects.length + places.length === 0 &&
          h("p.hint", "Nothing has been counted since midnight."),
        grouped(objects, ({ label }) => label).map(objectTotal),
        [...Map.groupBy(places, (row) => JSON.stringify([row.camera, row.place]))]
          .sort(([a], [b]) => a.localeCompare(b))
          .map(([, rows]) => placeTotal(rows)),
      );
    },
  );

  const to = (filters, ...content) =>
    h("a", { href: eventsLink({ camera: camera(), ...filters, span: "today" }) }, content);
  const part = (filters, rows, text) =>
    to(filters, h("span.hint", text), " ", h("b", number(total(rows))));

  function objectTotal([label, rows]) {
    const classes = grouped(
      rows.filter(({ what }) => what !== label),
      ({ what }) => what,
    );
    return h(
      ".total",
      to(
        { kind: "object", label },
        h("b.big", number(total(rows))),
        " ",
        plural(label, total(rows)),
      ),
      h(
        ".parts",
        classes.map(([what, some]) => part({ kind: "object", label: what }, some, what)),
      ),
    );
  }

  function placeTotal(rows) {
    const [{ camera: name, place }] = rows;
    const ways = Map.groupBy(rows, ({ kind, direction }) => direction ?? VERBS[kind]);
    const way = ([text, some]) =>
      part({ camera: name, place, kind: some[0].kind, direction: some[0].direction }, some, text);
    return h(
      ".total",
      h(
        "span.clip",
        h("b", place),
        !camera() && site.cameras.length > 1 && h("span.hint", ` ${name}`),
      ),
      h(".parts", [...ways].sort(([a], [b]) => a.localeCompare(b)).map(way)),
    );
  }

  every(5000, signal, load);
  const node = card("Today", null, body);
  node.ariaLabel = "Today";
  return { node, load };
}
