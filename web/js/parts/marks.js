import { h } from "../dom.js";
import { clock, number } from "../format.js";
import { site } from "../site.js";

const KINDS = {
  drift: ["bad", "Scene changed"],
  promotion: ["good", "New version"],
  recovered: ["good", "Recovered"],
  live: ["good", "Who is watching"],
  recall: ["info", "Known lighting"],
  rollback: ["warn", "Rolled back"],
  discovery: ["quiet", "Found late"],
  health: ["warn", "Picture"],
  damage: ["warn", "Damaged file"],
};
export const markName = (kind) => KINDS[kind][1];
const ROUTINE = ["promotion", "discovery"];
const MOST = 50;

const heading = (tone, text) => h("b.key", { class: tone, style: "flex: none" }, text);

/** `marks` come oldest first. `camera` is set where all of them are known to be its own. */
export function markList(marks, camera) {
  if (!marks.length)
    return h("p.hint", "Changes of scene, new versions and picture faults will be listed here.");
  const named = (mark) => !camera && site.cameras.some(({ name }) => name !== mark.camera);
  const item = (mark) =>
    h(
      "li",
      h(
        ".row",
        heading(...KINDS[mark.kind]),
        h(
          "span.hint.clip.grow",
          [named(mark) && mark.camera, mark.stage].filter(Boolean).join(" · "),
        ),
        h("time.hint", clock(mark.at)),
      ),
      h(
        "p",
        mark.text.replace(/^Drift: /, ""),
        mark.earlier > 0 && h("span.hint", ` After ${number(mark.earlier)} more like it.`),
      ),
    );
  const items = folded(marks).slice(0, MOST).map(item);
  return h("ul.list.marks", { tabindex: 0, "aria-label": "Timeline" }, items);
}

/** Newest first. Between two notable events, a stage's routine ones of a kind become one. */
function folded(marks) {
  const kept = [];
  const runs = new Map();
  for (const mark of marks.toReversed()) {
    const key = JSON.stringify([mark.camera, mark.stage, mark.kind]);
    if (!ROUTINE.includes(mark.kind)) runs.clear();
    if (runs.has(key)) runs.get(key).earlier++;
    else {
      kept.push({ ...mark, earlier: 0 });
      runs.set(key, kept.at(-1));
    }
  }
  return kept;
}
