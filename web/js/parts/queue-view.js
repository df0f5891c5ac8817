// The queue, one sample at a time.
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { every } from "../timing.js";
import { Commands } from "./commands.js";
import { NOT_AN_OBJECT } from "./label-choices.js";
import { LabelQueue } from "./label-queue.js";
import { savedNote } from "./label-sending.js";
import { empty } from "./layout.js";
import { question } from "./question.js";

/** `status` is where it says what has been saved here. */
export function queueView({ camera, signal, status }) {
  const node = h(".stack.answering");
  const queue = new LabelQueue(camera, draw);
  let shown = null;
  let view = null;
  /** From then on each picture is brought into view: it can be a screen above the buttons. */
  let hasStepped = false;

  const undo = () => step(() => queue.undo());
  const undoButton = (commands, selector) =>
    commands.button(selector, "u", "Undo", undo, { disabled: !queue.done.length });
  const moreTools = (commands) => [
    commands.button("button.plain", "s", "Skip", () => step(() => queue.next())),
    undoButton(commands, "button.plain"),
    savedNote(queue.done.filter(({ saved }) => saved).length),
  ];

  function draw() {
    const [first] = queue.waiting;
    // Nothing can be answered before its picture is there.
    const sample = first?.canBeSeen ? first : null;
    if (sample !== shown || !view) {
      const answer = (given) => queue.waiting[0] === sample && step(() => queue.next(given));
      view = sample ? question(sample, answer, moreTools) : { commands: new Commands() };
      node.replaceChildren(view.node ?? "");
    }
    if (sample) view.draw();
    else if (first) render(node, loading(view.commands));
    else if (queue.loaded) render(node, nothingToLabel(view.commands));
    render(status, tallyText(queue.done));
    if (hasStepped && sample !== shown)
      node.querySelector("h2")?.scrollIntoView({ block: "nearest" });
    shown = sample;
  }

  function step(take) {
    hasStepped = true;
    take();
  }

  const loading = (commands) =>
    empty(
      "label",
      "Loading the picture…",
      null,
      queue.done.length > 0 && undoButton(commands, "button"),
    );

  const nothingToLabel = (commands) =>
    empty(
      "label",
      "Nothing to label",
      "A camera asks here when it has missed something or is unsure, and now and then at random. " +
        "Questions that someone else has open are not shown.",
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
  if (!saved.length) return null;
  const corrected = ({ sample, answer }) =>
    answer.box ||
    answer.missed.length ||
    answer.wrong.length ||
    (sample.reason === "missed"
      ? answer.label !== NOT_AN_OBJECT
      : sample.kind === "crop" && answer.label !== sample.guess);
  return [
    h("b", `${count(saved.length, "answer")} saved`),
    `, of which ${saved.filter(corrected).length} corrected the camera.`,
  ];
}
