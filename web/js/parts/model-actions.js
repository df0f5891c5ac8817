// Approving, rejecting, pinning and rolling back. Each sends what the person saw, so that a page
// that is out of date cannot undo a newer choice. `onChange` is called when the page may be stale.
import { call, url } from "../api.js";
import { h } from "../dom.js";
import { cameraNamed, isAdmin } from "../site.js";
import { isSecondTap } from "./commands.js";
import { attempt, dialog, toast } from "./dialogs.js";

let pressedAt = -Infinity;

export const modelPath = ({ camera, stage }) => url`/api/cameras/${camera}/stages/${stage}`;

/** A model that is not pinned changes its version by itself, which overrules nobody. */
const choiceSeen = ({ pinned, serving }) => (pinned ? { pinned, serving } : { pinned });

function actionButton(selector, text, request, done, onChange) {
  const onclick = attempt(async (event) => {
    // The first tap may have put another button under the finger.
    if (isSecondTap(event, pressedAt)) return;
    pressedAt = performance.now();
    await call(...request).finally(onChange);
    toast(done);
  });
  return isAdmin() && h(selector, { onclick }, text);
}

export function pinButton(model, onChange) {
  const { stage, pinned, serving } = model;
  const body = { pinned: !pinned, based_on: { pinned, serving } };
  const done = pinned
    ? `“${stage}” is learning again.`
    : `“${stage}” is pinned, and stops learning.`;
  const request = ["PUT", `${modelPath(model)}/pin`, body];
  return actionButton("button", pinned ? "Unpin" : "Pin", request, done, onChange);
}

export function approveButton(model, { number, condition }, text, onChange) {
  const path = `${modelPath(model)}/versions/${number}/approve`;
  const isForLater = model.conditions.some((each) => each.number === condition && !each.active);
  const when = isForLater ? "will be used when its lighting returns" : "in use";
  const request = ["POST", path, { based_on: choiceSeen(model) }];
  return actionButton(
    "button.primary",
    text,
    request,
    `v${number} is approved, and ${when}.`,
    onChange,
  );
}

export function rejectButton(model, { number }, onChange) {
  const request = ["POST", `${modelPath(model)}/versions/${number}/reject`];
  return actionButton("button", "Reject", request, `v${number} is rejected.`, onChange);
}

export function rollBackButton(model, { number }, onChange) {
  const onclick = () =>
    dialog({
      title: `Roll “${model.stage}” back to v${number}?`,
      content: h(
        "p",
        `${model.camera} will use v${number} by day and night. The model is then pinned: it learns ` +
          "nothing until you press Unpin. Your labels and the newer versions are kept.",
      ),
      confirm: "Roll back",
      async submit() {
        const path = `${modelPath(model)}/versions/${number}/serve`;
        await call("POST", path, { based_on: choiceSeen(model) }).finally(onChange);
        toast(`v${number} is in use, and pinned.`);
      },
    });
  return isAdmin() && h("button", { onclick }, "Roll back to this");
}

const notice = (text, button) => h(".notice.warn.row", h("span.grow", text), button);

export const pauseNotice = (camera) =>
  cameraNamed(camera)?.paused && notice(`${camera} is paused, and learns when you resume it.`);

/** Says why new labels do not reach the version in use, with a button that lifts that. */
export function holdNotice(model) {
  const { camera, stage, pinned, versions } = model;
  const pending = versions.find(({ state }) => state === "pending");
  if (pinned)
    return notice(
      `“${stage}” is pinned, so it learns nothing. Your answers are kept for when you unpin it.`,
      pinButton(model),
    );
  if (pending)
    return notice(
      `v${pending.number} waits for approval. The camera does not use it until then.`,
      approveButton(model, pending, `Approve v${pending.number}`),
    );
  return pauseNotice(camera);
}
