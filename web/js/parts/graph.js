import { h } from "../dom.js";
import { count, ms } from "../format.js";
import { facts, pill } from "./layout.js";
import { figure } from "./scores.js";

const ACTIVITIES = {
  labelling: ["warn", "Collecting examples"],
  training: ["violet", "Training"],
  pinned: ["quiet", "Pinned"],
};

/** A result's `served_by`, without the depth at which a classifier stopped. */
export function variant(servedBy) {
  const model = servedBy?.replace(/^still \((.*)\)$/, "$1").replace(/^exit \d+ /, "");
  return model && model !== "unknown" ? model : h("span.hint", "no model yet");
}

export function stagePurpose({ kind, classes }) {
  if (!classes.length) return "It has no classes yet. Teach it some from the camera’s picture.";
  return `${kind === "detect" ? "Finds" : "Tells apart"}: ${classes.join(", ")}.`;
}

/** A camera's pipeline as a tree: every stage has one upstream stage, or reads the source. */
export function pipelineGraph(camera) {
  const { stages, state, size, fps, measured_fps, regions } = camera;
  const isStage = (name) => stages.some((stage) => stage.name === name);
  const branch = (children) =>
    children.length > 0 &&
    h(
      "ul",
      children.map((stage) =>
        h(
          "li",
          stageNode(stage, state),
          branch(stages.filter(({ upstream }) => upstream === stage.name)),
        ),
      ),
    );
  const about = [
    size?.join(" × "),
    measured_fps ? `${measured_fps.toFixed(1)} fps received` : null,
    `up to ${fps} fps analysed`,
    regions.length ? count(regions.length, "region") : null,
  ];
  const source = h(
    ".node.source",
    h("h3", "Video"),
    h("p.hint", about.filter(Boolean).join(" · ")),
  );
  return h(
    "ul.graph",
    h("li", source, branch(stages.filter(({ upstream }) => !isStage(upstream)))),
  );
}

function stageNode(stage, state) {
  const { name, served_by, latency_ms, agreement, impact } = stage;
  // With no frames coming in, a stage that wants labels is only waiting.
  const isWaiting = stage.activity === "labelling" && ["offline", "connecting"].includes(state);
  const activity = !isWaiting && ACTIVITIES[stage.activity];
  const hurt = impact > 0;
  return h(
    ".node",
    { class: hurt && "hurt" },
    h(".row", h("h3.grow", name), activity && pill(...activity)),
    h("p.hint", stagePurpose(stage)),
    facts({
      "Model in use": variant(served_by),
      "Time for a frame": latency_ms != null && ms(latency_ms),
      "Agrees with teacher": agreement?.count > 0 && figure(agreement),
      "Since the scene changed":
        hurt && h("b.warn.toned", `${count(Math.round(impact * 100), "point")} worse`),
    }),
  );
}
