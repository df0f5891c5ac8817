// "This is wrong": what an event's object really was.
import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { cameraNamed, isAdmin } from "../site.js";
import { attempt, reveal } from "./dialogs.js";
import { teachDialog } from "./teach.js";

export function correctionPanel({ onAsk, onCorrection }) {
  const body = h(".stack.tight");
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const button = (selector, text, onclick) => h(selector, { type: "button", onclick }, text);
  let event;
  /** The answers on offer, while it asks. */
  let choices;

  const canAsk = () => isAdmin() && event.box && cameraNamed(event.camera);
  const reporting = (action) => (clicked) => {
    problem.hidden = true;
    return action(clicked).catch((error) => {
      problem.textContent = error.message;
      reveal(problem);
    });
  };

  const ask = reporting(async () => {
    if (!canAsk() || event.correction) return;
    const asked = event;
    const detail = await get(url`/api/events/${asked.id}`);
    if (event.track !== asked.track) return;
    onAsk();
    offer(detail.choices);
    reveal(body);
  });

  function offer(answers) {
    choices = answers;
    draw();
    body.querySelector("button")?.focus({ preventScroll: true });
  }

  const correct = (method, label) =>
    reporting(async ({ detail }) => {
      // The next buttons appear under the pointer, where a double click's second half would land.
      if (detail > 1) return;
      const now = await call(method, url`/api/events/${event.id}/correction`, label && { label });
      if (now.id === event.id) event = now;
      offer(null);
      await onCorrection(now);
    });

  function content() {
    const { id, camera, snapshot, correction, dismissed } = event;
    if (choices)
      return [
        h("h3", "What is in the box?"),
        h(
          ".answers",
          choices.map((label) => button("button", h("span.clip", label), correct("PUT", label))),
        ),
        button("button.plain", "It was right", () => offer(null)),
      ];
    return [
      correction && [
        h(
          "p.notice.good",
          { role: "status" },
          dismissed ? "It is no longer counted." : ["It now counts as ", h("b", correction), "."],
          " The camera learns from this.",
        ),
        button("button", "Undo", correct("DELETE")),
      ],
      !correction && canAsk() && button("button", "This is wrong", ask),
      snapshot &&
        button(
          "button.plain",
          "Teach from this picture",
          attempt(() => teachDialog(camera, id)),
        ),
    ];
  }

  const draw = () => render(body, isAdmin() && cameraNamed(event.camera) && content());

  return {
    node: h(".stack.tight", body, problem),
    ask,
    show(shown) {
      if (shown.track !== event?.track) choices = null;
      event = shown;
      draw();
    },
  };
}
