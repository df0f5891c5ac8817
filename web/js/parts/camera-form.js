import { call, get } from "../api.js";
import { h, render } from "../dom.js";
import { refresh } from "../site.js";
import { newest } from "../timing.js";
import { cameraConnection } from "./camera-connection.js";
import { addCamera, cameraEditor } from "./camera-saving.js";
import { check } from "./choices.js";
import { attempt, dialog, isEdited, reveal } from "./dialogs.js";
import { icon } from "./icons.js";
import { field } from "./layout.js";
import { WEBCAM, shareWebcam } from "./webcam.js";

export const addCameraButton = () =>
  h("button.primary", { onclick: attempt(() => cameraForm()) }, icon("add"), "Add camera");

/** The dialog that adds a camera, or edits `existing`. */
export async function cameraForm(existing) {
  const { pipelines, suggested_pipeline, ...defaults } = await get("/api/defaults");
  const start = existing ?? { ...defaults, pipeline: suggested_pipeline };
  const editor = existing && cameraEditor(existing);
  const connection = cameraConnection(existing, { suggestName, onChange: changed });
  const name = h("input", {
    name: "name",
    autocomplete: "off",
    placeholder: "The camera’s own, or one of yours",
  });
  const pipeline = h(
    "select",
    { name: "pipeline" },
    pipelines.map((each) => h("option", { selected: each.name === start.pipeline }, each.name)),
  );
  const about = h("p.hint");
  const advice = h("div", { role: "status", hidden: true });
  const more = moreSettings(start);
  let suggested = "";

  const form = dialog({
    title: existing ? `Edit ${existing.name}` : "Add a camera",
    confirm: existing ? "Save" : "Add",
    tools: connection.button,
    submit: save,
    unsaved: isEdited,
    content: [
      connection.nodes,
      h(
        ".stack.tight",
        h(".fields", !existing && field("Name", name), field("Pipeline", pipeline)),
        about,
      ),
      connection.clipNodes,
      more,
      advice,
    ],
  });
  const fields = form.elements;
  const refusal = form.querySelector("[role=alert]");

  const settings = () => ({
    ...connection.request(),
    pipeline: pipeline.value,
    fps: Number(fields.fps.value),
    slo_ms: Number(fields.slo_ms.value),
    approve_first: fields.approve_first.checked,
    slow_to_learn: fields.slow_to_learn.checked,
  });

  function suggestName(text) {
    if (!name.value || name.value === suggested) name.value = suggested = text;
  }

  function say(tone, text) {
    advice.hidden = false;
    render(advice, h("p.notice", { class: tone }, text));
    // It stands above a refusal, and would push that out of view.
    if (!refusal.hidden) reveal(refusal);
  }

  const advise = newest(
    async () => {
      const wanted = settings();
      const isReady = wanted.source && !connection.isUnlisted() && fields.password.validity.valid;
      if (!isReady || !fields.fps.value || !fields.slo_ms.value) return null;
      // The first camera of a pipeline waits here while its models are loaded and timed.
      if (advice.hidden) say("quiet", "Checking whether it fits on this machine…");
      const asked = {
        ...(editor?.changes(wanted) ?? wanted),
        source: wanted.source,
        name: existing?.name ?? (name.value.trim() || "New camera"),
        replacing: existing?.name,
      };
      return call("POST", "/api/advice", asked).catch((error) => ({
        fits: false,
        message: error.message,
      }));
    },
    (answer) =>
      answer ? say(answer.fits ? "good" : "warn", answer.message) : (advice.hidden = true),
  );

  function changed() {
    about.textContent = pipelines.find((each) => each.name === pipeline.value).description;
    // A press on Add leaves a field, and advice must not move the button from under it.
    if (form.matches(":active"))
      addEventListener("pointerup", () => setTimeout(advise), { once: true });
    else advise();
  }

  async function save(_, cancelled) {
    await connection.settle();
    if (existing) await editor.save(settings(), cancelled);
    else {
      const added = await addCamera({ ...settings(), name: chosenName() }, cancelled);
      if (added?.source === WEBCAM) attempt(() => shareWebcam(added))();
    }
    await refresh();
  }

  // Not a required field, since a camera that is asked for its streams suggests one.
  function chosenName() {
    if (name.value.trim()) return name.value.trim();
    name.focus();
    throw new Error("Give the camera a name.");
  }

  form.onchange = changed;
  form.oninput = () => (refusal.hidden = true);
  // The browser cannot point at a wrong value that is folded away.
  more.addEventListener("invalid", () => (more.open = true), { capture: true });
  changed();
}

function moreSettings(start) {
  const number = (name) =>
    h("input", { name, value: start[name], type: "number", min: 0, step: "any", required: true });
  return h(
    "details",
    { open: start.approve_first || start.slow_to_learn },
    h("summary", "More settings"),
    h(
      ".stack",
      h(
        ".fields",
        field("Frames a second", number("fps"), "How many are analysed"),
        field("Deadline (SLO), ms", number("slo_ms"), "The time allowed for each"),
      ),
      h(
        ".stack.tight",
        check("approve_first", "A better model waits for my approval", start.approve_first),
        check(
          "slow_to_learn",
          "While drift blinds it, analyse fewer frames to learn faster",
          start.slow_to_learn,
        ),
      ),
    ),
  );
}
