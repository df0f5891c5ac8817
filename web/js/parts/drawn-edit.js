// An edit of what is drawn on a camera, which another tab or person may be changing too.
import { call, get, url } from "../api.js";
import { refresh } from "../site.js";
import { showNotices } from "./dialogs.js";

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const isEqual = (a, b) => Object.keys({ ...a, ...b }).every((key) => same(a[key], b[key]));
const isSameSort = (a, b) => a.kind === b.kind && a.image === b.image;
const isSameSpot = (a, b) => isSameSort(a, b) && same(a.points ?? a.box, b.points ?? b.box);
const isNamesake = (a, b) =>
  a.name && a.image === b.image && a.name.toLowerCase() === b.name?.toLowerCase();

/** The page's copy of a camera may be a moment old, which would begin the edit with a conflict. */
export async function withNewest(camera, field) {
  const newest = await get(url`/api/cameras/${camera.name}`);
  return { ...camera, [field]: newest[field] };
}

/**
 * `items` are the shapes or regions in the camera's `field`, to be changed in place. `toItems` and
 * `toField` convert. `onMerge` is called when someone else's changes have been brought into them.
 */
export function drawnEdit({ camera, field, toItems, toField, onMerge }) {
  const path = url`/api/cameras/${camera.name}`;
  let stored = camera[field];
  let originals = toItems(stored);
  const items = structuredClone(originals);
  /** The stored one that each item is an edit of. */
  let origins = new Map(items.map((item, index) => [item, originals[index]]));

  const isChanged = () =>
    items.length !== originals.length ||
    items.some((item) => !origins.has(item) || !isEqual(item, origins.get(item)));

  async function save() {
    if (!isChanged()) return;
    const named = items.filter((item) => item.name && origins.has(item));
    const names = named.map((item) => [origins.get(item).name, item.name]);
    const renamed = Object.fromEntries(names.filter(([was, name]) => was !== name));
    const body = { [field]: toField(items), renamed, based_on: { [field]: stored } };
    const { notices } = await call("PATCH", path, body).catch(recover);
    await refresh().catch(console.debug);
    showNotices(notices);
  }

  async function recover(error) {
    // A camera that would no longer fit on the machine is refused with the same status.
    const now = error.status === 409 ? (await get(path))[field] : stored;
    if (same(now, stored)) throw error;
    const newer = toItems(now);
    origins = merge(items, origins, originals, newer);
    stored = now;
    originals = newer;
    onMerge();
    throw new Error(
      "Someone changed this camera while you were drawing, so nothing was saved yet. " +
        "Their changes are now shown together with yours. Check them, and save again.",
    );
  }

  return { items, isChanged, save };
}

/** Bring the changes from `older` to `newer` into `items`. Returns their origins in `newer`. */
function merge(items, origins, older, newer) {
  const merged = new Map();
  const added = new Set(newer);
  const successors = new Map();
  for (const fits of [isEqual, (a, b) => isSameSort(a, b) && isNamesake(a, b), isSameSpot])
    for (const was of older.filter((each) => !successors.has(each))) {
      const now = [...added].find((each) => fits(was, each));
      if (added.delete(now)) successors.set(was, now);
    }
  for (const was of older) {
    const mine = items.find((item) => origins.get(item) === was);
    const theirs = successors.get(was);
    if (!theirs) {
      if (mine && isEqual(mine, was)) items.splice(items.indexOf(mine), 1);
    } else if (mine && takeChanges(mine, was, theirs)) merged.set(mine, theirs);
    else if (!isEqual(theirs, was)) added.add(theirs);
  }
  for (const theirs of added) {
    const twin = items.find((item) => !merged.has(item) && isEqual(item, theirs));
    if (!twin) items.push(structuredClone(theirs));
    merged.set(twin ?? items.at(-1), theirs);
  }
  // Alerts may already go by a stored name, so of two that clash it is the unsaved one that yields.
  const isTaken = (item) => items.some((other) => other !== item && isNamesake(item, other));
  for (const item of items.filter((each) => merged.get(each)?.name !== each.name))
    while (isTaken(item)) item.name += " (mine)";
  return merged;
}

/** False if both have changed the same thing in different ways. Both versions are then kept. */
function takeChanges(mine, was, theirs) {
  const keys = Object.keys(theirs).filter((key) => !same(theirs[key], was[key]));
  if (keys.some((key) => !same(mine[key], was[key]) && !same(mine[key], theirs[key]))) return false;
  for (const key of keys) mine[key] = structuredClone(theirs[key]);
  return true;
}
