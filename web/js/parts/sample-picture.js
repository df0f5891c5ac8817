import { url } from "../api.js";
import { h } from "../dom.js";
import { cameraNamed } from "../site.js";

/** Start to fetch a sample's `picture`. Its `ready` says whether that worked. */
export function withPicture(sample) {
  const picture = h("img", { src: url`/api/samples/${sample.id}/image`, alt: "The whole frame" });
  const ready = picture.decode().then(
    () => true,
    () => false,
  );
  return Object.assign(sample, { picture, ready });
}

/** The address changes with the box, so that a mended one is fetched again. */
export const cropAddress = ({ id, box }) => url`/api/samples/${id}/crop?box=${box ?? ""}`;

/** A camera's own frame is shown as its video is. An imported picture may have any shape. */
export function shapeOf({ camera, width, height }) {
  const { size, shown_size } = cameraNamed(camera) ?? {};
  const isItsOwn = size && Math.abs((width * size[1]) / (height * size[0]) - 1) < 0.01;
  return isItsOwn ? shown_size : [width, height];
}

/** The box with a margin round it, because a tight crop of a small object is hard to judge. */
export function drawCrop(canvas, sample, box) {
  const [across, down] = shapeOf(sample);
  const width = (sample.height * across) / down;
  const [x1, y1, x2, y2] = box.map((side, index) =>
    index % 2 ? side : (side * width) / sample.width,
  );
  const side = 1.3 * Math.max(x2 - x1, y2 - y1, 24);
  const scale = canvas.width / side;
  const context = canvas.getContext("2d");
  context.reset();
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
