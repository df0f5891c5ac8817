import { h } from "../dom.js";

/** Tick boxes for a filter in which none means all. `chosen` may hold more than is on offer. */
export function choices({ title, name, offered, chosen, text = (value) => value, onchange }) {
  const values = [...new Set([...offered, ...chosen])];
  const box = (value) =>
    h(
      "label.choice",
      h("input", { type: "checkbox", name, value, checked: chosen.includes(value) }),
      h("span.clip", text(value)),
    );
  return (
    values.length > 0 &&
    h(
      "fieldset.choices",
      { onchange, "data-key": name },
      h("legend", title, h("span.hint", " all, unless you choose")),
      values.map(box),
    )
  );
}

export const ticked = (within, name) =>
  [...within.querySelectorAll(`[name=${name}]:checked`)].map((box) => box.value);

export const check = (name, text, checked) =>
  h("label.row", h("input", { type: "checkbox", name, checked }), text);
