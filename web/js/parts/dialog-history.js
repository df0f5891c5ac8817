// While a dialog is open it has an entry of its own in the browser's history, so that Back closes
// it and does nothing else. The entry stays when the dialog closes in another way, because going
// back is asynchronous and would race with the user's next click. Back then passes over it.

/** The address of the page under the dialog, while the dialog's entry is the current one. */
let pageAddress = history.state?.over ? location.href : null;
let isSamePage = false;

/** Be on the dialog's entry, which shows `address`, or else the page's own. */
export function enterDialogEntry(address) {
  if (!history.state?.over) {
    pageAddress = location.href;
    history.replaceState({ under: true }, "");
    history.pushState({ over: true }, "");
  }
  history.replaceState({ over: true }, "", address ?? pageAddress);
}

export function restorePageAddress() {
  if (history.state?.over) history.replaceState({ over: true }, "", pageAddress);
}

/**
 * `onBack` says whether there was a dialog to close. `onLeave(stay, go)` says whether it keeps the
 * user from another page, by calling `stay`. Call this before the router listens.
 */
export function watchHistory({ onBack, onLeave }) {
  addEventListener("popstate", ({ state }) => {
    const isBack = Boolean(state?.under) && location.href === pageAddress;
    pageAddress = state?.over ? location.href : null;
    isSamePage = isBack && onBack();
    if (isBack && !isSamePage) history.back();
  });
  addEventListener("hashchange", (event) => {
    const stay = () => history.replaceState(null, "", event.oldURL);
    if (isSamePage || onLeave(stay, () => location.assign(event.newURL)))
      event.stopImmediatePropagation();
  });
}
