import { url } from "../api.js";
import { h } from "../dom.js";
import { DRAWING_HELP, boxEditor } from "./box-editor.js";
import { dialog, reveal } from "./dialogs.js";
import { drawnEdit, withNewest } from "./drawn-edit.js";

/** The dialog in which a camera's fixed regions, such as parking bays, are drawn and named. */
export async function regionsDialog(shown) {
  const camera = await withNewest(shown, "regions");
  // A double click asks twice.
  if (document.querySelector("dialog[open]")) return;
  const [width, height] = camera.size;
  const asIs = (list) => list;
  const edit = drawnEdit({ camera, field: "regions", toItems: asIs, toField: asIs, onMerge: draw });
  const regions = edit.items;
  const image = h("img", {
    src: url`/api/cameras/${camera.name}/snapshot?size=1280&boxes=false`,
    alt: "",
  });
  const shape = camera.shown_size;
  const editor = boxEditor({ image, width, height, shape, onDraw: add, scrolls: true });
  const names = h(".region-names");
  // Where the pipeline file has no stage for regions, a new one gets the states that were taught.
  const stages = camera.stages.filter(({ upstream }) => upstream === "regions");
  const isTaught = ({ name }) => regions.some((region) => region.lesson === name);
  const lesson = stages.every(isTaught) ? stages[0]?.name : null;

  function add(box) {
    let number = regions.length + 1;
    while (regions.some(({ name }) => name === `${number}`)) number++;
    regions.push({ name: `${number}`, box, image: null, frame_size: camera.size, lesson });
    draw();
  }

  function outline({ name, box, frame_size }) {
    const drawnOn = frame_size ?? camera.size;
    return {
      text: name,
      kind: "drawn",
      box: box.map((value, index) => (value * camera.size[index % 2]) / drawnOn[index % 2]),
    };
  }

  function nameField(region) {
    const oninput = (event) => {
      region.name = event.target.value.trim();
      editor.show(drawable().map(outline));
    };
    // The next region's button comes to lie under the second half of a double press.
    const onclick = ({ detail }) => {
      if (detail > 1) return;
      regions.splice(regions.indexOf(region), 1);
      draw();
    };
    return h(
      ".row",
      h("input", { value: region.name, required: true, oninput, "aria-label": "Region name" }),
      h(
        "button.plain",
        { type: "button", onclick, "aria-label": `Delete region ${region.name}` },
        "×",
      ),
    );
  }

  // A region tied to one file of an image folder does not belong on this picture.
  const drawable = () => regions.filter((region) => !region.image);

  function draw() {
    editor.show(drawable().map(outline));
    names.replaceChildren(...drawable().map(nameField));
  }

  // A finger scrolls the dialog unless this has been pressed, and has no keys to place a box with.
  function startRegion({ pointerType }) {
    if (!editor.isArmed()) editor.arm();
    if (pointerType !== "touch") editor.startDraft();
    reveal(editor.node);
  }

  const isPlacing = () => Boolean(editor.node.querySelector(".draft"));

  draw();
  dialog({
    title: `Regions of ${camera.name}`,
    wide: true,
    content: [
      h("p.hint.keys-only", DRAWING_HELP),
      h("p.hint.touch-only", "Press New region, and then drag on the picture."),
      editor.node,
      names,
    ],
    tools: h(
      "button",
      { type: "button", onclick: startRegion, style: "margin-right: auto" },
      "New region",
    ),
    confirm: "Save",
    unsaved: () => edit.isChanged() || isPlacing(),
    async submit() {
      if (isPlacing()) {
        editor.node.focus();
        throw new Error("The new region is not placed yet. Press Enter, or Escape to drop it.");
      }
      await edit.save();
    },
  });
}
