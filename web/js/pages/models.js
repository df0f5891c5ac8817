import { call, download, get, query, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, count } from "../format.js";
import { conditionsCard } from "../parts/conditions.js";
import { trustNote } from "../parts/detector.js";
import { attempt, toast } from "../parts/dialogs.js";
import { cameraPicker, pill } from "../parts/layout.js";
import { learningHead } from "../parts/learning-head.js";
import { holdNotice, proofView } from "../parts/proof.js";
import { changePill, gain } from "../parts/scores.js";
import { cameraNamed, isAdmin, site } from "../site.js";
import { every, newest } from "../timing.js";
import { noCameras } from "./overview.js";

const STATES = {
  serving: ["good", "Serving"],
  pending: ["warn", "Needs approval"],
  retired: ["quiet", "Retired"],
  rejected: ["bad", "Rejected"],
  damaged: ["bad", "File missing or damaged"],
};
const FIRST_FEW = 5;

export function modelsPage({ signal, camera: asked }) {
  const camera = (cameraNamed(asked) ?? site.cameras[0])?.name;
  if (!camera) return [learningHead("models"), noCameras()];
  const list = h(".contents");
  const unfolded = new Set();
  const load = newest(
    () => get(`/api/models${query({ camera })}`),
    (models) => render(list, conditionsCard(camera, models), models.map(modelCard)),
  );

  const action = (text, method, path, done, body) => {
    const act = async () => {
      await call(method, path, body);
      toast(done);
      await load();
    };
    return (
      isAdmin() &&
      h("button", { onclick: attempt(act), class: text === "Approve" && "primary" }, text)
    );
  };

  function modelCard(model) {
    const { stage, versions, pinned } = model;
    const path = url`/api/cameras/${camera}/stages/${stage}`;
    const shown = versions.filter(
      ({ state }, index) =>
        unfolded.has(stage) || index < FIRST_FEW || state === "serving" || state === "pending",
    );
    const unfold = () => unfolded.add(stage) && load();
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
            pinned
              ? "It keeps this version, and learns from no label, until you unpin it."
              : "A new version is tested against the old one, on labels that neither trained on.",
          ),
        ),
        versions.length > 0 &&
          action(
            pinned ? "Unpin" : "Pin",
            "PUT",
            `${path}/pin`,
            `${stage} is ${pinned ? "learning again" : "pinned"}.`,
            { pinned: !pinned },
          ),
      ),
      detects(cameraNamed(camera), stage) && trustNote(cameraNamed(camera)),
      model.proof &&
        h(
          ".stack.tight",
          { style: "margin-bottom: 14px" },
          proofView(model),
          !pinned && holdNotice(model, load),
        ),
      versions.length
        ? h(
            "ul.list",
            shown.map((version) => versionRow(model, version, path)),
          )
        : h("p.hint", noVersion(cameraNamed(camera), stage)),
      shown.length < versions.length &&
        h(
          "button.plain",
          { onclick: unfold, style: "margin-top: 10px" },
          `Show all ${versions.length} versions`,
        ),
    );
  }

  function versionRow({ stage, conditions }, version, stagePath) {
    const { number, state, people_labels } = version;
    const path = `${stagePath}/versions/${number}`;
    const name = `${stage} v${number}`;
    const condition = conditions.find((known) => known.number === version.condition)?.name;
    const facts = [
      clock(version.created_at),
      condition,
      people_labels > 0 && `${count(people_labels, "label")} from people`,
    ];
    return h(
      "li.version",
      { "data-key": number },
      h(
        "div",
        h(".row", h("b", `v${number}`), pill(...STATES[state]), changePill(version)),
        h("p.hint", facts.filter(Boolean).join(" · ")),
      ),
      gain(version),
      h(
        ".actions",
        state === "pending" && [
          action("Approve", "POST", `${path}/serve`, `${name} is approved for its condition.`),
          action("Reject", "POST", `${path}/reject`, `${name} was rejected.`),
        ],
        ["retired", "damaged"].includes(state) &&
          action("Roll back to this", "POST", `${path}/serve`, `${name} is serving, and pinned.`),
        isAdmin() &&
          !["rejected", "damaged"].includes(state) &&
          h(
            "button.plain",
            {
              onclick: attempt(() =>
                download(`${path}/onnx`, `${camera}-${stage}-v${number}.onnx`),
              ),
              "aria-label": `Export ${name} to ONNX`,
            },
            "ONNX ↓",
          ),
      ),
    );
  }

  every(2000, signal, load);
  return [learningHead("models", cameraNamed(asked)?.name, cameraPicker("models", camera)), list];
}

const detects = (camera, stage) =>
  camera?.stages.some(({ name, kind }) => name === stage && kind === "detect");

const noVersion = (camera, stage) =>
  detects(camera, stage)
    ? "No student yet. It learns from things that move, which can take days on a quiet scene."
    : "No version has been trained yet.";
