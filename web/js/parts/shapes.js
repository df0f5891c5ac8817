// A camera's zones, lines and masks as one list of shapes, and how they look on its picture.
import { h } from "../dom.js";

export const SHAPE_KINDS = {
  zone: "Zone",
  line: "Counting line",
  ignore: "Ignore mask",
  privacy: "Privacy mask",
};

export const toShapes = ({ zones, lines, ignore, privacy }) =>
  structuredClone([
    ...zones.map((zone) => ({ ...zone, kind: "zone" })),
    ...lines.map(({ start, end, ...line }) => ({ ...line, kind: "line", points: [start, end] })),
    ...ignore.map((points) => ({ kind: "ignore", points })),
    ...privacy.map((points) => ({ kind: "privacy", points })),
  ]);

export function toLayout(shapes) {
  const ofKind = (wanted) =>
    shapes.filter(({ kind }) => kind === wanted).map(({ kind, ...rest }) => rest);
  return {
    zones: ofKind("zone"),
    lines: ofKind("line").map(({ points: [start, end], ...line }) => ({ ...line, start, end })),
    ignore: ofKind("ignore").map(({ points }) => points),
    privacy: ofKind("privacy").map(({ points }) => points),
  };
}

export const placed = ([x, y]) => `--x: ${(100 * x).toFixed(2)}%; --y: ${(100 * y).toFixed(2)}%`;

export const middle = (points) =>
  [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

/** By the shoelace formula. A line's is zero. */
const area = ({ points }) =>
  Math.abs(
    points.reduce((sum, [x, y], index) => {
      const [lastX, lastY] = points.at(index - 1);
      return sum + lastX * y - x * lastY;
    }, 0) / 2,
  );

/** Nodes that fill a picture of `size`. Small shapes lie on large ones, so each can be picked. */
export function drawing(shapes, size, selected) {
  const outline = (shape) => {
    const d = `M${shape.points.join("L")}Z`;
    return h(
      "g",
      {
        class: `${shape.kind} ${shape === selected ? "selected" : ""}`,
        "data-shape": shapes.indexOf(shape),
      },
      h("path.reach", { d }),
      h("path.halo", { d }),
      h("path.edge", { d }),
    );
  };
  return h(
    ".shapes",
    { "aria-hidden": "true" },
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      shapes.toSorted((a, b) => area(b) - area(a)).map(outline),
    ),
    shapes.map((shape) => [nameTag(shape), shape.kind === "line" && arrows(shape, size)]),
  );
}

/** At the shape's highest corner, where it hides the least of what is inside. */
function nameTag({ kind, name, points }) {
  const [corner] = points.toSorted((a, b) => a[1] - b[1] || a[0] - b[0]);
  const sides = [corner[0] > 0.8 && "leftward", corner[1] < 0.1 && "downward"];
  return h(
    "span.shape-name.clip",
    { class: [kind, ...sides].filter(Boolean).join(" "), style: placed(corner) },
    name ?? SHAPE_KINDS[kind],
  );
}

/** A line's first direction is to the right of the way from its start to its end. */
export function headings({ points: [start, end] }, [width, height]) {
  const along = Math.atan2((end[1] - start[1]) * height, (end[0] - start[0]) * width);
  return [along + Math.PI / 2, along - Math.PI / 2];
}

export const arrow = (heading) =>
  h(
    "svg.icon.arrow",
    { viewBox: "0 0 24 24", "aria-hidden": "true", style: `rotate: ${heading.toFixed(3)}rad` },
    h("path", { d: "M4 12h16M13 5l7 7-7 7" }),
  );

const arrows = (line, size) =>
  headings(line, size).map((heading, index) =>
    h(
      "span.shape-way",
      {
        class: Math.cos(heading) < -0.01 && "leftward",
        style: `${placed(middle(line.points))}; --heading: ${heading.toFixed(3)}rad`,
      },
      h("span.clip", line.directions[index]),
      arrow(heading),
    ),
  );

/** Zones and lines, for a screen that may be wider or taller than the camera's picture. */
export function layoutOverlay({ layout, shown_size: size }) {
  const shapes = toShapes({ ...layout, ignore: [], privacy: [] });
  return (
    size &&
    shapes.length > 0 &&
    h(".letterbox", h("div", { style: `--ratio: ${size[0] / size[1]}` }, drawing(shapes, size)))
  );
}
