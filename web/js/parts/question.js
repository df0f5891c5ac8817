// One sample on screen: its crop, its frame, and the keys that answer it.
import { h, render } from "../dom.js";
import { clock, percent } from "../format.js";
import { isAdmin } from "../site.js";
import { DRAWING_HELP, boxEditor } from "./box-editor.js";
import { Commands, NUMBER_KEYS } from "./commands.js";
import { FrameMarks, isDrawn } from "./frame-marks.js";
import {
  CHECKED,
  choiceButtons,
  fullName,
  isSame,
  nameOf,
  noteAnswer,
  suggestionFor,
} from "./label-choices.js";
import { pill } from "./layout.js";
import { newClassDialog } from "./new-class.js";
import { drawCrop, shapeOf } from "./sample-picture.js";

export const REASONS = {
  missed: ["pink", "Missed", "Something moved here that the camera missed or boxed badly."],
  drifted: ["warn", "Scene changed", "It looks unlike what the camera has learned from."],
  uncertain: ["violet", "Unsure", "The camera is not sure of this one."],
  audit: ["info", "Random check", "Picked at random, to measure how often the camera is right."],
  taught: ["accent", "Taught", "Drawn on a live frame or an event."],
  corrected: ["accent", "Corrected event", "Someone said that this event was wrong."],
  imported: ["quiet", "Imported", "It came from a file of labels."],
};
const MENDING_KEYS = " Arrows move it, and Shift with the arrows sizes it.";

/** Returns `{node, commands, draw}`. `moreTools(commands)` makes buttons to go beside its own. */
export function question(sample, onAnswer, moreTools = () => null) {
  const isCrop = sample.kind === "crop";
  const canDraw = isAdmin() && sample.drawable.length > 0 && sample.subject !== "region";
  // They stay with the sample, through a skip or an undo.
  const marks = (sample.marks ??= new FrameMarks(sample));
  const commands = new Commands();
  const editor = boxEditor({
    image: sample.picture,
    width: sample.width,
    height: sample.height,
    shape: shapeOf(sample),
    onDraw: canDraw ? redrawn((box) => marks.add(box)) : null,
    scrolls: true,
  });
  const crop = h("canvas.crop", {
    width: 400,
    height: 400,
    hidden: !isCrop,
    role: "img",
    "aria-label": "The object, enlarged",
  });
  const answers = h(".answers");
  const selection = h(".row.wrap.selection");
  const tools = h(".tools");
  const [tone, reason, why] = REASONS[sample.reason] ?? ["quiet", sample.reason, ""];
  const title = isCrop ? "What is this?" : "Are these boxes right?";
  const about = `${sample.camera}, ${clock(sample.asked_at)}. ${why}`;
  const node = h(
    "section.card",
    { "data-sample": sample.id },
    h(".card-head", h("div", h(".row", h("h2", title), pill(tone, reason)), h("p.hint", about))),
    h(".question", h(".stack", crop, answers), h(".stack", editor.node, selection)),
    tools,
  );
  let isMagnified = false;
  marks.selected = null;

  function redrawn(change) {
    return (...given) => {
      change(...given);
      draw();
    };
  }

  function answer({ label, kind = null }) {
    if (isCrop) noteAnswer(sample, { label, kind });
    return onAnswer({ label, kind, ...marks.changes() });
  }

  function yesButton(text, choice) {
    if (isAdmin()) commands.bind("y", () => answer(choice));
    const options = { disabled: !isAdmin() };
    return commands.button("button.primary.yes", "Enter", text, () => answer(choice), options);
  }

  function cropAnswers() {
    const suggestion = suggestionFor(sample);
    const note = {
      label: "its label",
      guess: sample.guess_score == null ? "guess" : `guess, ${percent(sample.guess_score)}`,
      last: "as before",
    }[suggestion.source];
    const name = h("b", nameOf(suggestion));
    return [
      h("p", note ? ["Is it ", name, "?"] : ["The camera has no guess. Is it ", name, "?"]),
      yesButton("Yes, that is right", suggestion),
      choiceButtons(commands, sample, answer, { suggestion, note }),
    ];
  }

  function frameAnswers() {
    for (const mark of canDraw ? marks.marks : [])
      commands.bind(
        NUMBER_KEYS[mark.index],
        redrawn(() => marks.strike(mark)),
      );
    const summary = marks.summary();
    return [
      h(
        "p",
        "Draw a box round anything that was missed. Select a box to adjust it, or to strike it out.",
        h("span.keys-only", " A box’s number strikes it out too."),
      ),
      yesButton(summary ? `Done: ${summary}` : "Yes, that is right", { label: CHECKED }),
    ];
  }

  function selectionControls() {
    const mark = marks.selected;
    if (editor.isArmed()) return h("p.hint", "Drag on the frame, from one corner to the other.");
    if (!mark) return h("p.hint", "Select a box to adjust it, or draw one round a missed object.");
    if (mark === marks.own)
      return h("p.hint", "Drag the box or a corner.", h("span.keys-only", MENDING_KEYS));
    const { drawable } = sample;
    const chosen = drawable.findIndex((pair) => isSame(pair, mark));
    const rename = redrawn((index) => marks.rename(mark, drawable[index % drawable.length]));
    const onchange = (event) => {
      rename(event.target.selectedIndex);
      editor.node.focus({ preventScroll: true });
    };
    const option = (pair, index) => h("option", { selected: index === chosen }, fullName(pair));
    const strike = redrawn(() => marks.strike(mark));
    commands.bind("Backspace", strike);
    return [
      h(
        "select",
        { onchange, "aria-label": "What this box is", "data-key": `${mark.box} ${chosen}` },
        drawable.map(option),
      ),
      commands.button("button.plain.keys-only", "c", "Next class", () => rename(chosen + 1)),
      commands.button(
        "button.plain",
        "Delete",
        isDrawn(mark) ? "Delete this box" : mark.isStruck ? "Put it back" : "Strike it out",
        strike,
      ),
    ];
  }

  function boxTools() {
    const subject = marks.selected ?? marks.own;
    const selectNext = redrawn(() => {
      marks.selectNext();
      if (isMagnified) editor.magnify(marks.selected?.box);
      editor.node.focus({ preventScroll: true });
    });
    const magnify = redrawn(() => {
      isMagnified = !isMagnified;
      editor.magnify(isMagnified ? subject.box : null);
    });
    const startDraft = () => {
      render(selection, h("p.hint", DRAWING_HELP));
      editor.startDraft();
    };
    return [
      canDraw && [
        commands.button("button.plain.keys-only", "m", "Select a box", selectNext),
        commands.button("button.plain.keys-only", "b", "Draw by keyboard", startDraft),
        commands.button("button.plain", "d", "Draw a box", redrawn(editor.arm), {
          pressed: `${editor.isArmed()}`,
        }),
      ],
      commands.button("button.plain", "z", "Zoom", magnify, {
        disabled: !subject && !isMagnified,
        pressed: `${isMagnified}`,
      }),
    ];
  }

  function draw() {
    commands.clear();
    render(answers, isCrop ? cropAnswers() : frameAnswers());
    render(selection, canDraw && selectionControls());
    render(
      tools,
      moreTools(commands),
      isCrop &&
        sample.extendable &&
        commands.button("button.plain", "n", "New class", () => newClassDialog(sample, answer), {
          disabled: !isAdmin(),
        }),
      boxTools(),
    );
    editor.show(marks.outlines(canDraw ? draw : null));
    if (isCrop) sample.ready.then((ok) => ok && drawCrop(crop, sample, marks.own.box));
  }

  return { node, commands, draw };
}
