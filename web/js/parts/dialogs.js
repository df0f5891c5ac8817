import { h } from "../dom.js";

export function toast(text, tone = "good") {
  const node = h("p.notice", { class: tone }, text);
  document.querySelector("#toasts").append(node);
  setTimeout(() => node.remove(), tone === "bad" ? 9000 : 4000);
}

/** Wrap a click handler so that a refusal is shown to the user. */
export const attempt = (action) => (event) =>
  action(event).catch((error) => toast(error.message, "bad"));

/** A modal form. It closes once `submit(fields)` succeeds, and otherwise shows why it failed. */
export function dialog({ title, content, confirm, submit, tools, tone = "primary", wide = false }) {
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const button = confirm && h("button", { class: tone }, confirm);
  const cancel = h(
    "button",
    { type: "button", onclick: () => node.close() },
    confirm ? "Cancel" : "Close",
  );
  const form = h(
    "form.stack",
    { onsubmit },
    h("h2", title),
    content,
    problem,
    h("footer", tools, cancel, button),
  );
  const node = h(
    "dialog",
    { class: wide && "wide", "aria-label": title, onclose: () => node.remove() },
    form,
  );

  async function onsubmit(event) {
    event.preventDefault();
    button.disabled = problem.hidden = true;
    try {
      await submit(form.elements);
      node.close();
    } catch (error) {
      problem.textContent = error.message;
      problem.hidden = false;
    }
    button.disabled = false;
  }

  document.body.append(node);
  node.showModal();
  return form;
}
