import { h } from "../dom.js";
import { enterDialogEntry, restorePageAddress, watchHistory } from "./dialog-history.js";

const DISCARD = "Discard your changes?";
/** The dialogs that are shown, the topmost last. */
const stack = [];
const shown = () => stack.filter(({ node }) => node.open);
export const hasUnsaved = () => shown().some(({ isUnsaved }) => isUnsaved());

export function toast(text, tone = "good") {
  const node = h("p.notice", { class: tone }, text);
  const toasts = document.querySelector("#toasts");
  toasts.append(node);
  // Only a popover that is shown later lies above an open dialog.
  toasts.popover = "manual";
  toasts.togglePopover(false);
  toasts.togglePopover(true);
  setTimeout(() => node.remove(), tone === "bad" ? 9000 : 4000);
}

/** Wrap a click handler so that a refusal is shown to the user. */
export const attempt = (action) => (event) =>
  action(event).catch((error) => toast(error.message, "bad"));

/** Show a part of a dialog, scrolled clear of the buttons that stick to its bottom. */
export function reveal(node) {
  const footer = node.closest("dialog")?.querySelector("form > footer");
  node.hidden = false;
  node.style.scrollMarginBlock = `12px ${(footer?.offsetHeight ?? 0) + 12}px`;
  node.scrollIntoView({ block: "nearest" });
}

/** For `unsaved`: whether any named field differs from how it was made. */
export const isEdited = (form) => [...form.elements].some((each) => each.name && differs(each));

function differs(field) {
  if (field.matches("[type=checkbox], [type=radio]")) return field.checked !== field.defaultChecked;
  if (field.matches("input, textarea")) return field.value !== field.defaultValue;
  if (!field.matches("select")) return false;
  const first = [...field.options].find((option) => option.defaultSelected) ?? field.options[0];
  return Boolean(first) && !first.selected;
}

/**
 * A modal form. It closes once `submit(fields, signal)` succeeds, and otherwise shows why it
 * failed. `signal` aborts if the user closes it meanwhile. If `submit` does not take the signal,
 * the user is told that they were too late.
 *
 * While `unsaved(form)` holds, the user is asked before Escape, Cancel, Back or another page
 * discards it. `address` is shown in the address bar while it is open.
 */
export function dialog(options) {
  const { title, content, confirm, submit, tools, unsaved, address, onClose } = options;
  const { tone = "primary", wide = false, cancel = confirm ? "Cancel" : "Close" } = options;
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const button = confirm && h("button", { class: tone }, confirm);
  // To stop what is being sent cannot wait for a question.
  const onclick = () => (running ? close() : dismiss());
  const form = h(
    "form.stack",
    { onsubmit },
    h("h2", title),
    content,
    problem,
    h("footer", tools, h("button", { type: "button", onclick }, cancel), button),
  );
  const node = h("dialog", { class: wide && "wide", "aria-label": title, oncancel, onclose }, form);
  const isUnsaved = () => Boolean(unsaved?.(form));
  const entry = { node, address, isUnsaved, dismiss };
  let running, question;
  let mustReopen = false;

  function close() {
    running?.abort();
    node.close();
  }

  function dismiss() {
    if (isUnsaved()) question = askToDiscard(close);
    else close();
  }

  // A phone's Back gesture. Twice in a row, the browser does not let it be refused.
  function oncancel(event) {
    event.preventDefault();
    if (event.cancelable) dismiss();
    else mustReopen = isUnsaved();
  }

  function onclose() {
    if (mustReopen) {
      mustReopen = false;
      return node.showModal();
    }
    running?.abort();
    if (question) closeDialog(question);
    stack.splice(stack.indexOf(entry), 1);
    node.remove();
    showAddress();
    onClose?.();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (!submit || running) return;
    running = new AbortController();
    const { signal } = running;
    button.disabled = problem.hidden = true;
    try {
      await submit(form.elements, signal);
      if (signal.aborted && submit.length < 2) toast("It was too late to cancel that.", "warn");
      node.close();
    } catch (error) {
      problem.textContent = error.message;
      if (!signal.aborted) reveal(problem);
      else if (error.status) toast(error.message, "bad");
    }
    running = null;
    button.disabled = false;
  }

  stack.push(entry);
  document.body.append(node);
  node.showModal();
  showAddress();
  return form;
}

/** Close the dialog of this form, without asking. */
export const closeDialog = (form) => form.closest("dialog").close();

/** For a dialog that goes on to show something else. */
export function retitle(form, title, address) {
  const entry = stack.find(({ node }) => node.contains(form));
  if (!entry) return;
  form.querySelector("h2").textContent = entry.node.ariaLabel = title;
  entry.address = address;
  showAddress();
}

/** What is left to do after a change, which must not fade away as a toast does. */
export function showNotices(notices) {
  const content = notices.map((text) => h("p.notice.warn", text));
  if (notices.length) dialog({ title: "Saved. Check your alerts", content });
}

const askToDiscard = (discard) =>
  dialog({
    title: DISCARD,
    content: h("p", "They have not been saved."),
    cancel: "Keep editing",
    confirm: "Discard",
    tone: "danger",
    submit: discard,
  });

function showAddress() {
  if (shown().length) enterDialogEntry(shown().findLast(({ address }) => address)?.address);
  else restorePageAddress();
}

watchHistory({
  onBack() {
    const top = shown().at(-1);
    top?.dismiss();
    showAddress();
    return Boolean(top);
  },
  onLeave(stay, go) {
    if (!hasUnsaved()) return false;
    stay();
    if (shown().at(-1).node.ariaLabel === DISCARD) return true;
    askToDiscard(() => {
      shown().forEach(({ node }) => node.close());
      go();
    });
    return true;
  },
});

// Left to the browser, a second Escape closes a dialog whatever it holds.
addEventListener("keydown", (event) => {
  const top = shown().at(-1);
  if (!top || event.key !== "Escape" || event.defaultPrevented || event.isComposing) return;
  event.preventDefault();
  if (!event.repeat) top.dismiss();
});
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
