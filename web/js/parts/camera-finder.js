import { call } from "../api.js";
import { h, render } from "../dom.js";
import { reveal } from "./dialogs.js";
import { pill } from "./layout.js";

/** The button that searches the server's networks, and its results. `onPick` gets one of them. */
export function cameraFinder(onPick) {
  const results = h("div", { role: "status", hidden: true });
  const button = h("button", { type: "button", onclick: search }, "Find cameras");

  function say(...content) {
    render(results, content);
    reveal(results);
  }

  async function search() {
    button.disabled = true;
    say(h("p.notice.quiet", "Looking for cameras…"));
    try {
      const { cameras, asked_from } = await call("POST", "/api/onvif/discover");
      const list = h(".stack.tight", h("b", "Choose a camera"), h("ul.found", cameras.map(row)));
      say(cameras.length ? list : noneFound(asked_from));
    } catch (error) {
      say(h("p.notice.bad", error.message));
    }
    button.disabled = false;
  }

  function row(camera) {
    const { name, model, host, added } = camera;
    const onclick = () => {
      results.hidden = true;
      onPick(camera);
    };
    return h(
      "li",
      h(
        "button",
        { type: "button", onclick },
        h("b.clip", name || model || "Camera"),
        h("span.hint.clip.grow", host, name && !name.includes(model) && ` · ${model}`),
        added.length > 0 && h("span", { title: added.join(", ") }, pill("quiet", "Added")),
      ),
    );
  }

  return { button, results };
}

const noneFound = (askedFrom) =>
  h(
    ".notice.warn.stack.tight",
    h("b", "No camera answered. Type its IP address below instead."),
    h(
      "p",
      "The search reaches only the server’s own network",
      askedFrom.length > 0 && ` (its address is ${askedFrom.join(" and ")})`,
      ". It does not cross to another subnet or VLAN, and in Docker it needs host networking. ",
      "Many cameras also come with ONVIF switched off in their settings.",
    ),
  );
