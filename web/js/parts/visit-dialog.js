// One visit: its clip, each object that came, and the keys that go through a list of them.
import { get, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, fullTime } from "../format.js";
import { isAdmin } from "../site.js";
import { newest, sparingly } from "../timing.js";
import { Commands } from "./commands.js";
import { correctionPanel } from "./correction.js";
import { closeDialog, dialog, retitle, reveal, toast } from "./dialogs.js";
import { visitsLink } from "./event-filters.js";
import { eventMedia } from "./event-media.js";
import { facts, link } from "./layout.js";
import { markReviewed, whoCame } from "./visit-card.js";

// A visit ends after a pause of 30 s, and its last clip may take a while longer.
const GROWS_FOR_S = 120;
const MOST_OBJECTS = 24;

/**
 * `list` has `neighbour(id, by)` and `update(visit)`, as a `pagedList` does.
 * It opens at the event `eventId`, such as the one that an alert told of, or else at its start.
 */
export async function visitDialog(id, list, eventId) {
  const read = (key) => get(url`/api/visits/${key}`);
  let visit = await read(id);
  // A double click asks twice.
  if (document.querySelector("dialog[open]")) return;
  const asked = visit.events.find((event) => event.id === eventId);
  let chosen = visit.objects.find(({ track }) => track === asked?.track) ?? visit.best;
  let isBusy = false;
  let commands = new Commands();
  const closed = new AbortController();
  const media = eventMedia();
  const objects = h(".visitors", { role: "group", "aria-label": "Who came" });
  const details = h(".stack");
  const tools = h(".contents");
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const correction = correctionPanel({
    onAsk: () => media.showPicture(),
    onCorrection: () => reload(),
  });

  const reload = newest(
    () => read(visit.id),
    (now) => {
      if (now.id !== visit.id) return;
      visit = now;
      chosen = now.objects.find(({ track }) => track === chosen.track) ?? now.best;
      draw();
      list.update(now).catch(console.debug);
    },
  );

  /** One at a time, or a second press would dismiss a visit that nobody has seen. */
  const act = (action) => async () => {
    if (isBusy) return;
    isBusy = problem.hidden = true;
    await action().catch((error) => {
      problem.textContent = error.message;
      reveal(problem);
    });
    isBusy = false;
  };

  async function step(by) {
    const other = await list.neighbour(visit.id, by);
    if (!other) return false;
    visit = await read(other.id);
    chosen = visit.best;
    // New ones ignore the rest of a double click, which would dismiss this visit unseen.
    commands = new Commands();
    draw();
    return true;
  }

  const stepOrSay = (by) =>
    act(async () => {
      if (!(await step(by)))
        throw new Error(`There is no ${by > 0 ? "older" : "newer"} visit in this list.`);
    });

  async function mark(reviewed) {
    const marked = await markReviewed([visit], reviewed);
    await reload();
    if (!marked.length) throw new Error("More has happened in this visit. Look again first.");
    if (!reviewed || (await step(1))) return;
    closeDialog(form);
    toast("That was the last visit in this list.");
  }

  function choose(event) {
    chosen = event;
    draw();
    media.seek(visit.events.find(({ track }) => track === event.track).at);
  }

  function objectButton(event) {
    const { track, snapshot, what, dismissed } = event;
    return h(
      "button",
      {
        type: "button",
        "data-key": track,
        "aria-pressed": `${track === chosen.track}`,
        class: dismissed && "dismissed",
        onclick: () => choose(event),
      },
      snapshot && h("img", { src: `${snapshot}&crop=true`, alt: "", loading: "lazy" }),
      h("span.clip", what),
    );
  }

  function draw() {
    if (closed.signal.aborted) return;
    const { camera, started_at, last_at, places, reviewed, clips } = visit;
    retitle(form, whoCame(visit), visitsLink({ visit: visit.id }));
    media.show(visit.id, chosen, clips, visit.id === id ? asked?.at : null);
    correction.show(chosen);
    objects.hidden = visit.objects.length < 2;
    // In the order that they came, which a better picture or a correction does not change.
    const tracks = [...new Set(visit.events.map(({ track }) => track))];
    const inTurn = visit.objects
      .slice(0, MOST_OBJECTS)
      .sort((a, b) => tracks.indexOf(a.track) - tracks.indexOf(b.track));
    render(objects, inTurn.map(objectButton));
    render(
      details,
      facts({
        Camera: h("a.link", { href: link("camera", camera) }, camera),
        Time: fullTime(started_at),
        "Last event": last_at - started_at >= 1 && clock(last_at),
        Places: places.join(", "),
      }),
    );
    commands.clear();
    commands.bind("w", correction.ask);
    render(
      tools,
      commands.button("button", "p", "Previous", stepOrSay(-1)),
      commands.button("button", "n", "Next", stepOrSay(1)),
      isAdmin() &&
        (reviewed
          ? commands.button(
              "button",
              "u",
              "Mark as new",
              act(() => mark(false)),
            )
          : commands.button(
              "button.primary",
              "d",
              "Dismiss",
              act(() => mark(true)),
            )),
    );
    if (reviewed) commands.bind("d", stepOrSay(1));
  }

  const form = dialog({
    title: whoCame(visit),
    wide: true,
    tools,
    content: h(
      ".event-detail",
      h(".stack.tight", media.node, objects),
      h(".stack", details, correction.node, problem),
    ),
    onClose: () => closed.abort(),
  });
  form.closest("dialog").addEventListener("keydown", (event) => commands.handle(event));
  // The focus stays on the dialog itself, so that its keys work whichever buttons come and go.
  form.tabIndex = -1;
  form.addEventListener("focusout", () =>
    setTimeout(
      () => document.activeElement === document.body && form.focus({ preventScroll: true }),
    ),
  );
  form.focus();
  draw();
  sparingly(2000, closed.signal, async () => {
    if (Date.now() / 1000 - visit.last_at < GROWS_FOR_S) await reload();
  });
}
