import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { cropGrid } from "../parts/crop-grid.js";
import { labelFileButtons } from "../parts/label-files.js";
import { labelLibrary, libraryLink } from "../parts/label-library.js";
import { cameraPicker, card, link } from "../parts/layout.js";
import { learningHead } from "../parts/learning-head.js";
import { queueView } from "../parts/queue-view.js";
import { figure, gainList, winners } from "../parts/scores.js";
import { cameraNamed, site } from "../site.js";
import { every } from "../timing.js";
import { noCameras } from "./overview.js";

const VIEWS = {
  queue: { title: "Queue", open: (visit) => answering(queueView, visit) },
  grid: { title: "Grid", open: (visit) => answering(cropGrid, visit) },
  library: { title: "Library", open: labelLibrary },
};

export function labelPage({ signal, camera: asked, parameters }) {
  const view = Object.hasOwn(VIEWS, parameters.get("view")) ? parameters.get("view") : "queue";
  if (!site.cameras.length && view !== "library") return [learningHead("label"), noCameras()];
  // Labels outlive their camera.
  const camera = view === "library" ? asked : cameraNamed(asked)?.name;
  const address = (name, chosen) => `#/label${query({ view: name, camera: chosen })}`;
  const picker = cameraPicker("label", camera, true);
  if (camera && !cameraNamed(camera))
    picker.append(h("option", { value: camera, selected: true }, camera));
  picker.onchange = () => (location.hash = address(view, picker.value));
  const tab = ([name, { title }]) =>
    h("a", { href: address(name, camera), "aria-current": name === view && "page" }, title);
  const tabs = h(".segmented.views", Object.entries(VIEWS).map(tab));
  const [main, side] = VIEWS[view].open({ signal, camera, parameters });
  return [
    learningHead(
      "label",
      camera,
      picker,
      tabs,
      site.cameras.length > 0 && labelFileButtons(camera),
    ),
    h(".with-side", main, h(".stack", side)),
  ];
}

const MOST_STAGES = 8;

/** A way to answer samples, and beside it what the answers have done. */
function answering(openView, { signal, camera }) {
  const status = h("p", { role: "status" });
  const total = h("a.link", { href: libraryLink({ camera }) });
  const gains = h("div");
  const measured = h("div");

  async function showTotal() {
    const page = await get(`/api/labels${query({ camera, limit: 1 })}`);
    render(total, `${count(page.total, "label")} in the library`);
  }

  async function showEffects() {
    const [models, accuracy] = await Promise.all([
      get(`/api/models${query({ camera, versions: 20 })}`),
      get(`/api/accuracy${query({ camera })}`),
    ]);
    const won = winners(models.map(withOnlyTaught));
    const taught = [...Map.groupBy(won, ({ model }) => model).values()].map(([latest]) => latest);
    render(
      gains,
      gainList(
        taught.slice(0, MOST_STAGES),
        "Answer some questions, and this shows which mistakes the camera has stopped making.",
      ),
      taught.length > MOST_STAGES &&
        h("a.link", { href: link("models", camera) }, `${taught.length - MOST_STAGES} more`),
    );
    const row = ({ camera: name, stage: stageName, score }) =>
      h("li", h("p.clip", stageName, " ", h("span.hint", name)), h("p", figure(score)));
    const known = accuracy.filter(({ score }) => score);
    render(
      measured,
      known.length
        ? h("ul.list", known.slice(0, 8).map(row))
        : h("p.hint", "Unknown until you have answered a question marked Random check."),
    );
  }

  every(2500, signal, showTotal);
  every(2500, signal, showEffects);
  return [
    openView({ camera, signal, status }),
    [
      card("What labels changed", null, h(".stack", h("div", status, total), gains)),
      card(
        "Accuracy",
        "How often the camera was right, by your answers to random checks",
        measured,
      ),
    ],
  ];
}

const withOnlyTaught = (model) => ({
  ...model,
  versions: model.versions.filter(({ people_labels }) => people_labels > 0),
});
