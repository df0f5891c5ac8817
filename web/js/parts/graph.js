import { h } from "../dom.js";
import { capital, count, ms } from "../format.js";
import { facts, pill } from "./layout.js";
import { figure } from "./scores.js";

const ACTIVITY_TONES = { labelling: "warn", training: "violet", pinned: "quiet" };

export const variant = (servedBy) =>
  servedBy && servedBy !== "unknown" ? servedBy : h("span.hint", "no model yet");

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
    measured_fps ? `${measured_fps.toFixed(1)} fps in` : null,
    `${fps} fps wanted`,
    regions.length ? count(regions.length, "region") : null,
  ];
  const source = h(
    ".node.source",
    h("h3", "Source"),
    h("p.hint", about.filter(Boolean).join(" · ")),
  );
  return h(
    "ul.graph",
    h("li", source, branch(stages.filter(({ upstream }) => !isStage(upstream)))),
  );
}

function stageNode({ name, classes, served_by, latency_ms, agreement, impact, activity }, state) {
  // With no frames coming in, a stage that wants labels is only waiting.
  if (activity === "labelling" && ["offline", "connecting"].includes(state)) activity = "idle";
  const hurt = impact > 0;
  return h(
    ".node",
    { class: hurt && "hurt" },
    h(
      ".row",
      h("h3.grow", name),
      activity !== "idle" && pill(ACTIVITY_TONES[activity], capital(activity)),
    ),
    h("p.hint", classes.join(", ") || "No classes yet: add them on the Label page"),
    facts({
      Variant: variant(served_by),
      Latency: latency_ms == null ? h("span.hint", "unknown") : ms(latency_ms),
      Agreement: figure(agreement),
      "Drift impact": hurt
        ? h("b.warn.toned", `−${Math.round(impact * 100)} pts`)
        : h("span.hint", "none"),
    }),
  );
}
