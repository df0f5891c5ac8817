// One sample on screen: its crop, its frame, and the keys that answer it.
import { call, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, percent } from "../format.js";
import { cameraNamed, isAdmin } from "../site.js";
import { DRAWING_HELP, boxEditor } from "./box-editor.js";
import { dialog } from "./dialogs.js";
import { field, pill } from "./layout.js";

const NOT_AN_OBJECT = "not an object";
const CHECKED = "checked";
const CLASS_KEYS = "1234567890";
const REASONS = {
  drifted: ["warn", "Drifted", "It looks unlike what the model was trained on."],
  uncertain: ["violet", "Uncertain", "The least certain or least familiar object in view."],
  audit: ["info", "Random audit", "Drawn at random: your answer measures accuracy."],
};

/** Returns the view's node, and its commands: `{key, run}`. */
export function question(sample, queue) {
  const isCrop = sample.kind === "crop";
  const canDraw = isAdmin() && sample.drawable.length > 0;
  const missed = (sample.missed = sample.missed ?? []);
  const wrong = (sample.struck = sample.struck ?? new Set());
  const editor = boxEditor({
    image: sample.picture,
    width: sample.width,
    height: sample.height,
    shape: shapeOf(sample),
    onDraw: canDraw ? addMissed : null,
  });
  const crop = h("canvas.crop", {
    width: 400,
    height: 400,
    hidden: !isCrop,
    role: "img",
    "aria-label": "The crop",
  });
  const answers = h(".answers");
  const drawn = h(".row.wrap");
  const tools = h(".tools");
  const [tone, reason, why] = REASONS[sample.reason] ?? ["quiet", sample.reason, ""];
  const title = isCrop ? "What is this?" : "Are these boxes right?";
  const view = { commands: [], draw };
  view.node = h(
    "section.card",
    { "data-sample": sample.id },
    h(".card-head", h("div", h(".row", h("h2", title), pill(tone, reason)), h("p.hint", why))),
    h(".question", h(".stack", crop, answers), h(".stack", editor.node, drawn)),
    tools,
  );

  const answer = (label) => () => queue.next({ label, missed, wrong: [...wrong] });
  const toggle = (index) => () => {
    if (!wrong.delete(index)) wrong.add(index);
    draw();
  };

  function addMissed(box) {
    missed.push({ box, ...sample.drawable[0] });
    draw();
  }

  function command(selector, key, text, run, { disabled = !isAdmin(), note } = {}) {
    if (!disabled) view.commands.push({ key, run });
    const shortcut =
      key && h("kbd", { "aria-hidden": "true" }, key.length > 1 ? key : key.toUpperCase());
    return h(
      selector,
      { onclick: run, disabled, "aria-keyshortcuts": key },
      shortcut,
      h("span.clip", text),
      note && h("span.hint", { style: "margin-left: auto; flex: none" }, note),
    );
  }

  function cropAnswers() {
    const guess = sample.guess_score == null ? "guess" : `guess, ${percent(sample.guess_score)}`;
    return [
      sample.classes.map((name, index) =>
        name === sample.guess
          ? command("button.guessed", CLASS_KEYS[index], name, answer(name), { note: guess })
          : command("button", CLASS_KEYS[index], name, answer(name)),
      ),
      sample.drawable.length > 0 && command("button", "x", "Not an object", answer(NOT_AN_OBJECT)),
      sample.guess == null && h("p.hint", "The model has no guess yet."),
    ];
  }

  function frameAnswers() {
    sample.boxes.forEach(
      (_, index) => isAdmin() && view.commands.push({ key: CLASS_KEYS[index], run: toggle(index) }),
    );
    const changes = [
      missed.length && `${missed.length} missed`,
      wrong.size && `${wrong.size} wrong`,
    ].filter(Boolean);
    return [
      h(
        "p",
        "Draw a box round anything that was missed. To strike a box out, select it or press its number.",
      ),
      command(
        "button.primary",
        "Enter",
        changes.length ? `Done: ${changes.join(", ")}` : "All correct",
        answer(CHECKED),
      ),
    ];
  }

  function outlines() {
    const reported = sample.boxes.map(({ box, label }, index) =>
      isCrop
        ? { box, kind: "other" }
        : {
            box,
            kind: wrong.has(index) ? "wrong" : "",
            text: `${CLASS_KEYS[index] ?? ""} ${label}`,
            onclick: toggle(index),
          },
    );
    const added = missed.map(({ box, label, kind }) => ({
      box,
      kind: "drawn",
      text: kind ?? label,
    }));
    return [...reported, ...added, ...(isCrop ? [{ box: sample.box, kind: "asked" }] : [])];
  }

  function missedControls(box, index) {
    const onchange = (event) => {
      Object.assign(box, sample.drawable[event.target.selectedIndex]);
      event.target.blur();
      draw();
    };
    const option = ({ label, kind }) =>
      h(
        "option",
        { selected: label === box.label && kind === box.kind },
        kind ? `${label}: ${kind}` : label,
      );
    const onclick = () => missed.splice(index, 1) && draw();
    return h(
      ".row",
      { "data-key": box.box.join() },
      h("select", { onchange, "aria-label": "What was missed" }, sample.drawable.map(option)),
      h("button.plain", { onclick, "aria-label": "Delete this box" }, "×"),
    );
  }

  function newClass() {
    dialog({
      title: `New class for ${sample.stage}`,
      content: field(
        "Name",
        h("input", { name: "name", required: true, autocomplete: "off" }),
        "This sample becomes its first example.",
      ),
      confirm: "Add class",
      async submit({ name }) {
        const added = name.value.trim();
        await call("POST", url`/api/cameras/${sample.camera}/stages/${sample.stage}/classes`, {
          name: added,
        });
        for (const other of [...queue.waiting, ...queue.done.map((step) => step.sample)]) {
          if (
            other.camera === sample.camera &&
            other.stage === sample.stage &&
            !other.classes.includes(added)
          )
            other.classes.push(added);
        }
        answer(added)();
      },
    });
  }

  function draw() {
    view.commands = [];
    render(answers, isCrop ? cropAnswers() : frameAnswers());
    render(
      drawn,
      missed.length
        ? missed.map(missedControls)
        : canDraw &&
            h(
              "p.hint",
              { title: DRAWING_HELP },
              "Drag on the frame to box an object that was missed.",
            ),
    );
    render(
      tools,
      command("button.plain", "s", "Skip", () => queue.next(), { disabled: false }),
      command("button.plain", "u", "Undo", () => queue.undo(), { disabled: !queue.done.length }),
      isCrop && sample.extendable && command("button.plain", "n", "New class", newClass),
      canDraw &&
        command("button.plain.keys-only", "b", "Box by keyboard", () => {
          render(drawn, h("p.hint", DRAWING_HELP));
          editor.startDraft();
        }),
      h("span.hint.clip", `${sample.camera} · ${sample.stage} · ${clock(sample.asked_at)}`),
    );
    editor.show(outlines());
  }

  if (isCrop) sample.ready.then((ok) => ok && drawCrop(crop, sample));
  return view;
}

