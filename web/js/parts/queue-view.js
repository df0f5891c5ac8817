// The queue, one sample at a time.
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { every } from "../timing.js";
import { Commands } from "./commands.js";
import { NOT_AN_OBJECT } from "./label-choices.js";
import { LabelQueue } from "./label-queue.js";
import { empty } from "./layout.js";
import { question } from "./question.js";

/** `status` is where it says what has been saved here. */
export function queueView({ camera, signal, status }) {
  const node = h(".stack");
  const queue = new LabelQueue(camera, draw);
  let shown = null;
  let view = null;

  const undoButton = (commands, selector) =>
    commands.button(selector, "u", "Undo", () => queue.undo(), { disabled: !queue.done.length });
  const moreTools = (commands) => [
    commands.button("button.plain", "s", "Skip", () => queue.next()),
    undoButton(commands, "button.plain"),
  ];

  function draw() {
    const [sample] = queue.waiting;
    if (sample !== shown) {
      const answer = (given) => queue.waiting[0] === sample && queue.next(given);
      view = sample ? question(sample, answer, moreTools) : { commands: new Commands() };
      node.replaceChildren(view.node ?? "");
    }
    if (sample) view.draw();
    else if (queue.loaded) render(node, nothingToLabel(view.commands));
    shown = sample;
    render(status, tallyText(queue.done));
  }

  const nothingToLabel = (commands) =>
    empty(
      "label",
      "Nothing to label",
      "Samples appear here when something is missed, a scene drifts or a model is unsure, with a " +
        "few random audits. Those that someone else has open are not shown.",
      queue.done.length > 0 && undoButton(commands, "button"),
      queue.skipped.length > 0 &&
        h(
          "button",
          { onclick: () => queue.askSkippedAgain() },
          `Ask the ${queue.skipped.length} skipped again`,
        ),
    );

  addEventListener("keydown", (event) => view.commands.handle(event), { signal });
  every(2000, signal, () => queue.fill());
  draw();
  return node;
}

function tallyText(done) {
  const saved = done.filter((step) => step.saved);
  if (!saved.length) return "No answers since you opened this page.";
  const corrected = ({ sample, answer }) =>
    answer.box ||
    answer.missed.length ||
    answer.wrong.length ||
    (sample.reason === "missed"
      ? answer.label !== NOT_AN_OBJECT
      : sample.kind === "crop" && answer.label !== sample.guess);
  return [
    h("b", `${count(saved.length, "answer")} saved`),
    ` since you opened this page, of which ${saved.filter(corrected).length} corrected the model.`,
  ];
}
