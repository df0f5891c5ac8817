import { call, query } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { refresh } from "../site.js";
import { newest } from "../timing.js";
import { dialog, toast } from "./dialogs.js";
import { field, pill } from "./layout.js";

const OUTCOMES = {
  added: ["good", "New"],
  updated: ["info", "Changed"],
  unchanged: ["quiet", "The same"],
};
const EXAMPLE = "name,source,fps\nGate,rtsp://camera.local/live,5";

export const importCamerasButton = () => h("button", { onclick: importDialog }, "Import CSV");

// The file goes as it is: the server works out its encoding.
const upload = (file, dry_run) =>
  call("POST", `/api/cameras/import${query({ filename: file.name, dry_run })}`, file);

function importDialog() {
  const preview = h(".stack", { role: "status", hidden: true });
  const input = h("input", { type: "file", accept: ".csv,.tsv,.txt", required: true });
  input.onchange = newest(
    async () =>
      input.files[0] &&
      upload(input.files[0], true).then(
        ({ cameras }) =>
          h(
            "ul.list.marks",
            { tabindex: 0, "aria-label": "Cameras in the file" },
            cameras.map(row),
          ),
        (error) => h("p.notice.bad", error.message),
      ),
    (content) => {
      preview.hidden = !content;
      render(preview, content);
    },
  );
  // Browsers refuse to read a file that changed after it was chosen, so it is chosen afresh.
  input.onclick = () => {
    input.value = "";
    input.onchange();
  };
  dialog({
    title: "Import cameras",
    content: [
      h("p", "One camera a row, under a header. A camera that is already here is updated."),
      h("pre.example", h("code", EXAMPLE)),
      field(
        "CSV file",
        input,
        "It needs name and source, and may have username, password, pipeline, fps, slo_ms and paused.",
      ),
      preview,
    ],
    confirm: "Import",
    async submit() {
      preview.hidden = true;
      const { cameras } = await upload(input.files[0], false);
      toast(summary(cameras));
      await refresh();
    },
  });
}

const row = ({ name, source, outcome }) =>
  h("li", h(".row", h("b.clip.grow", name), pill(...OUTCOMES[outcome])), h("p.hint.clip", source));

function summary(cameras) {
  const parts = Object.keys(OUTCOMES)
    .map((name) => [cameras.filter(({ outcome }) => outcome === name).length, name])
    .filter(([n]) => n);
  return `${count(cameras.length, "camera")}: ${parts.map((pair) => pair.join(" ")).join(", ")}.`;
}
