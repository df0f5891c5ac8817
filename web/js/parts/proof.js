// What the last sitting's answers changed in one stage's model.
import { url } from "../api.js";
import { h } from "../dom.js";
import { clock, count, number } from "../format.js";
import { cameraNamed } from "../site.js";
import { dialog } from "./dialogs.js";
import { pill } from "./layout.js";

const MOST_CROPS = 12;
const CROP_PX = 64;
const AROUND = 1.3; // A crop's side, over its box's longer one.
const VERDICTS = {
  better: ["good", "Better"],
  worse: ["bad", "Worse"],
  unclear: ["quiet", "No clear change"],
};

const are = (value) => (value === 1 ? "is" : "are");
const these = (value) => (value === 1 ? "this one" : `these ${number(value)}`);

export function proofView(model) {
  const { camera, proof, serving } = model;
  if (!proof) return h("p.hint", "It has learned from people’s labels.");
  // The figures are a moment behind each new version. Those of one rolled back would mislead.
  const isPaused = cameraNamed(camera)?.paused;
  if (proof.now !== serving && (isPaused || serving < proof.now)) {
    const used = serving == null ? "No version is in use." : `v${serving} is in use.`;
    const when = isPaused ? "when you resume the camera" : "in a moment";
    return h("p.proof.hint", `${used} Your answers will be checked again ${when}.`);
  }
  const { trained_on, kept_out, still_wrong, broken } = proof;
  const sum = (name) => trained_on[name] + kept_out[name];
  const corrections = sum("count");
  const waiting = still_wrong.filter(({ is_waiting }) => is_waiting).length;
  const note = (shown, text) => shown > 0 && h("p.hint", text);
  return h(
    ".proof.stack.tight",
    corrections
      ? h(
          "p",
          h("b", `Fixed ${number(sum("fixed"))} of your ${count(corrections, "correction")}`),
          still_wrong.length > 0 &&
            `; ${these(still_wrong.length)} ${are(still_wrong.length)} still wrong`,
          still_wrong.length ? ":" : ".",
        )
      : h("p", `Your ${count(proof.answers, "answer")} found nothing to correct.`),
    crops(still_wrong),
    note(
      waiting,
      `${waiting} ${are(waiting)} from other lighting, and will be learned when that returns.`,
    ),
    note(
      sum("already_right"),
      `The earlier version had ${sum("already_right")} of them right too.`,
    ),
    note(
      corrections && proof.held_out.count,
      kept_out.count
        ? `It fixed ${share(trained_on)} that it learns from, and ${share(kept_out)} kept aside to test it.`
        : "It learns from all of those corrections.",
    ),
    broken.length > 0 && [
      h("p", `Right before, but wrong now: ${these(broken.length)}.`),
      crops(broken),
    ],
    heldOut(proof.held_out),
    h("p.hint", versionsCompared(model)),
  );
}

const share = ({ count: total, fixed }) => `${number(fixed)} of the ${number(total)}`;

function heldOut({ count: total, right_before, right_now, change }) {
  if (!total) return h("p.hint", "After a few more answers, some are kept aside to test it.");
  return h(
    "p",
    pill(...VERDICTS[change]),
    ` Tested on answers that it never learns from: ${right_now} of ${total} right,`,
    ` against ${right_before} before.`,
    change === "unclear" && right_now !== right_before && " That could be chance.",
  );
}

function versionsCompared({ proof: { before, now, began_at }, serving }) {
  const began = `when you began at ${clock(began_at)}`;
  if (now !== serving) return `v${serving} has just come into use, so these figures will change.`;
  if (now == null) return `No version has been trained yet. You began at ${clock(began_at)}.`;
  if (now === before) return `v${now} is in use, as it was ${began}.`;
  const earlier = before == null ? "what the camera said" : `v${before}, which was in use`;
  return `v${now} is in use. It is compared with ${earlier} ${began}.`;
}

function crops(mistakes) {
  if (!mistakes.length) return null;
  const more = mistakes.length - MOST_CROPS;
  const showAll = () =>
    dialog({ title: "Wrong now", content: h(".row.wrap", mistakes.map(crop)), wide: true });
  return h(
    ".row.wrap",
    mistakes.slice(-MOST_CROPS).map(crop),
    more > 0 && h("button.plain", { onclick: showAll }, `and ${number(more)} more`),
  );
}

function told({ said, found }) {
  const yours = said === "not an object" ? "that this is not an object" : `“${said}”`;
  const its = {
    "not an object": "finds nothing here",
    "badly boxed": "draws another box",
    unknown: "has no answer yet",
  };
  return `You said ${yours}. The model ${Object.hasOwn(its, found) ? its[found] : `says “${found}”`}.`;
}

function crop(mistake) {
  const { sample, box, width } = mistake;
  const [x1, y1, x2, y2] = box;
  const zoom = CROP_PX / (AROUND * Math.max(x2 - x1, y2 - y1));
  const shift = (low, high) => `${(CROP_PX - (low + high) * zoom) / 2}px`;
  return h(
    "button",
    {
      type: "button",
      "data-key": `${sample} ${box}`,
      "aria-label": told(mistake),
      title: told(mistake),
      style: `position: relative; overflow: hidden; flex: none; padding: 0; width: ${CROP_PX}px; height: ${CROP_PX}px`,
      onclick: () => open(mistake),
    },
    h("img", {
      src: url`/api/samples/${sample}/image`,
      alt: "",
      style: `position: absolute; max-width: none; width: ${width * zoom}px; left: ${shift(x1, x2)}; top: ${shift(y1, y2)}`,
    }),
  );
}

function open(mistake) {
  const { sample, box, width, height, is_held_out } = mistake;
  const [x1, y1, x2, y2] = box;
  const inset = [y1 / height, 1 - x2 / width, 1 - y2 / height, x1 / width]
    .map((part) => `${100 * part}%`)
    .join(" ");
  dialog({
    title: told(mistake),
    wide: true,
    content: [
      h(
        "div",
        {
          style: `position: relative; justify-self: center; width: min(100%, ${(60 * width) / height}vh)`,
        },
        h("img", {
          src: url`/api/samples/${sample}/image`,
          alt: "The whole frame",
          style: "display: block; width: 100%",
        }),
        h("i", { style: `position: absolute; inset: ${inset}; outline: 2px solid var(--bad)` }),
      ),
      h(
        "p.hint",
        is_held_out
          ? "This answer is kept aside as a test, so the model never learns from it."
          : "More answers about things like it will help. If yours was a slip, change it in the Library.",
      ),
    ],
  });
}
