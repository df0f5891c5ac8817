import { h, render } from "../dom.js";
import { count, hostName, timeliness } from "../format.js";
import { cameraActions } from "../parts/camera-actions.js";
import { addCameraButton } from "../parts/camera-form.js";
import { importCamerasButton } from "../parts/camera-import.js";
import { watcherLabel } from "../parts/detector.js";
import { link, pageHead, statePill } from "../parts/layout.js";
import { removedCameras } from "../parts/removed-cameras.js";
import { thumbnail } from "../parts/snapshot.js";
import { isAdmin, site, watch } from "../site.js";
import { noCameras } from "./overview.js";

export function camerasPage({ signal }) {
  const page = h(".contents");
  watch(signal, () => {
    const any = site.cameras.length > 0;
    render(
      page,
      pageHead(
        "Cameras",
        isAdmin() && h(".actions", importCamerasButton(), any && addCameraButton()),
      ),
      any ? h("ul.card.list", site.cameras.map(row)) : noCameras(),
    );
  });
  return [page, isAdmin() && removedCameras(signal)];
}

function row(camera) {
  const href = link("camera", camera.name);
  const { due, text } = timeliness(camera.frames);
  return h(
    "li.camera-row",
    { "data-key": camera.name },
    h("a", { href, tabindex: -1, "aria-hidden": "true" }, thumbnail(camera)),
    h(
      "div",
      h(".row", h("a.clip", { href }, h("b", camera.name)), statePill(camera)),
      watcherLabel(camera),
      h("p.hint.clip", { title: camera.source }, camera.source),
      camera.error && h("p.hint.bad", h("span.toned", camera.error)),
    ),
    h(
      "div",
      h(
        "p.clip",
        camera.pipeline,
        camera.node && h("span.hint", ` on ${hostName(camera.node)}`),
      ),
      h("p.hint.clip", { title: camera.looks_for.join(", ") }, camera.looks_for.join(", ")),
      h("p.hint", `${camera.fps} fps, ${camera.slo_ms} ms deadline`),
    ),
    h(
      "div",
      due > 0
        ? [h("p", `${text} on time`), h("p.hint", `of ${count(due, "frame")}`)]
        : h("p.hint", "No frames due yet"),
    ),
    h(".actions", isAdmin() && cameraActions(camera)),
  );
}
