// The dialog in which a camera's zones, counting lines and masks are drawn and named.
import { url } from "../api.js";
import { h, render } from "../dom.js";
import { choices, ticked } from "./choices.js";
import { dialog } from "./dialogs.js";
import { drawnEdit, withNewest } from "./drawn-edit.js";
import { icon } from "./icons.js";
import { field } from "./layout.js";
import { shapeEditor } from "./shape-editor.js";
import { SHAPE_KINDS, arrow, headings, toLayout, toShapes } from "./shapes.js";
import { detects, labelsOf } from "./vocabulary.js";

const PURPOSES = {
  zone: "Raises an event when an object enters. An object is where the bottom of its box is.",
  line: "Counts each way across. Draw it where feet or wheels pass.",
  ignore: "Objects and motion here are not reported.",
  privacy: "Blacked out before any model, viewer or file sees it.",
};
const STARTS = {
  zone: { labels: [], dwell_s: null },
  line: { labels: [], directions: ["in", "out"] },
};

export async function layoutDialog(shown) {
  const camera = await withNewest(shown, "layout");
  // A double click asks twice.
  if (document.querySelector("dialog[open]")) return;
  const edit = drawnEdit({
    camera,
    field: "layout",
    toItems: toShapes,
    toField: toLayout,
    onMerge: () => editor.select(null),
  });
  const shapes = edit.items;
  // With no detector there are no objects for a zone or a line to count.
  const kinds = detects(camera) ? Object.keys(SHAPE_KINDS) : ["privacy"];
  const image = h("img", {
    src: url`/api/cameras/${camera.name}/snapshot?size=1280&boxes=false&at=${Date.now()}`,
    alt: "",
  });
  const editor = shapeEditor({ image, size: camera.shown_size, shapes, onChange: draw });
  const tools = h(".shape-tools");
  const help = h(".row.shape-help", { role: "status" });
  const list = h("ul.shape-list", { "aria-label": "Shapes" });
  const keys = new Map();
  const keyOf = (shape) => keys.get(shape) ?? keys.set(shape, keys.size).get(shape);
  const button = (selector, text, onclick, attributes) =>
    h(selector, { type: "button", onclick, ...attributes }, text);

  const isDrawing = () => editor.draft()?.points.length > 0;
  let opened;

  function start(kind) {
    const wasOn = editor.draft()?.kind === kind;
    editor.select(null);
    if (wasOn) return;
    let number = 1;
    while (shapes.some(({ name }) => name === `${kind} ${number}`)) number++;
    editor.start({ kind, ...(kind in STARTS && { ...STARTS[kind], name: `${kind} ${number}` }) });
  }

  const tool = (kind) =>
    button("button", [icon(kind), SHAPE_KINDS[kind]], () => start(kind), {
      class: kind,
      "aria-pressed": `${editor.draft()?.kind === kind}`,
    });

  function advice() {
    const [draft, selected] = [editor.draft(), editor.selected()];
    const say = (text, keys) => h("p.hint.grow", text, " ", h("span.keys-only", keys));
    if (draft?.points.length && draft.kind !== "line")
      return [
        say("Press the first corner again to close it.", "Backspace takes one back."),
        button("button", "Finish", editor.finish, { disabled: !editor.canFinish() }),
      ];
    if (draft)
      return say(
        draft.kind === "line"
          ? "Drag from one end to the other."
          : "Press at each corner, or drag a rectangle.",
        "Enter puts one in the middle, and Escape stops.",
      );
    if (!selected)
      return say(
        shapes.length ? "Choose a shape to change it, or add one." : "Choose what to draw.",
      );
    return [
      say(
        selected.kind === "line"
          ? "Drag it or an end."
          : "Drag it or a corner. A small dot adds a corner.",
        "Tab picks a point, arrows move it (faster with Shift), and Delete removes it.",
      ),
      editor.canRemoveCorner() && button("button", "Remove corner", editor.removeCorner),
    ];
  }

  function item(shape) {
    const isOpen = shape === editor.selected();
    const title = [
      icon(shape.kind),
      h("span.clip", shape.name || SHAPE_KINDS[shape.kind]),
      h("span.hint.clip", shape.labels?.join(", ")),
    ];
    return h(
      "li",
      { "data-key": keyOf(shape), class: shape.kind },
      button("button", title, () => editor.select(isOpen ? null : shape), {
        "aria-expanded": `${isOpen}`,
      }),
      isOpen && h(".stack", h("p.hint", PURPOSES[shape.kind]), settings(shape), actions(shape)),
    );
  }

  function settings(shape) {
    if (!(shape.kind in STARTS)) return null;
    const change = (changes) => {
      Object.assign(shape, changes);
      editor.draw();
      draw();
    };
    const text = (value, changes) =>
      h("input", {
        value,
        required: true,
        autocomplete: "off",
        oninput: ({ target }) => change(changes(target.value.trim())),
      });
    const direction = (heading, index) =>
      field(
        h("span.row", `Direction ${index + 1}`, arrow(heading)),
        text(shape.directions[index], (name) => ({
          directions: shape.directions.with(index, name),
        })),
      );
    return [
      field(
        "Name",
        text(shape.name, (name) => ({ name })),
      ),
      shape.kind === "line" && h(".fields.pair", headings(shape, camera.shown_size).map(direction)),
      choices({
        title: "Objects",
        name: "labels",
        offered: labelsOf([camera]),
        chosen: shape.labels,
        onchange: () => change({ labels: ticked(list, "labels") }),
      }),
      shape.kind === "zone" &&
        field(
          "Dwell time, seconds",
          h("input", {
            type: "number",
            min: 1,
            step: "any",
            value: shape.dwell_s,
            placeholder: "none",
            oninput: ({ target }) =>
              change({ dwell_s: target.value ? Number(target.value) : null }),
          }),
          "An object that stays this long raises a further event.",
        ),
    ];
  }

  function actions(shape) {
    const flip = () => {
      shape.points.reverse();
      editor.select(shape);
    };
    return h(
      ".row.wrap",
      button("button.keys-only", "Move", () => editor.node.focus()),
      shape.kind === "line" && button("button", "Flip", flip),
      button("button.plain", "Delete", editor.remove),
    );
  }

  function draw() {
    render(tools, kinds.map(tool));
    render(help, advice());
    render(list, shapes.length ? shapes.map(item) : kinds.map(purpose));
    // Beside the picture the list scrolls by itself, and a new shape is its last.
    const row = list.querySelector("li:has([aria-expanded=true])");
    if (row && row !== opened) list.scrollTop = row.offsetTop;
    opened = row;
  }

  const form = dialog({
    title: `Zones and masks of ${camera.name}`,
    wide: true,
    content: h(".layout-editor", h(".stack", tools, editor.node, help), list),
    confirm: "Save",
    unsaved: () => edit.isChanged() || isDrawing(),
    async submit() {
      if (editor.canFinish()) editor.finish();
      if (isDrawing())
        throw new Error("The shape that you began is not finished. Add its other points.");
      const unnamed = shapes.find(
        ({ name, directions }) => name === "" || directions?.includes(""),
      );
      if (unnamed) {
        editor.select(unnamed);
        throw new Error("Every zone, line and direction needs a name.");
      }
      await edit.save();
    },
  });
  // Enter ends a name, and must not also end the work.
  form.onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input")) {
      event.preventDefault();
      list.querySelector("[aria-expanded=true]").focus();
    }
  };
  editor.select(null);
  tools.firstChild.focus();
}

const purpose = (kind) =>
  h(
    "li.purpose",
    { class: kind },
    h("b.row", icon(kind), SHAPE_KINDS[kind]),
    h("p.hint", PURPOSES[kind]),
  );
