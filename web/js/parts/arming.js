import { call, get } from "../api.js";
import { h, render } from "../dom.js";
import { clock } from "../format.js";
import { isAdmin } from "../site.js";
import { every, newest } from "../timing.js";
import { attempt } from "./dialogs.js";

/** The site's arming switch. It follows changes made elsewhere, until `signal` aborts. */
export function armingSwitch(signal) {
  // A custom element, so that a page which redraws around it leaves it alone.
  const node = h("arming-switch");
  const load = newest(() => get("/api/site"), draw);

  function draw({ armed, disarmed_at }) {
    const toggle = () => call("PATCH", "/api/site", { armed: !armed }).then(load);
    render(
      node,
      h(
        "button.switch",
        {
          type: "button",
          role: "switch",
          "aria-label": "Armed",
          "aria-checked": String(armed),
          title: "While the site is disarmed, phones are told only of cameras that fail.",
          disabled: !isAdmin(),
          onclick: attempt(toggle),
        },
        h("span.track"),
        armed ? "Armed" : `Disarmed since ${clock(disarmed_at)}`,
      ),
    );
  }

  every(2000, signal, load);
  return node;
}
