// A figure is never shown without what it was measured against, its count and its interval.
import { h } from "../dom.js";
import { clock, count, percent, width } from "../format.js";
import { site } from "../site.js";
import { link, pill, stat } from "./layout.js";
import { holdNotice } from "./model-actions.js";
import { proofView } from "./proof.js";

const AGAINST = {
  accuracy: "How often it was right in random checks",
  agreement: "How well it agrees with the teacher",
  held_out: "How well it agrees with people’s answers",
};

const known = (score) => score?.count > 0;
// The joiner and the fixed spaces keep each part on one line.
const checks = (score) => count(score.count, "check").replace(" ", "\u00a0");
export const evidence = (score) =>
  `likely\u00a0${Math.round(score.low * 100)}–\u2060${percent(score.high)}, from\u00a0${checks(score)}`;

export const figure = (score) =>
  known(score)
    ? [h("b", percent(score.value)), " ", h("span.hint", evidence(score))]
    : h("span.hint", "unknown");

/** The weakest of `rows` of {camera, stage, score}: an average would hide a camera in trouble. */
export function lowestStat(name, rows, whenUnknown) {
  const scored = rows
    .filter(({ score }) => known(score))
    .sort((a, b) => a.score.value - b.score.value);
  if (!scored.length) return stat(name, "unknown", whenUnknown);
  const [{ camera, stage, score }] = scored;
  const where = [camera, stage].filter(Boolean).join(" · ");
  return stat(
    scored.length > 1 ? `${name}, lowest` : name,
    percent(score.value),
    `${where}: ${evidence(score)}`,
  );
}

function scoreRow(name, score, tone) {
  const interval = `left: ${(score.low * 100).toFixed(1)}%; ${width(score.high - score.low)}`;
  return [
    h("span.hint", name),
    h(
      ".range",
      { class: tone, role: "img", title: evidence(score), "aria-label": evidence(score) },
      h("i", { style: width(score.value) }),
      h("u", { style: interval }),
    ),
    h("b", percent(score.value)),
  ];
}

/** A version beside the model that it challenged, on the same held-out labels. */
export function gain({ before, after, change }) {
  if (!known(after))
    return h("p.hint", "Not tested: there were too few labels to keep some aside.");
  const isNoise = known(before) && change === "unclear";
  return h(
    ".gain",
    known(before) && scoreRow("Before", before, "quiet"),
    scoreRow(known(before) ? "After" : "Score", after, isNoise ? "quiet" : "accent"),
    h("p.hint", `${AGAINST[after.measure]}, in ${checks(after)}`),
  );
}

/** Points are given only for a change beyond the noise, and in colour only on people's labels. */
export function changePill({ before, after, change }) {
  if (!known(before) || !known(after)) return null;
  if (change === "unclear") return pill("quiet", "No clear change");
  const isBetter = change === "better";
  if (after.measure === "agreement")
    return pill("quiet", `${isBetter ? "Closer to" : "Further from"} the teacher`);
  const points = Math.abs(Math.round(after.value * 100) - Math.round(before.value * 100));
  return pill(isBetter ? "good" : "bad", `${isBetter ? "+" : "−"}${count(points, "point")}`);
}

/** Whether what it learned is in use or awaits approval: not refused, lost or rolled back. */
function counts({ conditions, serving }, { number, state, condition }) {
  if (state !== "retired") return state === "serving" || state === "pending";
  return number <= (conditions.find((known) => known.number === condition)?.version ?? serving);
}

/** Versions that won and still count, newest first, each with its model. So too a lone proof. */
export const winners = (models) =>
  models
    .flatMap((model) => {
      const { camera, stage, proof } = model;
      const won = model.versions.filter((version) => counts(model, version));
      const rows = won.length || !proof ? won : [{ created_at: proof.began_at }];
      return rows.map((version) => ({ ...version, camera, stage, model }));
    })
    .sort((a, b) => b.created_at - a.created_at);

/** Each answer can make a version that only ties, and those would bury the real gains. */
export const isNews = ({ number, state, parent, change }) =>
  number != null && (state === "pending" || parent == null || change === "better");

/** What people's labels did is told by their proof, once for each stage, never by agreement. */
export function gainList(versions, whenEmpty) {
  const isTaught = (version) => version.number == null || version.people_labels > 0;
  const firstTaught = ({ model }) => versions.find((v) => v.model === model && isTaught(v));
  const shown = versions.filter((v) => !isTaught(v) || v === firstTaught(v));
  if (!shown.length) return h("p.hint", whenEmpty);
  const item = (version) =>
    h(
      "li.stack.tight",
      h(
        ".row",
        h(
          "a.clip",
          { href: link("models", version.camera) },
          h("b", version.stage, !isTaught(version) && ` v${version.number}`),
          " ",
          site.cameras.length > 1 && h("span.hint", version.camera),
        ),
        h("span.grow"),
        h("time.hint", { style: "flex: none" }, clock(version.created_at)),
      ),
      !isTaught(version) && h(".row", changePill(version)),
      !isTaught(version) && gain(version),
      isTaught(version) &&
        (version.model.proof || version.state !== "pending") &&
        proofView(version.model),
      (isTaught(version) || version.state === "pending") && holdNotice(version.model),
    );
  return h("ul.list", shown.map(item));
}
