// The overview's first three questions: is every camera watching, what happened, and is it
// getting better.
import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { clock, count, number, percent } from "../format.js";
import { isAdmin, site, watch, watching } from "../site.js";
import { every, newest, sparingly } from "../timing.js";
import { attempt } from "./dialogs.js";
import { asked, visitsLink } from "./event-filters.js";
import { link, shownState } from "./layout.js";
import { winners } from "./scores.js";
import { isStale } from "./snapshot.js";
import { visitCard } from "./visit-card.js";
import { visitDialog } from "./visit-dialog.js";

const MOST_NAMED = 3;
const LATEST_VISITS = 6;
const DAY_S = 86_400;

const question = (text) => h("section.card", { "aria-label": text });
const answer = (node, tone, headline, ...more) =>
  render(node, h("h2.hint", node.ariaLabel), h("p.headline", { class: tone }, headline), more);
const to = (href, text) => h("a.link", { href }, text);

export function watchingAnswer(signal) {
  const node = question("Is every camera watching?");
  let alerts;

  function draw() {
    const { cameras } = site;
    const troubled = cameras.filter(troubleOf).sort((a, b) => a.paused - b.paused);
    const named = (camera) =>
      h("p", to(link("camera", camera.name), camera.name), ` ${troubleOf(camera)}`);
    answer(
      node,
      ...verdict(troubled, cameras.length),
      troubled.slice(0, MOST_NAMED).map(named),
      troubled.length > MOST_NAMED &&
        h("p", to("#/cameras", `${troubled.length - MOST_NAMED} more`)),
      alerts && h("p", alertsNote(...alerts)),
    );
  }

  watch(signal, draw);
  every(2000, signal, async () => {
    alerts = await Promise.all([get("/api/destinations"), get("/api/site")]);
    draw();
  });
  return node;
}

/** The tone and the headline. */
function verdict(troubled, total) {
  if (!troubled.length) return ["good", total === 1 ? "Yes" : `Yes, all ${total}`];
  if (troubled.every((camera) => shownState(camera) === "strained")) return ["warn", "Not fully"];
  if (troubled.every(isStarting)) return ["quiet", "Starting"];
  const well = total - troubled.length;
  const isOnlyPaused = troubled.every(({ paused }) => paused);
  return [isOnlyPaused ? "quiet" : "bad", well ? `No, only ${well} of ${total}` : "No"];
}

const isStarting = ({ state, error }) => state === "connecting" && !error;

function troubleOf(camera) {
  const { state, error, fault, frame_age_s } = camera;
  if (isStarting(camera)) return `is starting. ${camera.note}`;
  if (["paused", "offline", "connecting"].includes(state)) return `is ${state}.`;
  if (fault) return `sees nothing: its picture is ${fault}.`;
  if (error) return `has a problem. ${error}`;
  if (frame_age_s == null || isStale(camera)) return "is waiting for a picture.";
  return watching(camera)?.strained ? "may miss things: the machine is too busy." : null;
}

function alertsNote(destinations, { armed }) {
  const enabled = destinations.filter((each) => each.enabled);
  const failing = enabled.filter(({ status }) => !["ok", "connecting"].includes(status.state));
  const names = (some) => to("#/alerts", some.map(({ name }) => name).join(", "));
  if (failing.length) return [h("b.bad.toned", "Alerts are not reaching "), names(failing), "."];
  const unmatched = enabled.filter(({ warnings }) => warnings.length);
  if (unmatched.length) return [h("b.warn.toned", "Check the filters of "), names(unmatched), "."];
  const silenced = enabled.filter(({ only_when_armed }) => only_when_armed && !armed);
  if (silenced.length)
    return [h("b.warn.toned", "Disarmed: "), "no visits go to ", names(silenced), "."];
  if (enabled.length) return ["Alerts go to ", names(enabled), "."];
  return ["Nobody is alerted. ", isAdmin() && to("#/alerts", "Get alerts on your phone")];
}

