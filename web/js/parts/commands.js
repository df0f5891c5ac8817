// Buttons that have a key.
import { h } from "../dom.js";

export const NUMBER_KEYS = "1234567890";
/** The longest double click that systems allow by default, and too short to judge a picture in. */
const DOUBLE_TAP_MS = 500;

/** Whether a click may be the rest of a double click that changed the page at `changedAt`. */
export const isSecondTap = ({ detail, pointerType }, changedAt) =>
  (detail > 1 || pointerType === "touch") && performance.now() - changedAt < DOUBLE_TAP_MS;

export class Commands {
  #byKey = new Map();
  #madeAt = performance.now();

  clear() {
    this.#byKey.clear();
  }

  bind(key, run) {
    if (key) this.#byKey.set(key.toLowerCase(), run);
  }

  button(selector, key, text, run, { disabled = false, note, pressed } = {}) {
    if (!disabled) this.bind(key, run);
    const shortcut =
      key && h("kbd", { "aria-hidden": "true" }, key.length > 1 ? key : key.toUpperCase());
    const onclick = (event) => {
      // The rest of a double click would answer what nobody has seen.
      if (isSecondTap(event, this.#madeAt)) return;
      // Or Enter would press this button again.
      if (event.detail) event.currentTarget.blur();
      run();
    };
    return h(
      selector,
      { type: "button", onclick, disabled, "aria-keyshortcuts": key, "aria-pressed": pressed },
      shortcut,
      h("span.clip", text),
      note && h("span.hint.note", note),
    );
  }

  /** Run the command of a `keydown` event, unless it is meant for a field or a dialog on top. */
  handle(event) {
    const { target, key } = event;
    const dialog = target.closest("dialog");
    const isElsewhere =
      target.closest("input:not([type=checkbox]), select") ||
      (dialog && dialog !== event.currentTarget) ||
      (key === "Enter" && target.closest("button:not(.box), a"));
    const run = this.#byKey.get(key.toLowerCase());
    if (isElsewhere || !run || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    // A held key would label samples that nobody has seen.
    if (!event.repeat) run();
  }
}
