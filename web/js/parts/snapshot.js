// Still pictures for lists and grids. All of them share one request budget, and only those in
// view are fetched, so fifty cameras cost the server no more than six do.
import { url } from "../api.js";
import { h } from "../dom.js";
import { duration } from "../format.js";
import { every } from "../timing.js";

const REQUEST_GAP_MS = 150;
const REFRESH_MS = 1000;
const STALE_S = 5;
const inView = new Set();

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting || !target.isConnected) inView.delete(target);
    else inView.add(target);
    if (isIntersecting && !target.fetchedAt) target.load().catch(console.debug);
  }
});

class CameraSnapshot extends HTMLElement {
  fetchedAt = 0;

  connectedCallback() {
    observer.observe(this);
  }

  disconnectedCallback() {
    observer.unobserve(this);
    inView.delete(this);
  }

  async load() {
    this.fetchedAt = performance.now();
    const width =
      Math.min(Math.ceil((this.clientWidth * devicePixelRatio) / 160) * 160, 960) || 160;
    const path = url`/api/cameras/${this.dataset.key}/snapshot?size=${width}`;
    const reply = await fetch(path, { signal: AbortSignal.timeout(10_000) });
    if (reply.status !== 200) return;
    const image = h("img", { src: URL.createObjectURL(await reply.blob()), alt: "" });
    await image.decode().finally(() => URL.revokeObjectURL(image.src));
    this.replaceChildren(image);
  }
}
customElements.define("camera-snapshot", CameraSnapshot);

every(REQUEST_GAP_MS, null, async () => {
  const [oldest] = [...inView].sort((a, b) => a.fetchedAt - b.fetchedAt);
  if (oldest && performance.now() - oldest.fetchedAt > REFRESH_MS) await oldest.load();
});

export const isStale = ({ state, frame_age_s, fps }) =>
  state === "offline" || state === "paused" || frame_age_s > STALE_S + 1 / fps;

/** What is written over a camera's picture: its age, and why it is not moving. */
export function captions(camera, ...tags) {
  const { state, frame_age_s, fault } = camera;
  const still =
    { offline: "No signal", paused: "Paused" }[state] ?? (fault && `The picture is ${fault}`);
  const note =
    still ?? (frame_age_s == null ? "Waiting for a picture…" : isStale(camera) && "Stale picture");
  const texts = [...tags, frame_age_s != null && `${duration(frame_age_s)} ago`];
  return [
    h(".screen-note", note),
    h(
      ".screen-tags",
      texts.filter(Boolean).map((text) => h("span", text)),
    ),
  ];
}

export const thumbnail = (camera) =>
  h(
    ".screen",
    { class: camera.size ? isStale(camera) && "stale" : "blank" },
    camera.size && h("camera-snapshot", { "data-key": camera.name }),
    captions(camera),
  );
