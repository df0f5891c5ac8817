// What a crop can be called, and what the person called the last one.
import { isAdmin } from "../site.js";
import { NUMBER_KEYS } from "./commands.js";

export const NOT_AN_OBJECT = "not an object";
export const CHECKED = "checked";
const REJECTION = { label: NOT_AN_OBJECT, kind: null };

const lastAnswers = new Map();
const lastDrawn = new Map();

export const nameOf = ({ label, kind }) => kind ?? label;
export const fullName = ({ label, kind }) => (kind ? `${label}: ${kind}` : label);
export const isSame = (a, b) => a?.label === b?.label && (a?.kind ?? null) === (b?.kind ?? null);
const stageOf = ({ camera, stage }) => JSON.stringify([camera, stage]);

/** Each is `{label, kind}`. */
export const choicesFor = (sample) =>
  sample.subject === "object"
    ? sample.drawable
    : sample.classes.map((label) => ({ label, kind: null }));

/** What "yes" says: the label or the guess, or else the last answer or the first class. */
export function suggestionFor(sample) {
  const offered = [...choicesFor(sample), REJECTION];
  const candidates = [
    { label: sample.label, kind: sample.label_kind, source: "label" },
    { label: sample.guess, kind: null, source: "guess" },
    { ...lastAnswers.get(stageOf(sample)), source: "last" },
    { ...offered[0], source: "first" },
  ];
  return candidates.find((candidate) => offered.some((choice) => isSame(choice, candidate)));
}

/** A button for each answer to a crop. The `suggestion` among them is marked with `note`. */
export function choiceButtons(commands, sample, answer, { suggestion, note, disabled } = {}) {
  const button = (choice, key, text) => {
    const isSuggested = note && isSame(choice, suggestion);
    const selector = isSuggested ? "button.guessed" : "button";
    return commands.button(selector, key, text, () => answer(choice), {
      disabled: disabled || !isAdmin(),
      note: isSuggested ? note : choice.kind && choice.label,
    });
  };
  return [
    choicesFor(sample).map((choice, index) => button(choice, NUMBER_KEYS[index], nameOf(choice))),
    sample.subject !== "region" && button(REJECTION, "x", "Not an object"),
  ];
}

export function noteAnswer(sample, choice) {
  if (choice.label === NOT_AN_OBJECT) return;
  lastAnswers.set(stageOf(sample), choice);
  const pair = sample.drawable.find((one) =>
    sample.subject === "object" ? isSame(one, choice) : one.kind === choice.label,
  );
  if (pair) noteDrawn(sample, pair);
}

export const noteDrawn = ({ camera }, pair) => lastDrawn.set(camera, pair);

/** What a new box is, until the person says otherwise. */
export const classToDraw = ({ camera, drawable }) =>
  drawable.find((pair) => isSame(pair, lastDrawn.get(camera))) ?? drawable[0];
