import { call, get, url } from "../api.js";
import { toast } from "./dialogs.js";

const WORDS = {
  source: "address",
  clip_source: "main stream",
  clips: "clips",
  pipeline: "pipeline",
  fps: "frames a second",
  slo_ms: "deadline",
  approve_first: "approval of models",
  slow_to_learn: "fewer frames to learn faster",
};

/** Resolves to the camera, unless the user has cancelled meanwhile. */
export async function addCamera(camera, cancelled) {
  if (cancelled.aborted) return;
  // The server goes on adding even if the request is dropped, so it is undone instead.
  const added = await call("POST", "/api/cameras", camera);
  if (!cancelled.aborted) return added;
  await call("DELETE", url`/api/cameras/${added.name}`);
}

/** Saves what the user changed in `opened`, and nothing else, which others may have changed. */
export function cameraEditor(opened) {
  const path = url`/api/cameras/${opened.name}`;
  const known = { ...opened, clip_source: opened.clip_source ?? "" };
  const basis = { ...opened };
  const pick = (from, names) => Object.fromEntries(names.map((name) => [name, from[name]]));

  function changes(wanted) {
    const names = Object.keys(wanted).filter((name) => wanted[name] !== known[name]);
    // A login is for the address that the user sees.
    return pick(wanted, wanted.password || wanted.username ? [...names, "source"] : names);
  }

  async function save(wanted, cancelled) {
    if (cancelled.aborted) return;
    const changed = changes(wanted);
    const names = Object.keys(changed).filter((name) => name in WORDS);
    if (!names.length) return;
    try {
      await call("PATCH", path, { ...changed, based_on: pick(basis, names) });
    } catch (error) {
      throw (error.status === 409 && (await conflict(names))) || error;
    }
    if (cancelled.aborted) toast(`${opened.name} was saved before you cancelled.`, "warn");
  }

  /** Once the user has been told of another's change, saving again replaces it. */
  async function conflict(names) {
    const now = await get(path);
    const clashes = names.filter((name) => now[name] !== basis[name]);
    if (!clashes.length) return null;
    for (const name of clashes) {
      basis[name] = now[name];
      known[name] = now[name] ?? "";
    }
    const theirs = clashes.map((name) => `${WORDS[name]}: ${inWords(now[name])}`).join("; ");
    return new Error(
      `Someone changed this camera while you were editing (${theirs}). Nothing was saved. Save again to replace that with yours.`,
    );
  }

  return { changes, save };
}

const inWords = (value) => ({ true: "on", false: "off", null: "none" })[value] ?? value;
