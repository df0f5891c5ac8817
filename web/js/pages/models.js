import { download, get, query } from "../api.js";
import { h, render } from "../dom.js";
import { clock, count } from "../format.js";
import { conditionName, conditionsCard } from "../parts/conditions.js";
import { trustNote } from "../parts/detector.js";
import { attempt } from "../parts/dialogs.js";
import { stagePurpose } from "../parts/graph.js";
import { cameraPicker, pill } from "../parts/layout.js";
import { learningHead } from "../parts/learning-head.js";
import {
  approveButton,
  modelPath,
  pauseNotice,
  pinButton,
  rejectButton,
  rollBackButton,
} from "../parts/model-actions.js";
import { proofView } from "../parts/proof.js";
import { changePill, gain } from "../parts/scores.js";
import { cameraNamed, isAdmin, site } from "../site.js";
import { every, newest } from "../timing.js";
import { noCameras } from "./overview.js";

const STATES = {
  serving: ["good", "In use"],
  pending: ["warn", "Needs approval"],
  retired: ["quiet", "Not in use"],
  rejected: ["quiet", "Not approved"],
  damaged: ["bad", "File missing or damaged"],
};
const FIRST_FEW = 3;
const ABOUT =
  "Each camera trains small models of its own, from your labels and from the teacher, a general " +
  "detector. A new version is tested against the old one before it is used. The thin line on " +
  "a score shows how far off it may be.";

export function modelsPage({ signal, camera: asked }) {
  const camera = (cameraNamed(asked) ?? site.cameras[0])?.name;
  if (!camera) return [learningHead("models"), noCameras()];
  const list = h(".contents");
  const unfolded = new Set();
  const load = newest(
    () => get(`/api/models${query({ camera })}`),
    (models) => render(list, models.map(modelCard), conditionsCard(models)),
  );
  const reload = () => load().catch(console.debug);

  function modelCard(model) {
    const { stage, versions, pinned } = model;
    const status = cameraNamed(camera)?.stages.find(({ name }) => name === stage);
    const detects = status?.kind === "detect";
    const shown = versions.filter(
      ({ state }, index) =>
        unfolded.has(stage) || index < FIRST_FEW || state === "serving" || state === "pending",
    );
    const unfold = () => unfolded.add(stage) && reload();
    return h(
      "section.card",
      { "data-key": stage, "aria-label": stage },
      h(
        ".card-head.model-head",
        h(
          "div",
          h(".row", h("h2", stage), pinned && pill("warn", "Pinned")),
          h(
            "p.hint",
            status && `${stagePurpose(status)} `,
            pinned
              ? "It learns nothing until you unpin it."
              : versions.length > 0 && "Pin it to keep the version in use, and stop learning.",
          ),
        ),
        (pinned || versions.length > 0) && pinButton(model, reload),
      ),
      detects && trustNote(cameraNamed(camera)),
      model.proof &&
        h(".stack.tight", { style: "margin-bottom: 14px" }, proofView(model), pauseNotice(camera)),
      versions.length
        ? h(
            "ul.list",
            shown.map((version) => versionRow(model, version, reload)),
          )
        : h("p.hint", detects ? NO_STUDENT : "No version has been trained yet."),
      shown.length < versions.length &&
        h(
          "button.plain",
          { onclick: unfold, style: "margin-top: 10px" },
          `Show all ${versions.length} versions`,
        ),
    );
  }

  every(2000, signal, load);
  const head = learningHead("models", cameraNamed(asked)?.name, cameraPicker("models", camera));
  return [head, h("p.hint", ABOUT), list];
}

const NO_STUDENT =
  "The camera has no detector of its own (a student) yet. It learns one from things that move, " +
  "which can take days on a quiet scene.";

function versionRow(model, version, onChange) {
  const { number, state, people_labels } = version;
  const trainedFor = model.conditions.find((known) => known.number === version.condition);
  const isKept = state === "retired" && model.conditions.some((known) => known.version === number);
  const facts = [
    clock(version.created_at),
    trainedFor && model.conditions.length > 1 && conditionName(trainedFor),
    people_labels > 0 && `${count(people_labels, "label")} from people`,
  ];
  return h(
    "li.version",
    { "data-key": number },
    h(
      "div",
      h(
        ".row.wrap",
        h("b", `v${number}`),
        isKept ? pill("info", "For other lighting") : pill(...STATES[state]),
        changePill(version),
      ),
      h("p.hint", facts.filter(Boolean).join(" · ")),
    ),
    gain(version),
    h(
      ".actions",
      state === "pending" && [
        approveButton(model, version, "Approve", onChange),
        rejectButton(model, version, onChange),
      ],
      ["retired", "damaged"].includes(state) && rollBackButton(model, version, onChange),
      isAdmin() && !["rejected", "damaged"].includes(state) && exportButton(model, version),
    ),
  );
}

function exportButton(model, { number }) {
  const { camera, stage } = model;
  const path = `${modelPath(model)}/versions/${number}/onnx`;
  const onclick = attempt(() => download(path, `${camera}-${stage}-v${number}.onnx`));
  const name = `Export ${stage} v${number} to ONNX`;
  return h("button.plain", { onclick, "aria-label": name, title: name }, "Export");
}
