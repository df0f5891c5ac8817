// A picture with boxes on it, which can be drawn and mended by pointer or by keyboard.
import { h, render } from "../dom.js";

const SMALLEST_PX = 4;
/** A press that moves less on the screen is a click. */
const CLICK_PX = 4;
/** A magnified box takes about a third of the view. */
const ZOOM_MARGIN = 3;
const MOST_ZOOM = 6;
/** The sides that each corner moves, as places in a box. */
const CORNERS = { nw: [0, 1], ne: [2, 1], sw: [0, 3], se: [2, 3] };
export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
export const DRAWING_HELP =
  "Drag on the picture, or move the box with the arrows, size it with Shift and the arrows, and press Enter.";

const ordered = ([x1, y1, x2, y2]) => [
  Math.min(x1, x2),
  Math.min(y1, y2),
  Math.max(x1, x2),
  Math.max(y1, y2),
];
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const isUsable = ([x1, y1, x2, y2]) => x2 - x1 >= SMALLEST_PX && y2 - y1 >= SMALLEST_PX;

/**
 * Boxes are x1, y1, x2, y2 in the pixels of a frame of `width` × `height`, shown in `shape`.
 * `show` takes `{box, kind, text, onclick}`, or for one that can be mended
 * `{box, kind, text, name, selected, onSelect, onMend}`. With `scrolls`, a finger scrolls the page
 * unless it is on the selected box or `arm` was called.
 */
