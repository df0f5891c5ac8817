// The server gives each labeller samples of their own. A tab keeps its name through a reload.
import { get, query } from "../api.js";

/** The most that the server takes in one request. */
const MOST_SKIPPED = 500;

const labeller = sessionStorage.labeller ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
// Stored only while the page is away, since a duplicated tab gets a copy of the storage.
delete sessionStorage.labeller;
addEventListener("pageshow", () => delete sessionStorage.labeller);
addEventListener("pagehide", () => (sessionStorage.labeller = labeller));

/** Asking again, within a few seconds, keeps them from being given to someone else. */
export function askFor(path, { skipped, ...filters }) {
  const without = skipped.slice(-MOST_SKIPPED);
  return get(path + query({ ...filters, without, labeller }));
}

/** Samples as they were seen, so that a change to them cannot undo someone else's. */
export const asSeen = (samples) => samples.map(({ id, answered_at }) => ({ id, answered_at }));
