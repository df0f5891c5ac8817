// A destination's weekly hours: the control that sets them, and how they read.
import { h } from "../dom.js";
import { capital } from "../format.js";
import { ticked } from "./choices.js";
import { field } from "./layout.js";

const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
const NIGHT = { days: DAYS, start: "22:00", end: "06:00" };
const MODES = { any: "Any time", nights: "Nights", chosen: "Chosen days and hours" };
// A time field has no 24:00.
const [MIDNIGHT, DAY_END] = ["00:00", "24:00"];

const isDaily = ({ days }) => days.length === DAYS.length;

export const hoursText = (hours) =>
  hours
    .map((period) => {
      const { days, start, end } = period;
      const span = start === MIDNIGHT && end === DAY_END ? "all day" : `${start} to ${end}`;
      return `${isDaily(period) ? "Every day" : days.map(capital).join(", ")} ${span}`;
    })
    .join("; ");

function modeOf(hours) {
  if (hours.length === 0) return "any";
  const [first] = hours;
  return hours.length === 1 && isDaily(first) && first.end < first.start ? "nights" : "chosen";
}

/** `read()` gives the hours as the API takes them. `zone()` names the clock that they follow. */
export function hoursControl(hours, zone) {
  const option = ([value, text]) => h("option", { value, selected: value === modeOf(hours) }, text);
  const mode = h(
    "select",
    { onchange: draw, "aria-label": "Hours" },
    Object.entries(MODES).map(option),
  );
  const periods = h(".stack", (hours.length ? hours : [NIGHT]).map(periodRow));
  const hint = h("p.hint");
  const add = h("button", { type: "button", onclick: addPeriod }, "Add hours");
  const details = h("fieldset.stack.tight.hours", periods, hint, h(".row.chosen", add));

  function periodRow({ days, start, end }) {
    const time = (value) => h("input", { type: "time", value, required: true });
    const day = (value) =>
      h(
        "label.choice",
        h("input", { type: "checkbox", name: "days", value, checked: days.includes(value) }),
        capital(value),
      );
    const remove = () => {
      if (periods.children.length > 1) row.remove();
      else mode.value = "any";
      draw();
    };
    const row = h(
      ".stack.tight",
      h(".choices.chosen", DAYS.map(day)),
      h(
        ".period",
        field("From", time(start)),
        field("Until", time(end === DAY_END ? MIDNIGHT : end)),
        h("button.plain.chosen", { type: "button", onclick: remove, "aria-label": "Remove" }, "×"),
      ),
    );
    return row;
  }

  function addPeriod() {
    periods.append(periodRow({ days: ["sat", "sun"], start: MIDNIGHT, end: DAY_END }));
    draw();
  }

  function draw() {
    const isChosen = mode.value === "chosen";
    details.hidden = details.disabled = mode.value === "any";
    for (const row of [...periods.children].slice(1)) row.hidden = !isChosen;
    for (const part of details.querySelectorAll(".chosen")) part.hidden = !isChosen;
    const overnight = isChosen
      ? " Hours that run past midnight belong to the day they start on."
      : "";
    hint.textContent = `By the clock in ${zone()}. Nothing is sent outside these hours.${overnight}`;
  }

  function read() {
    if (mode.value === "any") return [];
    return [...periods.children]
      .filter((row) => !row.hidden)
      .map((row) => {
        const [start, end] = [...row.querySelectorAll("[type=time]")].map(({ value }) => value);
        const days = mode.value === "chosen" ? ticked(row, "days") : DAYS;
        return { days, start, end: end === MIDNIGHT ? DAY_END : end };
      });
  }

  draw();
  return { node: h(".stack.tight", field("Hours", mode), details), read, draw };
}
