// Every stored label: found, changed and deleted.
import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { clock, count, number } from "../format.js";
import { cameraNamed, isAdmin } from "../site.js";
import { newest } from "../timing.js";
import { toast } from "./dialogs.js";
import { CHECKED } from "./label-choices.js";
import { changeDialog, deleteDialog, editDialog, takeBackDialog } from "./label-dialogs.js";
import { card, empty, link } from "./layout.js";
import { REASONS } from "./question.js";
import { cropAddress } from "./sample-picture.js";

const PAGE = 48;
const FILTERS = ["camera", "stage", "label", "reason", "batch"];

export const libraryLink = (filters) => `#/label${query({ view: "library", ...filters })}`;
const shownName = (label) => (label === CHECKED ? "whole frame" : label);

/** Returns the list, and the cards that go beside it. */
export function labelLibrary({ camera, parameters, signal }) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, parameters.get(name)]));
  const list = h(".stack");
  const totals = h("div");
  const imports = h("div");
  const ticked = new Set();
  const pageNumber = Math.min(Math.max(parseInt(parameters.get("page")) || 1, 1), 1e6);
  let found = { total: 0, samples: [] };
  filters.camera = camera;

  const load = newest(
    () =>
      Promise.all([
        get(`/api/labels${query({ ...filters, limit: PAGE, offset: (pageNumber - 1) * PAGE })}`),
        get(`/api/labels/totals${query({ camera })}`),
        get(`/api/labels/imports${query({ camera })}`),
      ]),
    ([page, counted, batches]) => {
      const last = Math.max(Math.ceil(page.total / PAGE), 1);
      if (pageNumber > last && list.isConnected)
        return location.replace(libraryLink({ ...filters, page: last }));
      found = page;
      ticked.clear();
      // Not patched, since a tick box keeps its state whatever its attributes say.
      list.replaceChildren();
      draw();
      render(totals, totalsList(counted, filters));
      render(imports, importList(batches));
    },
  );
  const reload = () => load().catch((error) => toast(error.message, "bad"));

  function tile(sample) {
    const name = shownName(sample.label_kind ?? sample.label);
    const onchange = (event) => {
      if (event.target.checked) ticked.add(sample);
      else ticked.delete(sample);
      draw();
    };
    const checked = ticked.has(sample);
    return h(
      ".crop-tile",
      { "data-key": sample.id },
      h(
        "button",
        { onclick: () => editDialog(sample, reload), "aria-label": `Open ${name}` },
        h("img", { src: cropAddress(sample), alt: "", loading: "lazy" }),
      ),
      isAdmin() &&
        h(
          "label",
          h("input", { type: "checkbox", checked, onchange, "aria-label": `Tick ${name}` }),
        ),
      h("b.clip", { title: name }, name),
      !camera && h("span.hint.clip", sample.camera),
      h("time.hint.clip", clock(sample.answered_at)),
    );
  }

  function tickAll() {
    if (ticked.size) ticked.clear();
    else found.samples.forEach((sample) => ticked.add(sample));
    for (const box of list.querySelectorAll(".crop-tile input")) box.checked = ticked.size > 0;
    draw();
  }

  function actions() {
    const chosen = [...ticked];
    const disabled = !chosen.length;
    const pageLink = (page, text) =>
      h("a.button", { href: libraryLink({ ...filters, page }) }, text);
    const first = (pageNumber - 1) * PAGE;
    return h(
      ".grid-answers.row.wrap",
      isAdmin() && [
        h("button", { onclick: tickAll }, disabled ? "Tick all" : `Untick ${chosen.length}`),
        h("button", { disabled, onclick: () => changeDialog(chosen, reload) }, "Change"),
        h("button", { disabled, onclick: () => deleteDialog(chosen, reload) }, "Delete"),
      ],
      h("span.grow"),
      found.total > PAGE && h("span.hint", `${first + 1}–${first + found.samples.length}`),
      pageNumber > 1 && pageLink(pageNumber - 1, "Newer"),
      first + PAGE < found.total && pageLink(pageNumber + 1, "Older"),
    );
  }

  function draw() {
    const { stage, label, reason, batch } = filters;
    const isFiltered = stage || label || reason || batch;
    if (!found.total && !isFiltered)
      return render(
        list,
        empty("label", "No labels yet", "Your answers, and labels that you import, are kept here."),
      );
    const onchange = (event) =>
      (location.hash = libraryLink({ ...filters, reason: event.target.value }));
    const option = ([value, [, name]]) => h("option", { value, selected: value === reason }, name);
    const scope = [stage, label && shownName(label), batch && "one import"].filter(Boolean);
    render(
      list,
      h(
        "section.card",
        h(
          ".card-head",
          h("div", h("h2", count(found.total, "label")), h("p.hint", scope.join(" · "))),
          isFiltered && h("a.button.plain", { href: libraryLink({ camera }) }, "Show all"),
          h(
            "select",
            { onchange, "aria-label": "Where they came from" },
            h("option", { value: "" }, "All labels"),
            Object.entries(REASONS).map(option),
          ),
        ),
        h(".crop-tiles", found.samples.map(tile)),
        found.total > 0 && actions(),
      ),
    );
  }

  function importList(batches) {
    if (!batches.length) return h("p.hint", "Nothing has been imported.");
    const row = (each) =>
      h(
        "li.row",
        h(
          "a.grow",
          { href: libraryLink({ camera: each.camera, batch: each.batch }) },
          h("b", count(each.pictures, "picture")),
          h("p.hint.clip", `${each.camera} · ${clock(each.at)}`),
        ),
        isAdmin() && h("button", { onclick: () => takeBackDialog(each, reload) }, "Take back"),
      );
    return h("ul.list", batches.map(row));
  }

  addEventListener("imported", reload, { signal });
  reload();
  const toLessons = h("a.link", { href: link("lessons") }, "Rename, merge or remove a class");
  return [list, [card("Totals", toLessons, totals), card("Imports", null, imports)]];
}

function totalsList(totals, filters) {
  if (!totals.length) return h("p.hint", "No labels yet.");
  const chip = ({ camera, stage, label, count: total }) =>
    h(
      "a.choice",
      {
        href: libraryLink({ camera, stage, label }),
        "aria-current": stage === filters.stage && label === filters.label && "true",
      },
      h("span.clip", shownName(label)),
      h("b", number(total)),
    );
  const stages = Map.groupBy(totals, ({ camera, stage }) => JSON.stringify([camera, stage]));
  const row = (classes) => {
    const [{ camera, stage }] = classes;
    const where = cameraNamed(camera) ? camera : `${camera} (removed)`;
    return h(
      "li.stack.tight",
      h(
        "a.clip",
        { href: libraryLink({ camera, stage }) },
        h("b", stage),
        " ",
        h("span.hint", where),
      ),
      h(".row.wrap.tight", classes.map(chip)),
    );
  };
  return h("ul.list", [...stages.values()].map(row));
}
