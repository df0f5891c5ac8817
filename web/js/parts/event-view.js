// One event: its tile in a list, and the dialog in which it is looked at and corrected.
import { get, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, duration, fullTime, percent } from "../format.js";
import { correctionPanel } from "./correction.js";
import { dialog, retitle } from "./dialogs.js";
import { eventMedia } from "./event-media.js";
import { icon } from "./icons.js";
import { facts, link, pill } from "./layout.js";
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

/** `blank` stands in where there is no `snapshot`. */
export function pictureTile(tile) {
  const { id, onclick, snapshot, text, detail, camera, at, look, remarks } = tile;
  const { blank = h(".screen.blank.quiet", icon("events")) } = tile;
  return h(
    "li",
    { "data-key": id },
    h(
      "button.card.tile.event",
      { onclick, class: look },
      snapshot
        ? h(".screen", h("img", { src: `${snapshot}&crop=true`, alt: "", loading: "lazy" }))
        : blank,
      h(
        ".tile-text",
        h("b", { title: text }, text),
        detail,
        h(".parts.hint", h("span.clip", camera), h("time", clock(at))),
      ),
      h(".remarks", remarks),
    ),
  );
}

export function eventTile(event, onclick) {
  const symbol = { health: "cameras", drift: "models" }[event.kind];
  const tone = GOOD_NEWS.includes(event.label) ? "good" : "warn";
  return pictureTile({
    ...event,
    onclick,
    blank: symbol && h(".screen.blank", { class: tone }, icon(symbol)),
    look: event.dismissed && "dismissed",
    remarks: remarks(event),
  });
}

export async function eventDialog(id, onCorrection) {
  const first = await get(url`/api/events/${id}`);
  // A double click asks twice.
  if (document.querySelector("dialog[open]")) return;
  const media = eventMedia();
  const details = h(".stack");
  const correction = correctionPanel({
    onAsk: media.showPicture,
    onCorrection(event) {
      draw(event);
      onCorrection(event);
    },
  });

  function draw(event) {
    retitle(form, event.text);
    media.show(id, event, event.clips);
    correction.show(event);
    render(
      details,
      h(".row", { hidden: !remarks(event).some(Boolean) }, remarks(event)),
      !event.confirmed &&
        !event.dismissed &&
        h("p.hint", "No second look has borne this out, so it is not counted."),
      eventFacts(event),
    );
  }

  const hasMedia = Boolean(first.snapshot) || first.clips.length > 0;
  const form = dialog({
    title: first.text,
    wide: hasMedia,
    content: h(
      hasMedia ? ".event-detail" : "div",
      hasMedia && media.node,
      h(".stack", details, correction.node),
    ),
  });
  draw(first);
  // A clip may hold several events, and the picture says which one this is.
  media.showPicture();
}

const classesOf = ({ attributes, guesses }) =>
  Object.entries(attributes).map(([stage, name]) =>
    guesses.includes(stage) ? `${name} (a first guess)` : name,
  );

const eventFacts = (event) =>
  facts({
    Camera: h("a.link", { href: link("camera", event.camera) }, event.camera),
    Time: fullTime(event.at),
    Kind: EVENT_KINDS[event.kind],
    Seen: event.box && [...new Set([event.label, ...classesOf(event)])].join(", "),
    Score: event.score != null && percent(event.score),
    Place: event.place,
    Direction: event.direction,
    Stayed: event.dwell_s && duration(event.dwell_s),
  });
