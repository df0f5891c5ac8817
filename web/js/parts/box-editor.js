// A picture with boxes on it, where more can be drawn by pointer or by keyboard.
import { h, render } from "../dom.js";

const SMALLEST_PX = 4;
export const ARROWS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};
export const DRAWING_HELP =
  "Drag on the picture, or move the box with the arrows, size it with Shift and the arrows, and press Enter.";

/** Boxes are x1, y1, x2, y2 in the pixels of a frame of `width` × `height`, shown in `shape`. */
export function boxEditor({ image, width, height, shape: [across, down], onDraw }) {
  const shown = h("div");
  const drafting = h("div");
  const style = `aspect-ratio: ${across} / ${down}; width: min(100%, ${(60 * across) / down}vh)`;
  const node = h(
    ".boxes",
    { style, class: onDraw && "drawable", tabindex: -1 },
    image,
    shown,
    drafting,
  );
  const within = (value, limit) => Math.min(Math.max(Math.round(value), 0), limit);
  const ordered = ([x1, y1, x2, y2]) => [
    Math.min(x1, x2),
    Math.min(y1, y2),
    Math.max(x1, x2),
    Math.max(y1, y2),
  ];
  let draft = null;
  let dragging = false;

  function outline({ box: [x1, y1, x2, y2], kind, text, onclick }) {
    const place = `left: ${(100 * x1) / width}%; top: ${(100 * y1) / height}%`;
    const size = `width: ${(100 * (x2 - x1)) / width}%; height: ${(100 * (y2 - y1)) / height}%`;
    const attributes = {
      class: `${kind} ${y1 < height / 20 ? "at-top" : ""}`,
      style: `${place}; ${size}`,
      onclick,
      type: onclick && "button",
    };
    return h(onclick ? "button.box" : "div.box", attributes, text && h("span", text));
  }

  function setDraft(box) {
    draft = box?.map((value, index) => within(value, index % 2 ? height : width));
    render(drafting, draft && outline({ box: ordered(draft), kind: "draft" }));
  }

  function finish() {
    const box = ordered(draft);
    setDraft(null);
    if (box[2] - box[0] >= SMALLEST_PX && box[3] - box[1] >= SMALLEST_PX) onDraw(box);
  }

  function point({ clientX, clientY }) {
    const area = node.getBoundingClientRect();
    return [
      ((clientX - area.left) / area.width) * width,
      ((clientY - area.top) / area.height) * height,
    ];
  }

  node.onpointerdown = (event) => {
    if (!onDraw || event.button || event.target.closest("button")) return;
    dragging = true;
    node.setPointerCapture(event.pointerId);
    setDraft([...point(event), ...point(event)]);
  };
  node.onpointermove = (event) =>
    dragging && draft && setDraft([draft[0], draft[1], ...point(event)]);
  node.onpointerup = node.onpointercancel = (event) => {
    if (dragging && draft && event.type === "pointerup") finish();
    else setDraft(null);
    dragging = false;
  };
  node.onkeydown = (event) => {
    if (!draft || event.key === "Tab") return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Enter") return finish();
    if (event.key === "Escape") return setDraft(null);
    const [dx, dy] = (ARROWS[event.key] ?? [0, 0]).map((sign) => sign * Math.ceil(width / 160));
    const [x1, y1, x2, y2] = draft;
    setDraft(event.shiftKey ? [x1, y1, x2 + dx, y2 + dy] : [x1 + dx, y1 + dy, x2 + dx, y2 + dy]);
  };

  return {
    node,
    show: (boxes) => render(shown, boxes.map(outline)),
    startDraft() {
      setDraft([0.44 * width, 0.44 * height, 0.56 * width, 0.56 * height]);
      node.focus();
    },
  };
}
