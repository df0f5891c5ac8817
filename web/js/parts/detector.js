// Who finds a camera's objects, why, and how far its student has come with each.
import { h } from "../dom.js";
import { count, percent, width } from "../format.js";
import { isStrained, watching } from "../site.js";
import { card, pill } from "./layout.js";

export function detectorCard(camera) {
  const detector = watching(camera);
  if (!detector) return null;
  const { reason, classes, teacher_side, tiles } = detector;
  const parts = tiles > 1 ? `, and searches it in ${count(tiles, "tile")}` : ", in one piece";
  return card(
    "Who is watching",
    "The teacher is a large, general detector. The student is this camera’s own: it costs far less, and takes over each object once it has proved itself.",
    h(
      ".stack.detector",
      // A strained camera's reason is at the top of its page.
      h(".stack.tight", watcherLabel(camera), !isStrained(camera) && h("p", reason)),
      h("ul.list", classes.map(trustRow)),
      h("p.hint", `The teacher sees the picture at up to ${teacher_side}\u00a0px${parts}.`),
    ),
  );
}

const WATCHERS = {
  student: "Student is watching",
  both: "Student and teacher are watching",
  teacher: "Teacher is watching",
  late: "Teacher answers late",
};

export function watcherLabel(camera) {
  const detector = watching(camera);
  if (!detector) return null;
  const { rung, reason, advice } = detector;
  return h(
    "p.watcher",
    { class: isStrained(camera) && "warn toned", title: `${reason} ${advice}`.trim() },
    advice && rung !== "late" ? "Teacher looks too seldom" : WATCHERS[rung],
  );
}

function trustRow({ name, trusted, objects, needed_objects, recall }) {
  const found = Math.min(objects, needed_objects);
  const record = [
    !trusted && `found ${found} of ${needed_objects} different ones that moved`,
    recall != null && `finds ${percent(recall)} of what the teacher does`,
  ].filter(Boolean);
  const progress = {
    role: "progressbar",
    "aria-label": `Different ones found: ${name}`,
    "aria-valuenow": found,
    "aria-valuemax": needed_objects,
  };
  return h(
    "li.stack.tight",
    { "data-key": name },
    h(
      ".row",
      h("b.clip.grow", name),
      trusted ? pill("good", "Student trusted") : pill("quiet", "Student not trusted yet"),
    ),
    !trusted && h(".bar.info", progress, h("i", { style: width(found / needed_objects) })),
    record.length > 0 && h("p.hint", `It ${trusted ? "" : "has "}${record.join(", and ")}.`),
  );
}
