// A figure is never shown without what it was measured against, its count and its interval.
import { h } from "../dom.js";
import { clock, count, number, percent, width } from "../format.js";
import { site } from "../site.js";
import { link, pill, stat } from "./layout.js";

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
export function gain({ before, after }) {
  if (!known(after)) return h("p.hint", "Not scored: no labels were held out yet.");
  return h(
    ".gain",
    known(before) && scoreRow("Before", before, "quiet"),
    scoreRow(known(before) ? "After" : "Score", after, "accent"),
    h("p.hint", `${AGAINST[after.measure]}, ${sampleCount(after)}`),
  );
}

export function changePill({ before, after }) {
  if (!known(before) || !known(after)) return null;
  const points = Math.round(after.value * 100) - Math.round(before.value * 100);
  const tone = points < 0 ? "bad" : points > 0 ? "good" : "quiet";
  return pill(tone, `${points < 0 ? "−" : "+"}${Math.abs(points)} pts`);
}

/** Versions that won, newest first, each with its camera and stage. */
export const winners = (models) =>
  models
    .flatMap(({ camera, stage, versions }) =>
      versions.map((version) => ({ ...version, camera, stage })),
    )
    .filter(({ state }) => state !== "rejected")
    .sort((a, b) => b.created_at - a.created_at);

/** Each answer can make a version that only ties, and those would bury the real gains. */
export const isNews = ({ state, parent, before, after }) =>
  state === "pending" || parent == null || (known(before) && after.value > before.value);

export function gainList(versions, whenEmpty) {
  if (!versions.length) return h("p.hint", whenEmpty);
  const item = (version) =>
    h(
      "li.stack.tight",
      h(
        ".row",
        h(
          "a.clip",
          { href: link("models", version.camera) },
          h("b", `${version.stage} v${version.number}`),
          " ",
          site.cameras.length > 1 && h("span.hint", version.camera),
        ),
        h("span.grow"),
        version.state === "pending"
          ? pill("warn", "Needs approval")
          : h("time.hint", { style: "flex: none" }, clock(version.created_at)),
        changePill(version),
      ),
      gain(version),
      version.people_labels > 0 &&
        h("p.hint", `Trained on ${count(version.people_labels, "label")} from people`),
    );
  return h("ul.list", versions.map(item));
}