export function boxEditor({ image, width, height, shape: [across, down], onDraw, scrolls }) {
  const shown = h("div");
  const drafting = h("div");
  const layer = h(".layer", image, shown, drafting);
  const style = `aspect-ratio: ${across} / ${down}; width: min(100%, ${(60 * across) / down}vh)`;
  const node = h(".boxes", { style, class: onDraw && "drawable", tabindex: -1 }, layer);
  const limits = [width, height, width, height];
  const inside = (box) => box.map((side, at) => clamp(Math.round(side), 0, limits[at]));
  let boxes = [];
  let draft = null;
  let drag = null;
  let zoom = 1;
  node.classList.toggle("scrolls", Boolean(scrolls));

  function outline({ box: [x1, y1, x2, y2], kind, text, onclick, onMend, name, selected }, index) {
    const place = `left: ${(100 * x1) / width}%; top: ${(100 * y1) / height}%`;
    const size = `width: ${(100 * (x2 - x1)) / width}%; height: ${(100 * (y2 - y1)) / height}%`;
    // A small box stays in reach where it lies within a large one.
    const depth = Math.round(1000 * (1 - ((x2 - x1) * (y2 - y1)) / (width * height)));
    const isButton = onclick || onMend;
    const attributes = {
      class: `${kind} ${y1 < height / 20 ? "at-top" : ""}`,
      style: `${place}; ${size}; z-index: ${selected ? 1001 : depth}`,
      onclick,
      type: isButton && "button",
      "data-index": onMend && `${index}`,
      "aria-label": name,
      "aria-pressed": onMend && `${Boolean(selected)}`,
    };
    const corners = Object.keys(CORNERS).map((corner) => h("i", { "data-corner": corner }));
    const content = [text && h("span", text), onMend && corners];
    return h(isButton ? "button.box" : "div.box", attributes, content);
  }

  function redraw() {
    const dragged = (box) => (box === drag?.target && drag.box ? { ...box, box: drag.box } : box);
    render(shown, boxes.map(dragged).map(outline));
  }

  function setDraft(box) {
    draft = box && inside(box);
    render(drafting, draft && outline({ box: ordered(draft), kind: "draft" }));
  }

  function finish() {
    const box = ordered(draft);
    setDraft(null);
    node.classList.remove("armed");
    if (isUsable(box)) onDraw(box);
  }

  function point({ clientX, clientY }) {
    const area = layer.getBoundingClientRect();
    return [
      ((clientX - area.left) / area.width) * width,
      ((clientY - area.top) / area.height) * height,
    ];
  }

  /** With `sides` only those move. A whole box stops at the frame's edge, and keeps its size. */
  function moved(box, [dx, dy], sides) {
    const [x1, y1, x2, y2] = inside(box);
    const shift = sides ? [dx, dy] : [clamp(dx, -x1, width - x2), clamp(dy, -y1, height - y2)];
    const follow = (side, at) => (!sides || sides.includes(at) ? side + shift[at % 2] : side);
    return ordered(inside([x1, y1, x2, y2].map(follow)));
  }

  const boxAt = (event) => boxes[event.target.closest("[data-index]")?.dataset.index];

  node.onpointerdown = (event) => {
    if (event.button || !event.isPrimary) return;
    const isArmed = node.classList.contains("armed");
    const target = isArmed ? null : boxAt(event);
    if (!target && !isArmed && event.target.closest("button")) return;
    const isScroll = scrolls && event.pointerType === "touch" && !isArmed && !target?.selected;
    const sides = CORNERS[event.target.dataset.corner];
    drag = { target, sides, isScroll, from: point(event), x: event.clientX, y: event.clientY };
    node.setPointerCapture(event.pointerId);
  };
  node.onpointermove = (event) => {
    if (!drag || !event.isPrimary) return;
    drag.hasMoved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) >= CLICK_PX;
    if (!drag.hasMoved || drag.isScroll) return;
    const [x, y] = point(event);
    if (drag.target) {
      drag.box = moved(drag.target.box, [x - drag.from[0], y - drag.from[1]], drag.sides);
      redraw();
    } else if (onDraw) setDraft([...drag.from, x, y]);
  };
  node.onpointerup = node.onpointercancel = (event) => {
    if (!drag || !event.isPrimary) return;
    const { target, box, hasMoved } = drag;
    drag = null;
    if (event.type === "pointercancel") setDraft(null);
    else if (!hasMoved) {
      setDraft(null);
      if (target) target.onSelect(true);
      else boxes.find(({ selected }) => selected)?.onSelect(false);
    } else if (box && isUsable(box)) target.onMend(box);
    else if (draft) finish();
    redraw();
  };
  // Only a key makes a click with no count.
  node.addEventListener("click", (event) => event.detail === 0 && boxAt(event)?.onSelect(true));

  node.onkeydown = (event) => {
    const selected = boxes.find((box) => box.selected);
    const arrow = ARROWS[event.key];
    const isOurs = draft ? event.key !== "Tab" : selected && (arrow || event.key === "Escape");
    if (!isOurs) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Enter") return finish();
    if (event.key === "Escape") return draft ? setDraft(null) : selected.onSelect(false);
    if (!arrow) return;
    const step = arrow.map((sign) => sign * Math.ceil(width / 160 / zoom));
    const box = moved(draft ?? selected.box, step, event.shiftKey ? CORNERS.se : null);
    if (!isUsable(box)) return;
    if (draft) setDraft(box);
    else selected.onMend(box);
  };

  return {
    node,
    show(next) {
      // A drag outlasts a redraw of the page.
      if (drag?.target) drag.target = next[boxes.indexOf(drag.target)];
      boxes = next;
      redraw();
    },
    startDraft() {
      const view = node.getBoundingClientRect();
      const at = (share) =>
        point({ clientX: view.left + share * view.width, clientY: view.top + share * view.height });
      setDraft([...at(0.44), ...at(0.56)]);
      node.focus();
    },
    /** The next drag draws, even by touch or from within another box. Or no longer. */
    arm: () => node.classList.toggle("armed"),
    isArmed: () => node.classList.contains("armed"),
    /** Magnify round a box, or with none show the whole frame. */
    magnify(box) {
      const [x1, y1, x2, y2] = box ?? [0, 0, width, height];
      zoom = clamp(Math.min(width / (x2 - x1), height / (y2 - y1)) / ZOOM_MARGIN, 1, MOST_ZOOM);
      const start = (middle) => 100 * clamp(0.5 - middle * zoom, 1 - zoom, 0);
      const place = `left: ${start((x1 + x2) / 2 / width)}%; top: ${start((y1 + y2) / 2 / height)}%`;
      layer.style.cssText = `${place}; width: ${100 * zoom}%; height: ${100 * zoom}%`;
    },
  };
}
