// Changing and deleting stored labels. Each dialog calls `onChange` when the list may be stale.
import { call, url } from "../api.js";
import { h } from "../dom.js";
import { clock, count } from "../format.js";
import { cameraNamed, isAdmin } from "../site.js";
import { dialog, reveal, toast } from "./dialogs.js";
import { NOT_AN_OBJECT, choicesFor, fullName, isSame } from "./label-choices.js";
import { asSeen } from "./labeller.js";
import { field } from "./layout.js";
import { question } from "./question.js";
import { withPicture } from "./sample-picture.js";

/** The sample as it was asked, with its answer on it. */
export function editDialog(stored, onChange) {
  const sample = withPicture({ ...stored });
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  let isSaving = false;

  async function save(answer) {
    if (isSaving) return;
    isSaving = true;
    try {
      const body = { ...answer, answered_at: sample.answered_at };
      await call("PUT", url`/api/samples/${sample.id}/label`, body);
      node.close();
    } catch (error) {
      problem.textContent = error.message;
      reveal(problem);
    }
    isSaving = false;
    onChange();
  }

  const remove = () => {
    node.close();
    deleteDialog([sample], onChange);
  };
  const view = question(sample, save);
  view.draw();
  const drawn = () => JSON.stringify(sample.marks.changes());
  const drawnBefore = drawn();
  const node = dialog({
    title: "Stored label",
    wide: true,
    unsaved: () => drawn() !== drawnBefore,
    content: [
      !cameraNamed(sample.camera) &&
        h("p.notice.warn", "Its camera has been removed, so it can be deleted but not changed."),
      view.node,
      problem,
    ],
    tools: isAdmin() && h("button", { type: "button", onclick: remove }, "Delete"),
  }).closest("dialog");
  node.onkeydown = (event) => view.commands.handle(event);
  view.node.querySelector(".boxes").focus({ preventScroll: true });
}

export function changeDialog(samples, onChange) {
  const fitsAll = (choice) =>
    samples.every((sample) => choicesFor(sample).some((other) => isSame(choice, other)));
  if (samples.some(({ kind }) => kind === "frame"))
    return toast("A whole frame has no one class. Untick it, and open it to change it.", "bad");
  const choices = [...choicesFor(samples[0]).filter(fitsAll), { label: NOT_AN_OBJECT }];
  dialog({
    title: `Change ${count(samples.length, "label")}`,
    content: field(
      "New label",
      h(
        "select",
        { name: "choice" },
        choices.map((choice) => h("option", fullName(choice))),
      ),
      "Only classes that fit all of them are offered. Their boxes stay as they are.",
    ),
    confirm: "Change",
    submit: ({ choice }) =>
      call("PUT", "/api/labels", {
        samples: asSeen(samples),
        ...choices[choice.selectedIndex],
      }).finally(onChange),
  });
}

export const deleteDialog = (samples, onChange) =>
  dialog({
    title: `Delete ${count(samples.length, "label")}?`,
    content: h("p", "The models stop learning from what you delete. This cannot be undone."),
    confirm: "Delete",
    tone: "danger",
    submit: () =>
      call("POST", "/api/labels/delete", { samples: asSeen(samples) }).finally(onChange),
  });

export const takeBackDialog = ({ batch, camera, at, pictures }, onChange) =>
  dialog({
    title: "Take this import back?",
    content: h(
      "p",
      `This deletes the labels that it brought to ${camera} (${clock(at)}) on ` +
        `${count(pictures, "picture")}, with any changes to them. Classes that it added stay.`,
    ),
    confirm: "Take back",
    tone: "danger",
    submit: () => call("DELETE", url`/api/labels/imports/${batch}`).finally(onChange),
  });
