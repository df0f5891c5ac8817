import { call, query } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { refresh } from "../site.js";
import { newest } from "../timing.js";
import { dialog, toast } from "./dialogs.js";
import { importPreview, OUTCOMES } from "./import-preview.js";
import { field } from "./layout.js";

const FILE_HINT =
  "A CSV file has one camera a row, under the headings name and source. It may also have " +
  "username, password, pipeline, fps, slo_ms, paused, clips and clip_source.";
const TYPING_PAUSE_MS = 400;

export const importCamerasButton = () =>
  h("button", { onclick: importDialog }, "Import CSV or Frigate");

function importDialog() {
  const preview = h(".stack", { role: "status", hidden: true });
  const variables = h(".stack", { hidden: true });
  const paused = h("input", { type: "checkbox" });
  const accept = ".csv,.tsv,.txt,.yml,.yaml,.json";
  const input = h("input", { type: "file", accept, required: true });
  let typing;

  // The file goes as it is: the server works out its encoding.
  function upload(dry_run) {
    const body = new FormData();
    body.append("file", input.files[0]);
    for (const { name, value } of variables.querySelectorAll("input"))
      if (value) body.append(name, value);
    return call("POST", `/api/cameras/import${query({ dry_run, paused: paused.checked })}`, body);
  }

  const check = newest(
    async () => input.files[0] && upload(true).catch((error) => ({ error })),
    (reply) => {
      preview.hidden = !reply;
      if (reply?.error) return render(preview, h("p.notice.bad", reply.error.message));
      reply?.missing_variables.forEach(askFor);
      render(preview, reply && importPreview(reply));
    },
  );

  function askFor(name) {
    if (variables.querySelector(`[name="${name}"]`)) return;
    if (variables.hidden)
      variables.append(h("p", "Frigate gets these from its environment. Type their values."));
    variables.hidden = false;
    const type = /USER|HOST|ADDRESS|_IP$/.test(name) && !/PASS/.test(name) ? "text" : "password";
    const oninput = () => {
      clearTimeout(typing);
      typing = setTimeout(check, TYPING_PAUSE_MS);
    };
    const typed = { autocomplete: type === "text" ? "off" : "new-password", autocapitalize: "off" };
    variables.append(field(name, h("input", { name, type, required: true, oninput, ...typed })));
  }

  input.onchange = () => {
    variables.replaceChildren();
    variables.hidden = true;
    check();
  };
  // Browsers refuse to read a file that changed after it was chosen, so it is chosen afresh.
  input.onclick = () => {
    input.value = "";
    input.onchange();
  };
  // Enter would import cameras that the preview has yet to show.
  variables.onkeydown = (event) => {
    if (event.key === "Enter") event.preventDefault();
  };
  paused.onchange = check;
  dialog({
    title: "Import cameras",
    content: [
      h("p", "You see what would be stored first. A camera that is already here is updated."),
      field("CSV file, or Frigate's config.yml", input, FILE_HINT),
      variables,
      preview,
      h("label.row", paused, "Add new cameras paused, to start them one at a time"),
    ],
    confirm: "Import",
    onClose: () => clearTimeout(typing),
    async submit() {
      const { cameras } = await upload(false);
      toast(summary(cameras));
      await refresh();
    },
  });
}

function summary(cameras) {
  const parts = Object.keys(OUTCOMES)
    .map((name) => [cameras.filter(({ outcome }) => outcome === name).length, name])
    .filter(([n]) => n);
  return `${count(cameras.length, "camera")}: ${parts.map((pair) => pair.join(" ")).join(", ")}.`;
}
