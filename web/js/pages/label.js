import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { labelFileButtons } from "../parts/label-files.js";
import { LabelQueue } from "../parts/label-queue.js";
import { cameraPicker, card, empty, pageHead } from "../parts/layout.js";
import { question } from "../parts/question.js";
import { figure, gainList, winners } from "../parts/scores.js";
import { cameraNamed, site } from "../site.js";
import { every } from "../timing.js";
import { noCameras } from "./overview.js";

export function labelPage({ signal, camera: asked }) {
  if (!site.cameras.length) return [pageHead("Label"), noCameras()];
  const camera = cameraNamed(asked)?.name;
  const stage = h(".stack");
  const tally = h("p", { role: "status" });
  const gains = h("div");
  const measured = h("div");
  const queue = new LabelQueue(camera, draw);
  let shown = null;
  let view = null;

  function draw() {
    const [sample] = queue.waiting;
    if (sample && sample !== shown) {
      view = question(sample, queue);
      stage.replaceChildren(view.node);
    }
    if (sample) view.draw();
    else if (queue.loaded) {
      if (shown) stage.replaceChildren();
      view = { commands: [{ key: "u", run: () => queue.undo() }] };
      render(stage, nothingToLabel(queue));
    }
    shown = sample;
    render(tally, tallyText(queue.done));
  }

  function onKey(event) {
    const typing =
      event.target.closest("input, select, dialog") ||
      (event.key === "Enter" && event.target.closest("button:not(.box), a"));
    // A held key would label samples that nobody has seen.
    if (typing || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const command = view?.commands.find(
      ({ key }) => key?.toLowerCase() === event.key.toLowerCase(),
    );
    if (!command) return;
    event.preventDefault();
    command.run();
  }

  async function showEffects() {
    const [models, accuracy] = await Promise.all([
      get(`/api/models${query({ camera, versions: 20 })}`),
      get(`/api/accuracy${query({ camera })}`),
    ]);
    const taught = winners(models.map(withNewestTaught));
    render(
      gains,
      gainList(
        taught.slice(0, 3),
        "A model trained on people’s labels appears here once it serves.",
      ),
    );
    const row = ({ camera: name, stage: stageName, score }) =>
      h(
        "li.row",
        h("span.clip.grow", stageName, " ", h("span.hint", name)),
        h("span", { style: "flex: none" }, figure(score)),
      );
    const known = accuracy.filter(({ score }) => score);
    render(
      measured,
      known.length
        ? h("ul.list", known.slice(0, 8).map(row))
        : h("p.hint", "Unknown until a random audit has been answered."),
    );
  }

  addEventListener("keydown", onKey, { signal });
  every(1500, signal, () => queue.fill());
  every(2500, signal, showEffects);
  draw();
  return [
    pageHead("Label", cameraPicker("label", camera, true), labelFileButtons(camera)),
    h(
      ".with-side",
      stage,
      h(
        ".stack",
        card("What labels changed", null, h(".stack", tally, gains)),
        card("Accuracy", "On random audits, scored before training on them", measured),
      ),
    ),
  ];
}

function withNewestTaught(model) {
  const taught = model.versions.filter((v) => v.people_labels > 0 && v.state !== "rejected");
  return { ...model, versions: taught.slice(0, 1) };
}

function tallyText(done) {
  const saved = done.filter((step) => step.saved);
  if (!saved.length) return "No answers in this sitting yet.";
  const corrected = ({ sample, answer }) =>
    answer.missed.length ||
    answer.wrong.length ||
    (sample.kind === "crop" && answer.label !== sample.guess);
  return [
    h("b", `${count(saved.length, "answer")} saved`),
    `, of which ${saved.filter(corrected).length} corrected the model.`,
  ];
}

const nothingToLabel = (queue) =>
  empty(
    "label",
    "Nothing to label",
    "New samples appear here when a scene drifts or a model is unsure, with a few random audits.",
    queue.done.length > 0 && h("button", { onclick: () => queue.undo() }, "Undo"),
    queue.skipped > 0 &&
      h(
        "button",
        { onclick: () => queue.askSkippedAgain() },
        `Ask the ${queue.skipped} skipped again`,
      ),
  );
