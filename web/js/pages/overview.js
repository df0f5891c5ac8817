import { get } from "../api.js";
import { h, render } from "../dom.js";
import { count, percent, width } from "../format.js";
import { addCameraButton } from "../parts/camera-form.js";
import { variant } from "../parts/graph.js";
import { card, empty, link, progressBar, statePill } from "../parts/layout.js";
import { player } from "../parts/player.js";
import { figure } from "../parts/scores.js";
import { thumbnail } from "../parts/snapshot.js";
import { trends } from "../parts/trends.js";
import { isAdmin, site, watch } from "../site.js";
import { every } from "../timing.js";

const WORK_TONES = { inference: "accent", labelling: "warn", training: "violet" };
const WORST_FIRST = ["offline", "degraded", "connecting", "warming", "live", "paused"];
const MANY = 9;

export function overviewPage({ signal }) {
  const summary = h("p.hint");
  const grid = cameraGrid(signal);
  const partitions = h(".stack.partitions");
  const welcome = h("div");
  const past = trends({ signal });
  const legend = h(
    ".legend",
    Object.entries({ ...WORK_TONES, idle: "idle" }).map(([name, tone]) =>
      h("span.key", { class: tone }, name),
    ),
  );
  const body = h(
    ".contents",
    past.stats,
    h(
      ".with-side",
      h(".stack", grid, past.quality, past.timing),
      h(
        ".stack",
        past.gains,
        card("Compute", "What each partition did in the last few seconds", partitions, legend),
        past.events,
      ),
    ),
  );

  watch(signal, () => {
    const { cameras } = site;
    body.hidden = past.picker.hidden = !cameras.length;
    welcome.hidden = cameras.length > 0;
    summary.textContent = stateCounts(cameras);
    render(welcome, !cameras.length && noCameras());
  });
  every(1500, signal, async () =>
    render(partitions, (await get("/api/partitions")).map(partition)),
  );
  return [h(".page-head", h("div", h("h1", "Overview"), summary), past.picker), welcome, body];
}

export const noCameras = () =>
  empty(
    "cameras",
    "No cameras yet",
    "Connect a network camera, this browser’s webcam or a drawn sample road. Driftline then learns that scene by itself.",
    isAdmin() && addCameraButton(),
  );

function stateCounts(cameras) {
  if (cameras.length < 2) return "";
  const counts = WORST_FIRST.map((state) => [
    cameras.filter((camera) => camera.state === state).length,
    state,
  ]);
  return `${count(cameras.length, "camera")}: ${counts
    .filter(([n]) => n)
    .map((pair) => pair.join(" "))
    .join(", ")}`;
}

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
    const rank = ({ state }) => (many ? WORST_FIRST.indexOf(state) : 0);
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
    h(
      ".stack.tight",
      camera.state === "warming" && progressBar(camera.progress),
      h("p.hint", camera.error ?? camera.note),
    ),
    h("ul.list", camera.stages.map(stage)),
    h("a.button", { href: link("camera", camera.name) }, "Open camera"),
  ];
}

function tile(camera) {
  const note = camera.error ?? camera.note;
  return h(
    "a.card.tile",
    { href: link("camera", camera.name), title: note },
    thumbnail(camera),
    statePill(camera),
    h(
      ".tile-text",
      h("b.clip", camera.name),
      camera.state === "warming" && progressBar(camera.progress),
      h("p.hint.clip", note || camera.pipeline),
    ),
  );
}

function partition(part) {
  const shares = Object.keys(WORK_TONES)
    .map((work) => `${percent(part[work])} ${work}`)
    .join(", ");
  return h(
    ".partition",
    h(
      ".row",
      h(
        "span.grow.clip",
        h("b", part.name),
        " ",
        h("span.hint", `${part.kind} · ${percent(part.share)} of the device`),
      ),
      h("span.hint", `${percent(part.idle)} idle`),
    ),
    h(
      ".bar",
      { role: "img", "aria-label": shares, title: shares },
      Object.entries(WORK_TONES).map(([work, tone]) =>
        h("i", { class: tone, style: width(part[work]) }),
      ),
    ),
  );
}
