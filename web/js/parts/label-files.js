import { call, download, url } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { isAdmin, site } from "../site.js";
import { check } from "./choices.js";
import { dialog, toast } from "./dialogs.js";
import { field } from "./layout.js";

const cameraField = (chosen) =>
  field(
    "Camera",
    h(
      "select",
      { name: "camera" },
      site.cameras.map(({ name }) => h("option", { value: name, selected: name === chosen }, name)),
    ),
  );

const exportDialog = (chosen) =>
  dialog({
    title: "Export labels",
    content: [
      cameraField(chosen),
      field(
        "Format",
        h(
          "select",
          { name: "format" },
          h("option", { value: "coco" }, "COCO: whole pictures and their boxes"),
          h("option", { value: "yolo" }, "YOLO: whole pictures and their boxes"),
          h("option", { value: "folders" }, "Folders: cut-out objects, by class"),
        ),
      ),
    ],
    confirm: "Download",
    submit: ({ camera, format }) =>
      download(
        url`/api/cameras/${camera.value}/labels?format=${format.value}`,
        `${camera.value}-${format.value}.zip`,
      ),
  });

function outcome({ imported, skipped, unlabelled = 0, crowds = 0, repeated = 0 }) {
  const unusable = skipped - unlabelled - crowds - repeated;
  const reasons = [
    repeated && `${count(repeated, "label")} that the camera already has`,
    unlabelled && `${count(unlabelled, "image")} without labels`,
    crowds && `${count(crowds, "box")} round a crowd`,
    unusable && `${count(unusable, "label")} that this camera cannot use`,
  ].filter(Boolean);
  const rest = skipped ? ` Skipped ${new Intl.ListFormat("en").format(reasons)}.` : "";
  return `Imported ${count(imported, "label")}.${rest}`;
}

const importDialog = (chosen) =>
  dialog({
    title: "Import labels",
    content: [
      cameraField(chosen),
      field(
        "ZIP file",
        h("input", { name: "file", type: "file", accept: ".zip", required: true }),
        "COCO or YOLO labels with their images, or one folder of images for each class. At most 256 MiB.",
      ),
      check("complete", "Every object is boxed", false),
      h(
        "p.hint",
        "Tick this only if everything that the camera looks for has a box in every image. The " +
          "camera then learns to ignore whatever has none.",
      ),
    ],
    confirm: "Upload",
    async submit({ camera, file, complete }) {
      const path = url`/api/cameras/${camera.value}/labels?complete=${complete.checked}`;
      toast(outcome(await call("POST", path, file.files[0])));
      dispatchEvent(new Event("imported"));
    },
  });

export const labelFileButtons = (camera) =>
  isAdmin() && [
    h("button", { onclick: () => importDialog(camera) }, "Import"),
    h("button", { onclick: () => exportDialog(camera) }, "Export"),
  ];
