import { h } from "../dom.js";

/** Whether a lesson has enough examples, and what to show it next. */
export const lessonNeeds = ({ enough, needs }) =>
  h(
    "p.notice",
    { class: enough ? "good" : "info" },
    enough && h("b", "Enough examples. "),
    needs.join(" "),
  );

export const lessonSort = ({ kind, subject }) =>
  ({
    object: "An object",
    classes: `Kinds of ${subject ?? "every object"}`,
    states: "States of a region",
  })[kind];
