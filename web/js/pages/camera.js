import { h, render } from "../dom.js";
import { hostName } from "../format.js";
import { cameraActions } from "../parts/camera-actions.js";
import { detectorCard, watcherLabel } from "../parts/detector.js";
import { attempt, hasUnsaved } from "../parts/dialogs.js";
import { pipelineGraph } from "../parts/graph.js";
import { layoutDialog } from "../parts/layout-dialog.js";
import { card, empty, link, shownState, statePill } from "../parts/layout.js";
import { looksForCard } from "../parts/looks-for.js";
import { player } from "../parts/player.js";
import { regionsDialog } from "../parts/regions.js";
import { teachDialog } from "../parts/teach.js";
import { todayCard } from "../parts/today.js";
import { trends } from "../parts/trends.js";
import { cameraNamed, isAdmin, isStrained, watch } from "../site.js";

export function cameraPage({ signal, camera: name }) {
  if (!cameraNamed(name)) {
    return [
      empty(
        "cameras",
        "No such camera",
        "It may have been removed.",
        h("a.button", { href: link("cameras") }, "See all cameras"),
      ),
    ];
  }
  const head = h(".page-head");
  const situation = h(".contents");
  const detector = h(".contents");
  const graph = h("div");
  const past = trends({ signal, camera: name });
  past.quality.firstChild.append(past.picker);

  watch(signal, () => {
    const camera = cameraNamed(name);
    // An open editor would ask, at every refresh, whether to discard its work.
    if (!camera) return hasUnsaved() || location.replace(link("cameras"));
    render(
      head,
      h(
        "div",
        h(".row", h("h1.clip", name), statePill(camera)),
        watcherLabel(camera),
        h(
          "p.hint",
          `${camera.source} · each frame due within ${camera.slo_ms} ms`,
          camera.node && ` · on ${hostName(camera.node)}`,
        ),
      ),
      h(
        ".actions",
        isAdmin() &&
          h(
            "button.primary",
            { disabled: !camera.size, onclick: attempt(() => teachDialog(name)) },
            "Teach from this picture",
          ),
        h("a.button", { href: link("review", name) }, "Review"),
        h("a.button", { href: link("label", name) }, "Label"),
        h("a.button", { href: link("models", name) }, "Models"),
        isAdmin() &&
          usesRegions(camera) &&
          h(
            "button",
            { disabled: !camera.size, onclick: attempt(() => regionsDialog(camera)) },
            "Draw regions",
          ),
        isAdmin() &&
          h(
            "button",
            { disabled: !camera.size, onclick: attempt(() => layoutDialog(camera)) },
            "Zones and masks",
          ),
        isAdmin() && cameraActions(camera),
      ),
    );
    render(situation, notice(camera), clipNotice(camera));
    render(detector, looksForCard(camera), detectorCard(camera));
    render(
      graph,
      h(
        ".stack",
        pipelineGraph(camera),
        shownState(camera) === "live" && camera.note && h("p.hint", camera.note),
      ),
    );
  });
  return [
    head,
    situation,
    h(
      ".with-side",
      h(".stack", player({ signal, camera: name }), past.stats),
      h(".stack", todayCard({ signal, camera: () => name }).node, detector),
    ),
    h(
      ".with-side",
      h(".stack", past.quality, past.timing, past.timeline),
      h(".stack", card("Pipeline", "The models that each frame goes through", graph), past.gains),
    ),
  ];
}

const usesRegions = ({ stages }) => stages.some(({ upstream }) => upstream === "regions");

// While the camera itself is down, its clips are the lesser matter.
const clipNotice = ({ error, clip_error }) =>
  !error && clip_error && h("p.notice.warn", h("b", "Clips need attention. "), clip_error);

function notice(camera) {
  const { state, error, note, detector } = camera;
  if (error) return h("p.notice.bad", error);
  if (usesRegions(camera) && !camera.regions.length)
    return h(
      "p.notice.info",
      "This camera watches fixed regions, such as parking bays. Press Draw regions to begin.",
    );
  if (isStrained(camera))
    return h(
      "p.notice.warn",
      h("b", "This camera may miss things. "),
      `${detector.reason} `,
      h("b", detector.advice),
    );
  if (state === "connecting" && note.startsWith("Loading")) return h("p.notice.info", note);
  if (state === "degraded")
    return h(
      "p.notice.warn",
      h(
        "b",
        "The scene has changed, and this camera makes more mistakes until it has learned it. ",
      ),
      note,
    );
  return null;
}
