import { call, get, url } from "../api.js";
import { h } from "../dom.js";
import { refresh } from "../site.js";
import { DRAWING_HELP, boxEditor } from "./box-editor.js";
import { dialog } from "./dialogs.js";

/** The dialog in which a camera's fixed regions, such as parking bays, are drawn and named. */
export function regionsDialog(camera) {
  const [width, height] = camera.size;
  const regions = structuredClone(camera.regions);
  const image = h("img", {
    src: url`/api/cameras/${camera.name}/snapshot?size=1280&boxes=false`,
    alt: "",
  });
  const editor = boxEditor({ image, width, height, shape: camera.shown_size, onDraw: add });
  const names = h(".region-names");
  // Where the pipeline file has no stage for regions, a new one gets the states that were taught.
  const stages = camera.stages.filter(({ upstream }) => upstream === "regions");
  const isTaught = ({ name }) => regions.some((region) => region.lesson === name);
  const lesson = stages.every(isTaught) ? stages[0]?.name : null;

  function add(box) {
    let number = regions.length + 1;
    while (regions.some(({ name }) => name === `${number}`)) number++;
    regions.push({ name: `${number}`, box, frame_size: camera.size, lesson });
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
      region.name = event.target.value;
      editor.show(drawable().map(outline));
    };
    const onclick = () => {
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

  async function save() {
    const path = url`/api/cameras/${camera.name}`;
    const known = new Set(camera.regions.map(({ name }) => name));
    // Those that were added elsewhere while this was open.
    const newer = (await get(path)).regions.filter(({ name }) => !known.has(name));
    await call("PATCH", path, { regions: [...regions, ...newer] });
    await refresh();
  }

  draw();
  dialog({
    title: `Regions of ${camera.name}`,
    wide: true,
    content: [h("p.hint", DRAWING_HELP), editor.node, names],
    tools: h(
      "button",
      { type: "button", onclick: editor.startDraft, style: "margin-right: auto" },
      "New region",
    ),
    confirm: "Save",
    submit: save,
  });
}