/** A camera's own frame is shown as its video is. An imported picture may have any shape. */
function shapeOf({ camera, width, height }) {
  const { size, shown_size } = cameraNamed(camera) ?? {};
  const isItsOwn = size && Math.abs((width * size[1]) / (height * size[0]) - 1) < 0.01;
  return isItsOwn ? shown_size : [width, height];
}

/** The box with a margin round it, because a tight crop of a small object is hard to judge. */
function drawCrop(canvas, sample) {
  const [across, down] = shapeOf(sample);
  const width = (sample.height * across) / down;
  const [x1, y1, x2, y2] = sample.box.map((side, index) =>
    index % 2 ? side : (side * width) / sample.width,
  );
  const side = 1.3 * Math.max(x2 - x1, y2 - y1, 24);
  const scale = canvas.width / side;
  const context = canvas.getContext("2d");
  context.imageSmoothingQuality = "high";
  context.setTransform(
    scale,
    0,
    0,
    scale,
    (scale * (side - x1 - x2)) / 2,
    (scale * (side - y1 - y2)) / 2,
  );
  context.drawImage(sample.picture, 0, 0, width, sample.height);
  context.strokeStyle = "#fde047";
  context.lineWidth = 2.5 / scale;
  context.strokeRect(x1, y1, x2 - x1, y2 - y1);
}
