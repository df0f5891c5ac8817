import { h } from "../dom.js";
import { link, pageSwitch } from "./layout.js";

const TITLES = { label: "Label", lessons: "Lessons", models: "Models" };

/** The head of the Learning tab's pages. */
export const learningHead = (current, camera, ...tools) =>
  h(
    ".page-head",
    pageSwitch("Learning", TITLES, current, (name) => link(name, camera)),
    tools,
  );
