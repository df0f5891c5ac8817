// A picture on which shapes are drawn, moved and reshaped, by pointer or by keyboard.
import { h, render } from "../dom.js";
import { ARROWS } from "./box-editor.js";
import { drawing, middle, placed } from "./shapes.js";

const NEAR_PX = 10;
const STEP = 0.005;
const LONG_STEP = 0.05;

const isLine = ({ kind }) => kind === "line";
const fewest = (shape) => (isLine(shape) ? 2 : 3);
const within = (value, low = 0, high = 1) => Math.min(Math.max(value, low), high);
/** To a part of a pixel. A point that is not touched stays exactly as it was stored. */
const rounded = (point) => point.map((value) => Number(value.toFixed(4)));

/** The line from one point to the other, or the rectangle between them. */
const spanning = (shape, [x1, y1], [x2, y2]) =>
  isLine(shape)
    ? [
        [x1, y1],
        [x2, y2],
      ]
    : [
        [x1, y1],
        [x2, y1],
        [x2, y2],
        [x1, y2],
      ];

/** Moved as one, and stopped by the picture's edges. */
function shifted(points, by) {
  const allowed = by.map((distance, axis) => {
    const values = points.map((point) => point[axis]);
    return within(distance, -Math.min(...values), 1 - Math.max(...values));
  });
  return points.map((point) => rounded(point.map((value, axis) => within(value + allowed[axis]))));
}

