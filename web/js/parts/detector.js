// Who finds a camera's objects, why, and how far its student has come with each.
import { h } from "../dom.js";
import { count, percent } from "../format.js";
import { watching } from "../site.js";
import { card, pill } from "./layout.js";

const WATCHERS = {
  student: "Student is watching",
  both: "Student and teacher are watching",
  teacher: "Teacher is watching",
  late: "Teacher answers late",
};

export function watcherLabel(camera) {
  const detector = watching(camera);
  if (!detector) return null;
  const { rung, strained, reason, advice } = detector;
  return h(
    "p.watcher",
    { class: strained && "warn toned", title: `${reason} ${advice}`.trim() },
    strained && rung !== "late" ? "Machine is too busy" : WATCHERS[rung],
  );
}

export function detectorCard(camera) {
  const detector = watching(camera);
  if (!detector) return null;
  const { rung, strained, reason, classes, teacher_side, tiles } = detector;
  const parts = tiles > 1 ? `, in ${count(tiles, "part")}` : "";
  return card(
    "Who is watching",
    "The teacher is a general detector, like Frigate’s. It trains the student, this camera’s own detector, which needs far less CPU.",
    h(
      ".stack.detector",
      // A strained camera's reason is at the top of its page.
      !strained && h("p", reason),
      h("ul.list", classes.map(trustRow)),
      h("p.hint", `The teacher sees the picture at up to ${teacher_side}\u00a0px${parts}.`),
    ),
  );
}

/** For beside a student's versions, since the one that serves may not be trusted yet. */
export function trustNote(camera) {
  const detector = watching(camera);
  if (!detector) return null;
  const { strained, reason, advice } = detector;
  const text = `These are versions of the student, the camera’s own detector. ${reason} ${advice}`;
  return h("p.notice.trust", { class: strained ? "warn" : "info" }, text.trim());
}

function trustRow({ name, trusted, objects, needed_objects, recall, own, amends }) {
  const record = [
    objects > 0 &&
      objects < needed_objects &&
      `has found ${objects} of the ${needed_objects} moving ones that it needs to take over`,
    recall != null && `finds ${percent(recall)} of what the teacher does`,
  ].filter(Boolean);
  return h(
    "li",
    { "data-key": name },
    h(
      ".row",
      h("b.clip.grow", name),
      own && pill("violet", "Taught by you"),
      !own && (trusted ? pill("good", amends ? "Both" : "Student") : pill("info", "Teacher")),
    ),
    record.length > 0 && h("p.hint", `The student ${record.join(", and ")}.`),
  );
}
