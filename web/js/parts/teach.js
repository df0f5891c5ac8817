// Teach from this picture: a frame is held still, and each box that is named becomes an example.
import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { cameraNamed, refresh } from "../site.js";
import { boxEditor } from "./box-editor.js";
import { dialog, reveal } from "./dialogs.js";
import { NOT_AN_OBJECT } from "./label-choices.js";
import { lessonNeeds } from "./lesson-progress.js";
import { teachFields } from "./teach-fields.js";

/** A press that moves less on the screen is a click. */
const CLICK_PX = 4;
const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
/** As the server pairs a box with a reported object. */
const SAME_OBJECT_IOU = 0.3;

function iou(a, b) {
  const side = (n) => Math.max(Math.min(a[n + 2], b[n + 2]) - Math.max(a[n], b[n]), 0);
  const shared = side(0) * side(1);
  return shared / (area(a) + area(b) - shared);
}

/** On the camera's newest frame, or on the snapshot of the `event` with that id. */
export async function teachDialog(name, event) {
  const path = url`/api/cameras/${name}`;
  let [picture, lessons] = await Promise.all([
    call("POST", `${path}/pictures`, { event }),
    get("/api/lessons"),
  ]);
  // A double click asks twice.
  if (document.querySelector(".teaching")) return;
  let editor, box, last, lesson, pressed;
  let offered = [];
  let named = [];
  let isBusy = false;
  const camera = () => cameraNamed(name);
  const frame = h("div");
  const progress = h(".stack.tight", { role: "status" });
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const button = (text, onclick) => h("button", { type: "button", onclick }, text);
  const reject = button("Not an object", () => guarded(() => teach(NOT_AN_OBJECT)));
  // A finger scrolls the dialog unless this was pressed.
  const armButton = button("Draw a box", () => {
    editor.arm();
    draw();
  });
  const fields = teachFields({
    camera,
    lessons: () => lessons,
    onName: (known) => guarded(() => teach(known)),
    onRegion: draw,
  });

  async function guarded(action) {
    if (isBusy) return;
    isBusy = problem.hidden = true;
    form.setAttribute("aria-busy", "true");
    try {
      await action();
    } catch (error) {
      problem.textContent = error.message;
      reveal(problem);
    }
    isBusy = false;
    form.removeAttribute("aria-busy");
  }

  function show() {
    const { image, width, height } = picture;
    box = null;
    named = [];
    editor = boxEditor({
      image: h("img", { src: image, alt: "The picture to teach from" }),
      width,
      height,
      shape: camera().shown_size ?? [width, height],
      onDraw: select,
      scrolls: true,
    });
    frame.replaceChildren(editor.node);
    editor.node.addEventListener("pointerdown", (press) => (pressed = press));
    editor.node.addEventListener("pointerup", pick);
    const [only] = picture.objects;
    if (event && only?.region) fields.choose({ kind: "state", region: only.region });
    else if (event && only) box = only.box;
    fields.follow(seenAs());
    draw();
  }

  /** Offered boxes let the pointer through, so that a better box can be drawn from inside one. */
  function pick({ clientX, clientY }) {
    if (!pressed || Math.hypot(clientX - pressed.clientX, clientY - pressed.clientY) >= CLICK_PX)
      return;
    if (pressed.target.closest(".asked")) return;
    const view = editor.node.getBoundingClientRect();
    const x = ((clientX - view.left) / view.width) * picture.width;
    const y = ((clientY - view.top) / view.height) * picture.height;
    const under = offered.filter(
      ({ box: [x1, y1, x2, y2] }) => x1 <= x && x <= x2 && y1 <= y && y <= y2,
    );
    under.sort((a, b) => area(a.box) - area(b.box))[0]?.onclick();
  }

  function seenAs() {
    const fit = (found) => (box && !found.region ? iou(found.box, box) : 0);
    const [best] = picture.objects.toSorted((a, b) => fit(b) - fit(a));
    return best && fit(best) >= SAME_OBJECT_IOU ? best.label : null;
  }

  function select(drawn) {
    box = drawn;
    if (fields.region()) fields.choose({ region: "" });
    fields.follow(seenAs());
    draw();
  }

  function regionBox({ box, frame_size }) {
    const drawnOn = frame_size ?? camera().size ?? [picture.width, picture.height];
    const size = [picture.width, picture.height];
    return box.map((side, index) => {
      const scaled = (side * size[index % 2]) / drawnOn[index % 2];
      return Math.min(Math.max(scaled, 0), size[index % 2]);
    });
  }

  const mendable = { name: "The box", selected: true, onSelect: () => {}, onMend: select };
  const target = () => (fields.region() ? regionBox(fields.region()) : box);

  function draw() {
    const isOfRegions = fields.chosen.kind === "state";
    const isTaken = (other) => named.some((each) => each.box === other) || other === box;
    const regions = camera().regions.filter((each) => !each.image && each !== fields.region());
    offered = isOfRegions
      ? regions.map((region) => ({
          box: regionBox(region),
          text: region.name,
          onclick: () => fields.choose({ region: region.name }),
        }))
      : picture.objects
          .filter((found) => !found.region && !isTaken(found.box))
          .map(({ box, label, classes }) => ({
            box,
            text: Object.values(classes).join(" ") || label,
            onclick: () => select(box),
          }));
    editor.show([
      ...offered.map((each) => ({ ...each, kind: "seen" })),
      ...(target() ? [{ box: target(), kind: "asked", ...(!fields.region() && mendable) }] : []),
      ...named.map((each) => ({ ...each, kind: "drawn" })),
    ]);
    reject.hidden = isOfRegions;
    armButton.classList.toggle("primary", editor.isArmed());
    render(
      progress,
      last &&
        h(".row", h("span.grow", "Saved as ", h("b", last.name), "."), button("Undo", undoLast)),
      lesson && [
        h("p.hint", lesson.classes.map(({ name, examples }) => `${name}: ${examples}`).join(" · ")),
        lessonNeeds(lesson),
      ],
    );
  }

  async function teach(known) {
    if (!target()) throw new Error("Draw a box on the picture first, or click one.");
    const example = { ...fields.example(known), box: target() };
    if (example.region && named.some(({ region }) => region === example.region))
      throw new Error("This picture has that region’s state already. Take a new picture.");
    const saved = await call("POST", `${path}/examples`, { ...example, picture: picture.id });
    lesson = saved.lesson;
    last = { ...example, samples: saved.samples, before: lessons };
    named.push({ box: example.box, text: example.name, region: example.region });
    box = null;
    [lessons] = await Promise.all([get("/api/lessons"), refresh()]);
    fields.taught(example, lesson);
    fields.follow(null);
    draw();
    reveal(progress);
  }

  /** A name that came with the undone example, such as a misspelt one, goes with it. */
  async function removeAdded({ name: said, before }) {
    const find = (all, name) => all.find((each) => each.name === name);
    const now = find(await get("/api/lessons"), lesson?.name);
    const added = now && find(now.classes, said);
    if (!added?.editable || added.examples) return;
    const route = url`/api/lessons/${now.name}`;
    const earlier = find(before, now.name);
    if (!earlier && now.classes.every(({ examples }) => !examples)) await call("DELETE", route);
    else if (earlier && !find(earlier.classes, said))
      await call("DELETE", route + url`/classes/${said}`);
  }

  const undoLast = () =>
    guarded(async () => {
      const stored = await Promise.all(last.samples.map((id) => get(`/api/samples/${id}`)));
      const samples = stored.map(({ id, answered_at }) => ({ id, answered_at }));
      await call("POST", "/api/labels/delete", { samples });
      const undone = last;
      named = named.filter((each) => each.box !== undone.box);
      last = null;
      await removeAdded(undone);
      [lessons] = await Promise.all([get("/api/lessons"), refresh()]);
      fields.forgetRemoved();
      lesson = lessons.find(({ name }) => name === lesson?.name);
      draw();
    });

  const retake = () =>
    guarded(async () => {
      picture = await call("POST", `${path}/pictures`, {});
      event = undefined;
      show();
    });

  const form = dialog({
    title: `Teach ${name}`,
    wide: true,
    // A box that the camera offered is only a click away.
    unsaved: () => box && !picture.objects.some((found) => found.box === box),
    content: h(
      ".teaching",
      h(
        ".stack.tight",
        frame,
        h(
          ".row.wrap",
          h("span.hint.grow", "Draw a box round it, or choose one. Then say what it is."),
          h("span.touch-only", armButton),
          h(
            "span.keys-only",
            button("Draw by keyboard", () => editor.startDraft()),
          ),
          button("New picture", retake),
        ),
      ),
      h(".stack", fields.node, h("button.primary", "Teach"), reject, problem, progress),
    ),
  });
  form.onsubmit = (submitted) => {
    submitted.preventDefault();
    guarded(teach);
  };
  show();
}
