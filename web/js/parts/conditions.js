// The kinds of lighting that a camera remembers, each with the versions that it uses there.
import { h } from "../dom.js";
import { capital } from "../format.js";
import { card, pill } from "./layout.js";
import { modelPath } from "./model-actions.js";

export const conditionName = ({ name, number }) => capital(name || `condition ${number}`);

/** A camera's models share its conditions. */
export function conditionsCard(models) {
  const [first] = models;
  if (!first?.conditions.length) return null;
  const chip = (condition) => {
    const { number, active, has_image } = condition;
    return h(
      "li.condition",
      { class: active && "active", "data-key": number },
      has_image && h("img", { src: `${modelPath(first)}/conditions/${number}/image`, alt: "" }),
      h(
        "div",
        h(".row", h("b", conditionName(condition)), active && pill("accent", "Now")),
        models.map((model) => h("p.hint", `${model.stage}: ${usedIn(model, number)}`)),
      ),
    );
  };
  const node = card(
    "Remembered conditions",
    "The camera keeps versions for each kind of lighting, such as day and night, and switches to them when it returns.",
    h("ul.conditions", first.conditions.map(chip)),
  );
  node.dataset.key = " conditions";
  return node;
}

function usedIn({ conditions, versions, pinned }, condition) {
  const number = conditions.find((known) => known.number === condition)?.version;
  if (number == null) return "no version yet";
  const isDamaged = versions.some((each) => each.number === number && each.state === "damaged");
  if (isDamaged) return "its file is damaged, so another version will be used";
  return pinned ? `v${number}, pinned` : `v${number}`;
}
