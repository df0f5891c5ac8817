// The scenes that a camera remembers, each with what training for it has gained.
import { url } from "../api.js";
import { h } from "../dom.js";
import { capital, percent } from "../format.js";
import { card, pill } from "./layout.js";
import { sampleCount } from "./scores.js";

/** A camera's stages share its conditions. */
export function conditionsCard(camera, models) {
  const [first] = models;
  if (!first?.conditions.length) return null;
  const path = url`/api/cameras/${camera}/stages/${first.stage}/conditions`;
  const chip = ({ number, name, active, has_image }) =>
    h(
      "li.condition",
      { class: active && "active", "data-key": number },
      has_image && h("img", { src: `${path}/${number}/image`, alt: "" }),
      h(
        "div",
        h(".row", h("b", capital(name || `condition ${number}`)), active && pill("accent", "Now")),
        models.map((model) => newestFor(model, number)),
      ),
    );
  return card(
    "Remembered conditions",
    "When one of these scenes returns, its models come back without retraining.",
    h("ul.conditions", first.conditions.map(chip)),
  );
}

function newestFor({ stage, versions }, condition) {
  const version = versions.find(
    (v) => v.condition === condition && !["pending", "rejected", "damaged"].includes(v.state),
  );
  if (!version) return h("p.hint", `${stage}: no version of its own`);
  const { before, after } = version;
  const scores = [before, after].filter((score) => score?.count).map(({ value }) => percent(value));
  const change = after?.count ? `: ${scores.join(" to ")}, ${sampleCount(after)}` : "";
  return h("p.hint", `${stage} v${version.number}${change}`);
}
