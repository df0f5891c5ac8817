// Crops that look alike, labelled together.
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { isAdmin } from "../site.js";
import { every } from "../timing.js";
import { ARROWS } from "./box-editor.js";
import { Commands } from "./commands.js";
import { toast } from "./dialogs.js";
import { choiceButtons, nameOf, noteAnswer, suggestionFor } from "./label-choices.js";
import { inTurn, putUntilAnswered, savedNote, takeBack, unsentIds } from "./label-sending.js";
import { asSeen, askFor } from "./labeller.js";
import { empty } from "./layout.js";
import { newClassDialog } from "./new-class.js";
import { cropAddress } from "./sample-picture.js";

/** `status` is where it says what has been saved here. */
export function cropGrid({ camera, signal, status }) {
  const node = h(".stack.answering");
  /** Steps that can be undone: `{group, saved}`, with nothing saved for a skip. */
  const done = [];
  /** Samples, each with its `tile` and the `tick` on it. Null until the first have come. */
  let group = null;
  let commands = new Commands();
  /** The change that is under way, as a promise. */
  let changing = null;
  let answers = h("div");

  const skipped = () => done.flatMap((step) => (step.saved ? [] : step.group.map(({ id }) => id)));
  const savedCount = () => done.reduce((sum, step) => sum + (step.saved?.length ?? 0), 0);
  const ticked = () => group.filter(({ tick }) => tick.checked);
  const ask = (showing) =>
    askFor("/api/samples/similar", { camera, showing, skipped: [...skipped(), ...unsentIds()] });

  /** One change at a time, and no key counts until the next crops can be seen. */
  function change(task) {
    if (changing) return;
    node.setAttribute("aria-busy", "true");
    changing = task()
      .catch((error) => toast(error.message, "bad"))
      .then(() => {
        changing = null;
        node.removeAttribute("aria-busy");
        draw();
      });
    draw();
  }

  async function showNext() {
    let samples = [];
    try {
      samples = await ask();
      await Promise.all(samples.map(makeTile));
    } finally {
      show(samples);
    }
  }

  async function makeTile(sample) {
    const picture = h("img", { src: cropAddress(sample), alt: "" });
    const name = `Picture ${sample.id}`;
    sample.tick = h("input", { type: "checkbox", checked: true, "aria-label": name });
    sample.tile = h("label.crop-tile", { "data-crop": sample.id }, picture, sample.tick);
    await picture.decode().catch(() => setAvailable(sample, false));
  }

  function setAvailable({ tick }, isAvailable) {
    tick.disabled = !isAvailable;
    tick.checked &&= isAvailable;
  }

  /** It also renews their reservation. Tiles stay where they are, under the person's finger. */
  async function refresh() {
    if (changing) return;
    const asked = group;
    const fresh = await ask(asked?.map(({ id }) => id));
    if (changing || asked !== group) return;
    if (!fresh.length && group?.length !== 0) return show([]);
    if (!group?.length) return fresh.length && change(showNext);
    const available = new Set(fresh.map(({ id }) => id));
    for (const sample of group) setAvailable(sample, available.has(sample.id));
    draw();
  }

  const answer = ({ label, kind }) =>
    change(async () => {
      const chosen = ticked();
      const step = { group };
      // At once, so that it can be undone while it waits for the network.
      done.push(step);
      try {
        const body = { samples: asSeen(chosen), label, kind };
        step.saved = await inTurn(chosen, () => putUntilAnswered("/api/labels", body));
      } catch (error) {
        done.pop();
        throw new Error(`Those answers were not saved. ${error.message}`);
      }
      noteAnswer(step.group[0], { label, kind });
      await showNext();
    });

  const skip = () =>
    change(() => {
      done.push({ group });
      return showNext();
    });

  async function undo() {
    const step = done.at(-1);
    await changing;
    if (!step || step !== done.at(-1)) return;
    change(async () => {
      // One that is refused can never be undone, and must not stand before the others.
      if (step.saved)
        await inTurn(step.saved, () => takeBack(step.saved)).finally(() => done.pop());
      else done.pop();
      show(step.group);
    });
  }

  function tickAll() {
    const checked = !ticked().length;
    for (const { tick } of group) tick.checked = checked && !tick.disabled;
    draw();
  }

  function show(samples) {
    const followsAnother = Boolean(group?.length);
    group = samples;
    commands = new Commands();
    answers = h(".grid-answers");
    if (group.length) {
      const [{ camera: name, stage }] = group;
      const hint = `${name} · ${stage}. Untick the odd ones, and label the rest together.`;
      const head = h(".card-head", h("div", h("h2", "What are these?"), h("p.hint", hint)));
      const tiles = h(
        ".crop-tiles",
        { onchange: draw },
        group.map(({ tile }) => tile),
      );
      node.replaceChildren(h("section.card", head, tiles, answers));
    } else node.replaceChildren(answers);
    draw();
    // On a phone the buttons can be a screen below the crops that come next.
    if (followsAnother) node.querySelector("h2").scrollIntoView({ block: "nearest" });
  }

  function draw() {
    commands.clear();
    const saved = savedCount();
    render(status, saved > 0 && h("b", `${count(saved, "answer")} saved`));
    if (group) render(answers, group.length ? controls() : nothingAlike());
  }

  function controls() {
    const chosen = ticked();
    const disabled = !chosen.length || !isAdmin();
    const sample = { ...group[0], guess: commonestGuess(chosen.length ? chosen : group) };
    const suggestion = suggestionFor(sample);
    const note = { guess: "guess", last: "as before" }[suggestion.source];
    const yes = `Yes, ${chosen.length === 1 ? "it is" : `all ${chosen.length} are`}`;
    if (!disabled) commands.bind("y", () => answer(suggestion));
    return [
      h(
        ".row.wrap",
        commands.button(
          "button.primary",
          "Enter",
          `${yes}: ${nameOf(suggestion)}`,
          () => answer(suggestion),
          { disabled },
        ),
        choiceButtons(commands, sample, answer, { suggestion, note, disabled }),
      ),
      h(
        ".tools",
        commands.button("button.plain", "s", "Skip", skip),
        commands.button("button.plain", "u", "Undo", undo, { disabled: !done.length }),
        commands.button("button.plain", "a", chosen.length ? "Untick all" : "Tick all", tickAll),
        sample.extendable &&
          commands.button("button.plain", "n", "New class", () => newClassDialog(sample, answer), {
            disabled,
          }),
        h("span.hint", `${chosen.length} of ${group.length} ticked`),
        savedNote(savedCount()),
      ),
    ];
  }

  const nothingAlike = () =>
    empty(
      "label",
      "Nothing to label here",
      "Objects that look alike are shown here together. The Queue has the other questions.",
      done.length > 0 && commands.button("button", "u", "Undo", undo),
    );

  function onKey(event) {
    const arrow = ARROWS[event.key];
    if (!arrow || !group?.length || event.altKey || event.target.closest("select, dialog"))
      return commands.handle(event);
    event.preventDefault();
    const columns = group.filter(({ tile }) => tile.offsetTop === group[0].tile.offsetTop).length;
    const at = group.findIndex(({ tick }) => tick === event.target);
    group[at < 0 ? 0 : at + arrow[0] + arrow[1] * columns]?.tick.focus();
  }

  addEventListener("keydown", onKey, { signal });
  change(showNext);
  every(3000, signal, refresh);
  return node;
}

function commonestGuess(samples) {
  const votes = (guess) => samples.filter((sample) => sample.guess === guess).length;
  const guesses = samples.map(({ guess }) => guess).filter(Boolean);
  return guesses.sort((a, b) => votes(b) - votes(a))[0];
}
