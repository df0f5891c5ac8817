import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { refresh } from "../site.js";
import { newest } from "../timing.js";
import { check } from "./choices.js";
import { attempt, dialog } from "./dialogs.js";
import { icon } from "./icons.js";
import { field } from "./layout.js";
import { WEBCAM, shareWebcam } from "./webcam.js";

export const addCameraButton = () =>
  h("button.primary", { onclick: attempt(() => cameraForm()) }, icon("add"), "Add camera");

/** The dialog that adds a camera, or edits `existing`. */
export async function cameraForm(existing) {
  const { pipelines, suggested_pipeline, ...defaults } = await get("/api/defaults");
  const start = existing ?? { ...defaults, pipeline: suggested_pipeline };
  const input = (name, attributes) =>
    h("input", { name, value: start[name], autocomplete: "off", ...attributes });
  const preset = (text, source) =>
    h("button", { type: "button", onclick: () => usePreset(source) }, text);
  const about = h("p.hint");
  const tested = h("div", { role: "status", hidden: true });
  const advice = h("div", { role: "status", hidden: true });
  const testButton = h(
    "button",
    { type: "button", onclick: test, style: "margin-right: auto" },
    "Test source",
  );

  const form = dialog({
    title: existing ? `Edit ${existing.name}` : "Add a camera",
    confirm: existing ? "Save" : "Add",
    tools: testButton,
    submit: save,
    content: [
      field(
        "Name",
        input("name", { required: true, disabled: Boolean(existing), placeholder: "Front gate" }),
      ),
      field(
        "Source",
        input("source", {
          required: true,
          spellcheck: "false",
          autocapitalize: "off",
          placeholder: "rtsp://camera.local/stream",
        }),
      ),
      !existing &&
        h(
          ".row.wrap",
          h("span.hint", "or use"),
          preset("A sample camera", "sample"),
          preset("This browser’s webcam", WEBCAM),
        ),
      h(
        ".fields",
        field(
          "Camera user",
          input("username", { placeholder: existing ? "unchanged" : "optional" }),
        ),
        field(
          "Camera password",
          input("password", {
            type: "password",
            autocomplete: "new-password",
            placeholder: existing ? "unchanged" : "optional",
          }),
        ),
      ),
      h(
        ".fields",
        field(
          "Pipeline",
          h(
            "select",
            { name: "pipeline" },
            pipelines.map(({ name }) => h("option", { selected: name === start.pipeline }, name)),
          ),
        ),
        field(
          "Frames a second",
          input("fps", { type: "number", min: 0, step: "any", required: true }),
        ),
        field(
          "Deadline (SLO), ms",
          input("slo_ms", { type: "number", min: 0, step: "any", required: true }),
        ),
      ),
      about,
      h(
        "details",
        { open: start.approve_first || start.slow_to_learn },
        h("summary", "Learning"),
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
      tested,
      advice,
    ],
  });
  const fields = form.elements;

  const source = () => ({
    source: fields.source.value.trim(),
    username: fields.username.value || null,
    password: fields.password.value || null,
  });
  const settings = () => ({
    ...source(),
    pipeline: fields.pipeline.value,
    fps: Number(fields.fps.value),
    slo_ms: Number(fields.slo_ms.value),
    approve_first: fields.approve_first.checked,
    slow_to_learn: fields.slow_to_learn.checked,
  });

  function say(node, tone, ...content) {
    node.hidden = false;
    render(node, h(".notice.probe", { class: tone }, content));
  }

  async function test() {
    if (!fields.source.reportValidity()) return;
    testButton.disabled = true;
    say(tested, "quiet", "Connecting…");
    const found = await call("POST", "/api/probe", {
      ...source(),
      replacing: existing?.name,
    }).catch((error) => ({ error: error.message }));
    testButton.disabled = false;
    if (found.error) return say(tested, "bad", found.error);
    const rate = found.fps ? `${found.fps.toFixed(1)} frames a second, measured` : "rate unknown";
    const facts = h("p.hint", `${found.codec} · ${found.width} × ${found.height} · ${rate}`);
    say(
      tested,
      "good",
      h("img", { src: found.snapshot, alt: "Snapshot" }),
      h("div", h("b", "Connected"), facts),
    );
    advise();
  }

  const advise = newest(
    async () => {
      if (!fields.source.value.trim() || !fields.fps.value || !fields.slo_ms.value) return null;
      // The first camera of a pipeline waits here while its models are loaded and timed.
      if (advice.hidden) say(advice, "quiet", "Checking whether it fits on this machine…");
      const asked = {
        ...settings(),
        name: fields.name.value.trim() || "New camera",
        replacing: existing?.name,
      };
      return call("POST", "/api/advice", asked).catch((error) => ({
        fits: false,
        message: error.message,
      }));
    },
    (answer) =>
      answer ? say(advice, answer.fits ? "good" : "warn", answer.message) : (advice.hidden = true),
  );

  function changed() {
    about.textContent = pipelines.find(({ name }) => name === fields.pipeline.value).description;
    // A press on Add leaves a field, and advice must not move the button from under it.
    if (form.matches(":active"))
      addEventListener("pointerup", () => setTimeout(advise), { once: true });
    else advise();
  }

  function usePreset(value) {
    fields.source.value = value;
    fields.name.value ||= value === WEBCAM ? "Webcam" : "Sample road";
    changed();
  }

  async function save() {
    const saved = existing
      ? await call("PATCH", url`/api/cameras/${existing.name}`, settings())
      : await call("POST", "/api/cameras", { ...settings(), name: fields.name.value.trim() });
    if (!existing && saved.source === WEBCAM) attempt(() => shareWebcam(saved))();
    await refresh();
  }

  form.onchange = changed;
  changed();
}
