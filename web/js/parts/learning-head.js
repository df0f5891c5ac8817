import { h } from "../dom.js";
import { link } from "./layout.js";

const TITLES = { label: "Label", lessons: "Lessons", models: "Models" };

/** The head of the Learning tab's pages. Their switch is also the title, so it takes no room. */
export function learningHead(current, camera, ...tools) {
  const item = ([name, title]) => {
    const isCurrent = name === current;
    const anchor = h("a", { href: link(name, camera), "aria-current": isCurrent && "page" }, title);
    return isCurrent ? h("h1", anchor) : anchor;
  };
  const pages = Object.entries(TITLES).map(item);
  return h(".page-head", h(".page-switch", { role: "group", "aria-label": "Learning" }, pages), tools);
}