/** Edits `shapes` in place. `onChange` is called whenever they or the selection change. */
export function shapeEditor({ image, size, shapes, onChange }) {
  const [width, height] = size;
  const shown = h(".contents");
  const handles = h(".contents");
  const node = h(
    ".shape-editor",
    {
      style: `aspect-ratio: ${width} / ${height}; width: min(100%, ${(58 * width) / height}vh)`,
      tabindex: 0,
      role: "application",
      "aria-label": "The picture",
    },
    image,
    shown,
    handles,
  );
  let selected, corner, draft, hover, drag, tap;

  function draw() {
    const sketch = draft && { ...draft, points: [...draft.points, ...(hover ? [hover] : [])] };
    const all = sketch?.points.length > 1 ? [...shapes, sketch] : shapes;
    node.classList.toggle("drafting", Boolean(draft));
    render(shown, drawing(all, size, sketch ?? selected));
    render(handles, draft ? draft.points.map(dot) : selected && grips(selected));
  }

  function changed() {
    draw();
    onChange();
  }

  const dot = (point) => h("i.grip", { style: placed(point) });

  function grips(shape) {
    const { points } = shape;
    const grip = (point, index, name, kind) =>
      h("button.grip", {
        type: "button",
        class: kind,
        style: placed(point),
        "data-key": `${kind === "between" ? "after" : "at"} ${index}`,
        "aria-label": `${name} ${index + 1}`,
      });
    return points.map((point, index) => [
      grip(point, index, isLine(shape) ? "End" : "Corner", index === corner && "chosen"),
      !isLine(shape) && grip(halfway(index), index, "Add a corner after corner", "between"),
    ]);
  }

  const halfway = (index) =>
    middle([selected.points[index], selected.points[(index + 1) % selected.points.length]]);

  function gripOf(target) {
    const [where, index] = target.closest("button.grip")?.dataset.key.split(" ") ?? [];
    return { isNew: where === "after", index: index && Number(index) };
  }

  function choose(index) {
    corner = index;
    changed();
    (handles.querySelector(".chosen") ?? node).focus({ preventScroll: true });
  }

  function addCorner(after) {
    selected.points.splice(after + 1, 0, rounded(halfway(after)));
    choose(after + 1);
  }

  const canRemoveCorner = () => corner != null && selected.points.length > fewest(selected);

  function removeCorner() {
    if (!canRemoveCorner()) return;
    selected.points.splice(corner, 1);
    choose(null);
  }

  const canFinish = () => Boolean(draft) && draft.points.length >= fewest(draft);

  /** An outline that is being drawn is kept, once it has enough corners to be one. */
  function select(shape) {
    if (canFinish()) shapes.push(draft);
    selected = shape;
    corner = draft = hover = drag = null;
    changed();
  }

  function remove() {
    shapes.splice(shapes.indexOf(selected), 1);
    select(null);
    node.focus();
  }

  function finish() {
    if (!draft.points.length)
      draft.points = spanning(
        draft,
        [isLine(draft) ? 0.5 : 0.35, 0.3],
        [isLine(draft) ? 0.5 : 0.65, 0.7],
      );
    if (!canFinish()) return;
    select(draft);
    node.focus({ preventScroll: true });
  }

  /** Near an edge is on it: a mask must not leave a sliver that the user cannot see. */
  function pointAt({ clientX, clientY }) {
    const { left, top, width, height } = node.getBoundingClientRect();
    const part = (offset, length) =>
      offset < NEAR_PX / 2 ? 0 : offset > length - NEAR_PX / 2 ? 1 : offset / length;
    return rounded([part(clientX - left, width), part(clientY - top, height)]);
  }

  const isNear = (a, b) =>
    Math.hypot((a[0] - b[0]) * node.clientWidth, (a[1] - b[1]) * node.clientHeight) < NEAR_PX;

  function place(point) {
    const { points } = draft;
    if (points.length && (isNear(point, points[0]) || isNear(point, points.at(-1))))
      return finish();
    points.push(point);
    if (isLine(draft) && points.length === 2) finish();
    else changed();
  }

  function move(from, by) {
    if (corner == null) selected.points = shifted(from, by);
    else [selected.points[corner]] = shifted([from[corner]], by);
    draw();
  }

  node.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    const { isNew, index } = gripOf(event.target);
    const shape = shapes[event.target.closest("[data-shape]")?.dataset.shape];
    // A finger may be about to scroll, so it moves only a shape that a tap has chosen.
    const isHeld = draft || index != null || (shape && shape === selected);
    tap = event.pointerType === "touch" && !isHeld ? { shape } : null;
    if (tap) return;
    if (isNew) addCorner(index);
    else if (index != null) choose(index);
    else if (!draft) select(shape);
    const from = (draft ?? selected)?.points;
    if (!from) return;
    drag = { start: pointAt(event), from: [...from], moved: false };
    node.setPointerCapture(event.pointerId);
  };
  // The press has already chosen what has the focus, and the browser would choose again.
  node.onmousedown = (event) => event.target.closest(".grip") && event.preventDefault();

  node.onpointermove = (event) => {
    if (!event.isPrimary) return;
    const point = pointAt(event);
    if (drag) drag.moved ||= !isNear(point, drag.start);
    if (draft) {
      const isSpanning = drag?.moved && !drag.from.length;
      if (isSpanning) draft.points = spanning(draft, drag.start, point);
      hover = isSpanning ? null : point;
      draw();
    } else if (drag?.moved) {
      const origin = corner == null ? drag.start : drag.from[corner];
      move(drag.from, [point[0] - origin[0], point[1] - origin[1]]);
    }
  };

  node.onpointerup = (event) => {
    if (tap && event.isPrimary) select(tap.shape);
    tap = null;
    if (!drag || !event.isPrimary) return;
    const wasSpanning = drag.moved && !drag.from.length;
    drag = null;
    if (!draft) changed();
    else if (wasSpanning) finish();
    else place(pointAt(event));
  };

  // Browsers do not all heed `touch-action` on a part of a drawing.
  const holdStill = (event) => drag && event.touches.length === 1 && event.preventDefault();
  node.addEventListener("touchmove", holdStill, { passive: false });

  // A second finger zooms the page, and what the first one did is taken back.
  node.onpointercancel = () => {
    if (drag) (draft ?? selected).points = drag.from;
    drag = hover = tap = null;
    draw();
  };

  // Tab chooses a corner, and leaving the corners chooses the whole shape.
  node.addEventListener("focusin", ({ target }) => {
    const { isNew, index } = gripOf(target);
    const focused = isNew ? null : (index ?? null);
    if (drag || focused === corner) return;
    corner = focused;
    changed();
  });

  node.onkeydown = (event) => {
    const { key, shiftKey, target } = event;
    const { isNew, index } = gripOf(target);
    const isDelete = key === "Delete" || key === "Backspace";
    if (draft && key === "Enter") finish();
    else if (key === "Escape" && (draft || selected)) {
      select(null);
      node.focus({ preventScroll: true });
    } else if (draft && isDelete) draft.points.pop() && changed();
    else if (!selected) return;
    else if (isNew) {
      if (key !== "Enter" && key !== " ") return;
      addCorner(index);
    } else if (isDelete) (corner == null ? remove : removeCorner)();
    else if (key in ARROWS) {
      move(
        selected.points,
        ARROWS[key].map((sign) => sign * (shiftKey ? LONG_STEP : STEP)),
      );
      onChange();
    } else return;
    event.preventDefault();
  };

  return {
    node,
    draw,
    select,
    remove,
    finish,
    removeCorner,
    canRemoveCorner,
    selected: () => selected,
    draft: () => draft,
    canFinish,
    start(shape) {
      select(null);
      draft = { ...shape, points: [] };
      changed();
      node.focus();
    },
  };
}
