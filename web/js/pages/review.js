// One card for each visit.
import { query } from "../api.js";
import { h, render } from "../dom.js";
import { count, number } from "../format.js";
import { Commands } from "../parts/commands.js";
import { attempt } from "../parts/dialogs.js";
import { filterBar } from "../parts/event-filters.js";
import { PAGE_SIZE, pagedList } from "../parts/paged-list.js";
import { markReviewed, visitCard } from "../parts/visit-card.js";
import { visitDialog } from "../parts/visit-dialog.js";
import { isAdmin } from "../site.js";
import { nothingYet } from "./events.js";

export function reviewPage({ signal, parameters }) {
  const bar = filterBar({ signal, view: "review", parameters, onChange, onKnown });
  const summary = h(".row.wrap.list-head");
  const commands = new Commands();
  const open = (id, eventId) => attempt(() => visitDialog(id, list, eventId));
  const list = pagedList({
    signal,
    title: "Visits",
    noun: "visit",
    fetchPage,
    tile: (visit) => visitCard(visit, open(visit.id)),
    nothing,
    onLoad: drawSummary,
  });
  const waiting = () => list.items().filter(({ reviewed }) => !reviewed);

  async function fetchPage(before) {
    const reviewed = bar.filters().unreviewed && "false";
    const page = await bar.ask("/api/visits", { reviewed, limit: PAGE_SIZE, before });
    return { ...page, items: page.visits };
  }

  function drawSummary({ total, unreviewed }) {
    const [first] = waiting();
    const dismissAll = attempt(async () => {
      await markReviewed(waiting());
      await list.restart();
    });
    commands.clear();
    summary.hidden = !total;
    if (!total) return;
    render(
      summary,
      h(
        "p.grow",
        h("b", count(total, "visit")),
        h("span.hint", unreviewed ? ` · ${number(unreviewed)} to review` : " · all reviewed"),
      ),
      waiting().length > 1 &&
        isAdmin() &&
        h("button.plain", { onclick: dismissAll }, `Dismiss these ${waiting().length}`),
      first && commands.button("button.primary", "n", "Review", open(first.id)),
    );
  }

  function nothing() {
    if (bar.isFirstRun()) return nothingYet("No visits yet");
    const title = bar.filters().unreviewed ? "Nothing to review" : "No visits match";
    return bar.noMatch(title, "Those that do match will appear here as they happen.");
  }

  function onKnown() {
    bar.node.hidden = bar.isFirstRun();
    list.draw();
  }

  function onChange() {
    list.restart().catch(console.debug);
  }

  addEventListener("keydown", (event) => commands.handle(event), { signal });
  if (parameters.has("visit")) {
    // Closing it must leave the list, and not open the visit again at the next reload.
    history.replaceState(null, "", `#/review${query(bar.filters())}`);
    open(parameters.get("visit"), parameters.get("event"))();
  }
  return [bar.head(), bar.node, summary, ...list.nodes];
}
