// A visit in a list: its best picture, who came, and where they went.
import { call } from "../api.js";
import { h } from "../dom.js";
import { capital, plural } from "../format.js";
import { pictureTile } from "./event-view.js";
import { pill } from "./layout.js";

const LIST = new Intl.ListFormat("en-GB");

/** It gives no numbers, since one person who is hidden for a while can count twice. */
export function whoCame({ who }) {
  const names = Object.entries(who).map(([name, number]) =>
    number > 1 ? plural(name, number) : `${/^[aeiou]/i.test(name) ? "an" : "a"} ${name}`,
  );
  return names.length ? capital(LIST.format(names)) : "Nothing was there";
}

export function visitCard(visit, onclick) {
  const { id, best, camera, started_at, places, reviewed, who } = visit;
  const isEmpty = !Object.keys(who).length;
  return pictureTile({
    id,
    onclick,
    snapshot: best.snapshot,
    text: whoCame(visit),
    detail: places.length > 0 && h("span.hint.clip", places.join(", ")),
    camera,
    at: started_at,
    look: isEmpty ? "dismissed" : reviewed && "reviewed",
    remarks: reviewed ? pill("quiet", "Reviewed") : pill("accent", "New"),
  });
}

/** Gives the ids that were marked. One that has gone on since it was shown is not. */
export async function markReviewed(visits, reviewed = true) {
  const seen = visits.map(({ id, last_at }) => ({ id, last_at }));
  return (await call("POST", "/api/visits/review", { visits: seen, reviewed })).marked;
}