/** `strip` holds the latest visits. */
export function happenedAnswer(signal) {
  const node = question("What happened?");
  const strip = h("ul.events.latest", { "aria-label": "Latest visits", hidden: true });
  const visits = (span, limit) => get(`/api/visits${query({ ...asked({ span }), limit })}`);
  let latest = [];
  let isPressed = false;
  const list = {
    neighbour: async (id, by) => latest[latest.findIndex((visit) => visit.id === id) + by],
    update: () => load(),
  };

  const load = newest(
    () => Promise.all([visits("", LATEST_VISITS), visits("night", "0")]),
    ([day, night]) => {
      answer(
        node,
        day.unreviewed ? "accent" : "quiet",
        day.unreviewed
          ? to(visitsLink({ unreviewed: "yes" }), `${count(day.unreviewed, "visit")} to review`)
          : day.total
            ? "All reviewed"
            : "Nothing",
        h(
          "p",
          to(visitsLink({ span: "night" }), "Last night"),
          `: ${count(night.total, "visit")}.`,
        ),
        h("p", to(visitsLink({}), "Last 24 hours"), `: ${count(day.total, "visit")}.`),
      );
      const isHeld = isPressed || strip.matches(":hover") || document.querySelector("dialog");
      const now = (visit) => day.visits.find(({ id }) => id === visit.id) ?? visit;
      latest = isHeld ? latest.map(now) : day.visits;
      strip.hidden = !latest.length;
      render(
        strip,
        latest.map((visit) =>
          visitCard(
            visit,
            attempt(() => visitDialog(visit.id, list)),
          ),
        ),
      );
    },
  );

  strip.onpointerdown = () => (isPressed = true);
  strip.onpointerup = strip.onpointercancel = strip.onpointerleave = () => (isPressed = false);
  answer(node, "quiet", "…");
  sparingly(3000, signal, load);
  return { node, strip };
}

/** `show` takes the site's models. It says yes only for a gain that is beyond chance. */
export function betterAnswer() {
  const node = question("Is it getting better?");

  function show(models) {
    const since = Date.now() / 1000 - DAY_S;
    const hurt = site.cameras.filter((camera) => shownState(camera) === "degraded");
    const versions = winners(models).filter(({ number }) => number != null);
    const gains = versions.filter(
      ({ change, state, before, created_at }) =>
        change === "better" && state !== "pending" && before?.count > 0 && created_at > since,
    );
    const help = isAdmin() && h("p", to(link("label"), "Answer a few questions"), " to help it.");
    if (hurt.length) {
      const names = hurt.slice(0, MOST_NAMED).map(({ name }) => name);
      const text = `The scene has changed at ${names.join(", ")}, so it is learning again.`;
      return answer(node, "warn", "Relearning", h("p", text), help);
    }
    if (gains.length) {
      const improved = new Set(gains.map(({ camera }) => camera)).size;
      const where = site.cameras.length > 1 ? `, at ${count(improved, "camera")}` : "";
      return answer(node, "good", `Yes${where}`, h("p", gainText(gains[0])), help);
    }
    if (versions.length)
      return answer(
        node,
        "quiet",
        "No clear change",
        h("p", "In the last 24 hours, no new model has clearly beaten the one before."),
        help,
      );
    answer(
      node,
      "quiet",
      "Too early to say",
      h("p", "Each camera learns from what passes it. A quiet one can take days."),
      help,
    );
  }

  answer(node, "quiet", "…");
  return { node, show };
}

function gainText({ camera, before, after, created_at }) {
  const against =
    after.measure === "agreement" ? "agrees with the general detector" : "matches your answers";
  return [
    to(link("models", camera), camera),
    ` now ${against} on ${percent(after.value)}, up from ${percent(before.value)}`,
    h("span.hint", ` (${number(after.count)} samples, ${clock(created_at)})`),
  ];
}
