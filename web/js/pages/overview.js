import { h, render } from "../dom.js";
import { armingSwitch } from "../parts/arming.js";
import { addCameraButton } from "../parts/camera-form.js";
import { computeCards } from "../parts/compute.js";
import { watcherLabel } from "../parts/detector.js";
import { variant } from "../parts/graph.js";
import { empty, link, pageHead, shownState, statePill } from "../parts/layout.js";
import { player } from "../parts/player.js";
import { figure } from "../parts/scores.js";
import { betterAnswer, happenedAnswer, watchingAnswer } from "../parts/site-answers.js";
import { thumbnail } from "../parts/snapshot.js";
import { storageCard } from "../parts/storage.js";
import { trends } from "../parts/trends.js";
import { isAdmin, site, watch, watching } from "../site.js";

const WORST_FIRST = ["offline", "blind", "degraded", "strained", "connecting", "live", "paused"];
const MANY = 9;

export function overviewPage({ signal }) {
  const compute = computeCards(signal);
  const welcome = h("div");
  const happened = happenedAnswer(signal);
  const better = betterAnswer();
  const past = trends({ signal, onModels: better.show });
  const body = h(
    ".contents",
    h(".site-answers", watchingAnswer(signal), happened.node, better.node),
    happened.strip,
    h("h2", "Live"),
    cameraGrid(signal),
    h(".page-head", h("h2", "Accuracy and speed"), past.picker),
    past.stats,
    h(
      ".with-side",
      h(
        ".stack",
        past.quality,
        past.timing,
        compute.cluster,
        h(".halves", compute.machine, storageCard(signal)),
      ),
      h(".stack", past.gains, past.timeline),
    ),
  );

  watch(signal, () => {
    const { cameras } = site;
    body.hidden = !cameras.length;
    welcome.hidden = cameras.length > 0;
    render(welcome, !cameras.length && noCameras());
  });
  return [pageHead("Overview", armingSwitch(signal)), welcome, body];
}

export const noCameras = () =>
  empty(
    "cameras",
    "No cameras yet",
    "Connect a network camera, this browser’s webcam or a drawn sample road. Driftline watches it from the first frame, and learns its scene by itself.",
    isAdmin() && addCameraButton(),
  );

/** Tiles of still pictures. A site with one camera can afford its live video instead. */
function cameraGrid(pageSignal) {
  const grid = h("div");
  const facts = h(".stack");
  let alone, playing;

  watch(pageSignal, () => {
    const { cameras } = site;
    const only = cameras.length === 1 ? cameras[0] : undefined;
    if (only?.name !== alone) {
      alone = only?.name;
      playing?.abort();
      playing = new AbortController();
      const signal = AbortSignal.any([pageSignal, playing.signal]);
      grid.replaceChildren();
      if (only) grid.append(h(".card.solo", player({ signal, camera: alone }), facts));
    }
    if (only) return render(facts, soloFacts(only));
    const many = cameras.length > MANY;
    // In a long grid, a camera in trouble must not be out of sight.
    const rank = (camera) => (many ? WORST_FIRST.indexOf(shownState(camera)) : 0);
    const tiles = cameras.toSorted((a, b) => rank(a) - rank(b)).map(tile);
    render(grid, h(".tiles", { class: many ? "many" : cameras.length < 3 && "few" }, tiles));
  });
  return grid;
}

function soloFacts(camera) {
  const stage = ({ name, served_by, agreement }) =>
    h(
      "li",
      h(".row", h("b.clip.grow", name), h("span.hint", variant(served_by))),
      h("p", h("span.hint", "Agreement "), figure(agreement)),
    );
  return [
    h(".row", h("h2.clip.grow", camera.name), statePill(camera)),
    h(".stack.tight", watcherLabel(camera), h("p.hint", camera.error ?? camera.note)),
    h("ul.list", camera.stages.map(stage)),
    h("a.button", { href: link("camera", camera.name) }, "Open camera"),
  ];
}

function tile(camera) {
  // Its label gives the reason already, and there is room for one line.
  const note = camera.error ?? (watching(camera)?.advice || camera.note);
  return h(
    "a.card.tile",
    { href: link("camera", camera.name), title: note },
    thumbnail(camera),
    statePill(camera),
    h(
      ".tile-text",
      h("b.clip", camera.name),
      watcherLabel(camera),
      h("p.hint.clip", note || camera.pipeline),
    ),
  );
}
