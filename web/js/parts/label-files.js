import { call, download, url } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { isAdmin, site } from "../site.js";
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
          h("option", { value: "coco" }, "COCO: frames and boxes"),
          h("option", { value: "folders" }, "Class folders: crops"),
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

const importDialog = (chosen) =>
  dialog({
    title: "Import labels",
    content: [
      cameraField(chosen),
      field(
        "ZIP file",
        h("input", { name: "file", type: "file", accept: ".zip", required: true }),
        "A COCO JSON file with its images, or one folder of images for each class. At most 256 MiB.",
      ),
    ],
    confirm: "Upload",
    async submit({ camera, file }) {
      const { imported, skipped } = await call(
        "POST",
        url`/api/cameras/${camera.value}/labels`,
        file.files[0],
      );
      toast(
        `Imported ${count(imported, "label")}${skipped ? `, and skipped ${skipped} that no stage can use` : ""}.`,
      );
    },
  });

export const labelFileButtons = (camera) =>
  isAdmin() && [
    h("button", { onclick: () => importDialog(camera) }, "Import"),
    h("button", { onclick: () => exportDialog(camera) }, "Export"),
  ];
