// A figure is never shown without what it was measured against, its count and its interval.
import { h } from "../dom.js";
import { clock, number, percent, width } from "../format.js";
import { site } from "../site.js";
import { link, pill, stat } from "./layout.js";
import { holdNotice, proofView } from "./proof.js";

const AGAINST = {
  accuracy: "Accuracy on random audits",
  agreement: "Agreement with the teacher",
  held_out: "Against people’s held-out labels",
};

const known = (score) => score?.count > 0;
// The joiner and the fixed spaces keep each part on one line.
export const sampleCount = (score) => `n\u00a0=\u00a0${number(score.count)}`;
export const evidence = (score) =>
  `${Math.round(score.low * 100)}–\u2060${percent(score.high)}, ${sampleCount(score)}`;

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
  if (!known(after)) return h("p.hint", "Not scored: no labels were held out yet.");
  const isNoise = known(before) && change === "unclear";
  return h(
    ".gain",
    known(before) && scoreRow("Before", before, "quiet"),
    scoreRow(known(before) ? "After" : "Score", after, isNoise ? "quiet" : "accent"),
    h("p.hint", `${AGAINST[after.measure]}, ${sampleCount(after)}`),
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
  return pill(isBetter ? "good" : "bad", `${isBetter ? "+" : "−"}${points} pts`);
}

/** Versions that won, newest first, each with its model. So too a proof that has no version. */
export const winners = (models) =>
  models
    .flatMap((model) => {
      const { camera, stage, proof } = model;
      const won = model.versions.filter(({ state }) => state !== "rejected");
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
        !isTaught(version) && changePill(version),
      ),
      isTaught(version) ? proofView(version.model) : gain(version),
      (isTaught(version) || version.state === "pending") && holdNotice(version.model),
    );
  return h("ul.list", shown.map(item));
}
