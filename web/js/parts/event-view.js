// One event: its tile in a list, and the dialog in which it is looked at and corrected.
import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, duration, percent } from "../format.js";
import { cameraNamed, isAdmin } from "../site.js";
import { attempt, dialog } from "./dialogs.js";
import { icon } from "./icons.js";
import { facts, link, pill } from "./layout.js";
import { teachDialog } from "./teach.js";
import { EVENT_KINDS } from "./vocabulary.js";

const GOOD_NEWS = ["online", "clear", "recovered"];

const remarks = ({ confirmed, correction, dismissed, late, attributes }) => [
  // Its text names only the first class.
  ...Object.values(attributes)
    .slice(1)
    .map((name) => pill("info", name)),
  !confirmed && !dismissed && pill("warn", "Unconfirmed"),
  correction && pill("violet", dismissed ? "Not an object" : "Corrected"),
  late && pill("warn", "Late"),
];

export function eventTile(event, onclick) {
  const { id, kind, label, text, camera, at, snapshot, dismissed } = event;
  const isState = kind === "health" || kind === "drift";
  const tone = !isState ? "quiet" : GOOD_NEWS.includes(label) ? "good" : "warn";
  return h(
    "li",
    { "data-key": id },
    h(
      "button.card.tile.event",
      { onclick, class: dismissed && "dismissed" },
      snapshot
        ? h(".screen", h("img", { src: `${snapshot}&crop=true`, alt: "", loading: "lazy" }))
        : h(
            ".screen.blank",
            { class: tone },
            icon({ health: "cameras", drift: "models" }[kind] ?? "events"),
          ),
      h(
        ".tile-text",
        h("b", { title: text }, text),
        h(".parts.hint", h("span.clip", camera), h("time", clock(at))),
      ),
      h(".remarks", remarks(event)),
    ),
  );
}

export async function eventDialog(id, onCorrection) {
  const path = url`/api/events/${id}`;
  let event = await get(path);
  // A double click asks twice.
  if (document.querySelector("dialog[open]")) return;
  let isAsking = false;
  const picture = h(".event-picture");
  const details = h(".stack");
  const correcting = h(".stack.tight");
  const problem = h("p.notice.bad", { role: "alert", hidden: true });
  const button = (selector, text, onclick) => h(selector, { type: "button", onclick }, text);

  function ask(value) {
    isAsking = value;
    draw();
    correcting.querySelector("button")?.focus();
  }

  async function correct(method, body) {
    problem.hidden = true;
    try {
      event = await call(method, `${path}/correction`, body);
    } catch (error) {
      return Object.assign(problem, { hidden: false, textContent: error.message });
    }
    ask(false);
    onCorrection(event);
  }

  function correction() {
    const { choices, correction, dismissed } = event;
    if (!isAdmin() || !choices.length) return null;
    if (correction)
      return [
        h(
          "p.notice.good",
          { role: "status" },
          dismissed ? "It is no longer counted." : ["It now counts as ", h("b", correction), "."],
          " The camera learns from this.",
        ),
        button("button", "Undo", () => correct("DELETE")),
      ];
    if (!isAsking) return button("button", "This is wrong", () => ask(true));
    // The answers appear under the pointer, where the second half of a double click would land.
    const answer = (label) =>
      button(
        "button",
        h("span.clip", label),
        ({ detail }) => detail < 2 && correct("PUT", { label }),
      );
    return [
      h("h3", "What is it really?"),
      h(".answers", choices.map(answer)),
      button("button.plain", "It was right", () => ask(false)),
    ];
  }

  function draw() {
    form.querySelector("h2").textContent = event.text;
    render(picture, event.snapshot && boxed(event));
    render(
      details,
      h(".row", { hidden: !remarks(event).some(Boolean) }, remarks(event)),
      !event.confirmed &&
        !event.dismissed &&
        h("p.hint", "No second look has borne this out, so it is not counted."),
      eventFacts(event),
    );
    render(correcting, correction());
  }

  const form = dialog({
    title: event.text,
    wide: Boolean(event.snapshot),
    tools:
      isAdmin() &&
      event.snapshot &&
      cameraNamed(event.camera) &&
      button(
        "button",
        "Teach from this picture",
        attempt(() => teachDialog(event.camera, id)),
      ),
    content: h(".event-detail", picture, h(".stack", details, correcting, problem)),
  });
  draw();
}

function boxed({ snapshot, box, text }) {
  const [x1, y1, x2, y2] = (box ?? []).map((part) => part * 100);
  const style = `left: ${x1}%; top: ${y1}%; width: ${x2 - x1}%; height: ${y2 - y1}%`;
  return h(".boxes", h("img", { src: snapshot, alt: text }), box && h(".box.asked", { style }));
}

const classesOf = ({ attributes, guesses }) =>
  Object.entries(attributes).map(([stage, name]) =>
    guesses.includes(stage) ? `${name} (a first guess)` : name,
  );

const eventFacts = (event) =>
  facts({
    Camera: h("a.link", { href: link("camera", event.camera) }, event.camera),
    Time: new Date(event.at * 1000).toLocaleString([], {
      dateStyle: "medium",
      timeStyle: "medium",
      hourCycle: "h23",
    }),
    Kind: EVENT_KINDS[event.kind],
    Seen: event.box && [...new Set([event.label, ...classesOf(event)])].join(", "),
    Score: event.score != null && percent(event.score),
    Place: event.place,
    Direction: event.direction,
    Stayed: event.dwell_s && duration(event.dwell_s),
  });
