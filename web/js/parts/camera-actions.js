import { call, url } from "../api.js";
import { h } from "../dom.js";
import { refresh } from "../site.js";
import { cameraForm } from "./camera-form.js";
import { check } from "./choices.js";
import { attempt, dialog } from "./dialogs.js";
import { stopWebcam, webcamButton } from "./webcam.js";

export function cameraActions(camera) {
  const path = url`/api/cameras/${camera.name}`;
  // The second half of a double press would land on Resume.
  const pause = async ({ detail }) =>
    detail < 2 && call("PATCH", path, { paused: !camera.paused }).then(refresh);
  const remove = () =>
    dialog({
      title: `Remove ${camera.name}?`,
      content: [
        h(
          "p",
          "Its zones, masks, events, labels and models stay in the data folder, and return if you add a camera of the same name.",
        ),
        check("purge", "Delete them for good instead, with its pictures and history"),
        camera.lessons.length > 0 &&
          h("p.hint", "Its examples of lessons that other cameras have on stay in any case."),
      ],
      confirm: "Remove",
      tone: "danger",
      submit: ({ purge }) => {
        stopWebcam(camera.name);
        const removal = purge.checked ? call("POST", `${path}/purge`) : call("DELETE", path);
        return removal.then(refresh);
      },
    });
  return [
    webcamButton(camera),
    h("button", { onclick: attempt(() => cameraForm(camera)) }, "Edit"),
    h("button", { onclick: attempt(pause) }, camera.paused ? "Resume" : "Pause"),
    h("button.plain", { onclick: remove }, "Remove"),
  ];
}
