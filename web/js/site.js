// What every page needs to know: who is logged in, and how the cameras and storage are.
import { get } from "./api.js";
import { newest } from "./timing.js";

export const site = { session: null, cameras: [], storage: null, heardAt: Date.now() };
const changes = new EventTarget();

export const isAdmin = () => site.session.role === "admin";
export const cameraNamed = (name) => site.cameras.find((camera) => camera.name === name);

export const refresh = newest(
  () => Promise.all([get("/api/cameras"), get("/api/storage")]),
  ([cameras, storage]) => {
    Object.assign(site, { cameras, storage, heardAt: Date.now() });
    changes.dispatchEvent(new Event("change"));
  },
);

/** Call `draw` now and after every refresh, until `signal` aborts. */
export function watch(signal, draw) {
  changes.addEventListener("change", draw, { signal });
  draw();
}

/** A camera's `detector`, unless no frames come for it to watch. */
export const watching = ({ state, detector }) =>
  ["warming", "live", "degraded"].includes(state) ? detector : null;

/** Whether it may be missing objects, which its `state` alone does not say. */
export const isStrained = (camera) => watching(camera)?.strained;
