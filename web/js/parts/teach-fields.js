// The part of the teaching dialog that says what a box is.
import { h, render } from "../dom.js";
import { NOT_AN_OBJECT } from "./label-choices.js";
import { field } from "./layout.js";

const KINDS = {
  class: { title: "A class", noun: "class", example: "ours" },
  object: { title: "An object", noun: "object", example: "wheelie bin" },
  state: { title: "A region’s state", noun: "state", example: "open" },
};
const NEW = "";
const option = (value, text, chosen) => h("option", { value, selected: value === chosen }, text);
const distinct = (values) => [...new Set(values)];

/** `camera()` is its present state, and `lessons()` the site's. `onName` gets a known name. */
export function teachFields({ camera, lessons, onName, onRegion }) {
  const detects = () => camera().stages.some(({ kind }) => kind === "detect");
  const objectStages = () =>
    camera().stages.filter(({ kind, upstream }) => kind === "classify" && upstream !== "regions");
  const regions = () => camera().regions.filter(({ image }) => !image);
  const chosen = {
    kind: detects() ? "class" : "state",
    stage: objectStages()[0]?.name ?? NEW,
    region: regions()[0]?.name ?? NEW,
    subject: null,
    lesson: NEW,
  };
  /** What the camera took the box for, if it reported it. */
  let seenAs;
  /** The stage that was last chosen or taught, which comes back with a box that fits it. */
  let wanted = chosen.stage;
  const node = h(".stack");
  const typed = (name) => node.querySelector(`input[name=${name}]`)?.value.trim() ?? "";
  const text = (title, name, placeholder, hint) =>
    keyed(name, field(title, h("input", { name, placeholder, autocomplete: "off" }), hint));

  function keyed(key, element) {
    element.dataset.key = `${chosen.kind} ${key}`;
    return element;
  }

  function choose(values) {
    Object.assign(chosen, values);
    wanted = values.stage ?? wanted;
    draw();
    if ("region" in values || "kind" in values) onRegion();
  }

  /** A stage of vehicles is no place for a person, so the choices go with the box. */
  function follow(label) {
    seenAs = label;
    const fits = ({ objects }) => objects.includes(label);
    const stage = objectStages().find(({ name }) => name === wanted);
    chosen.stage = wanted;
    if (label && stage && !fits(stage)) chosen.stage = objectStages().find(fits)?.name ?? NEW;
    if (label && objectOf(chosen.subject) !== label) chosen.subject = label;
    draw();
  }

  const objectOf = (name) =>
    objectStages().find(({ classes }) => classes.includes(name))?.objects[0] ?? name;

  function renaming() {
    const stage = objectStages().find(({ name }) => name === chosen.stage);
    const objects = stage?.objects ?? [objectOf(chosen.subject ?? subjects()[0])];
    if (!seenAs || objects.includes(seenAs)) return null;
    const told = `The camera took this box for ${seenAs}. This also teaches that it is ${objects[0]}.`;
    return keyed("renaming", h("p.notice.warn", told));
  }

  function menu(title, name, options) {
    const onchange = (event) => choose({ [name]: event.target.value });
    const shown = options.map(([value, label]) => option(value, label, chosen[name]));
    const select = h("select", { onchange, "aria-label": title }, shown);
    return keyed(`${name} ${chosen[name]}`, field(title, select));
  }

  const subjects = () =>
    distinct([...camera().looks_for, ...objectStages().flatMap(({ classes }) => classes)]);
  const stateLessons = () => lessons().filter(({ kind }) => kind === "states");

  function stageName() {
    if (chosen.kind === "class") return chosen.stage;
    if (chosen.region === NEW) return chosen.lesson;
    const own = regions().map(({ lesson }) => lesson);
    const lesson = regions().find(({ name }) => name === chosen.region)?.lesson;
    const stages = camera().stages.filter(({ upstream }) => upstream === "regions");
    return lesson ?? stages.find(({ name }) => !own.includes(name))?.name ?? NEW;
  }

  function names() {
    const isOn = ({ kind, name }) => kind === "object" && camera().lessons.includes(name);
    const own = lessons().filter(isOn);
    if (chosen.kind === "object")
      return distinct([...camera().looks_for, ...own.map(({ name }) => name)]);
    const stage = camera().stages.find(({ name }) => name === stageName());
    const lesson = lessons().find(({ name }) => name === stageName());
    return stage?.classes ?? lesson?.classes.map(({ name }) => name) ?? [];
  }

  const classFields = () => [
    menu("Stage", "stage", [
      ...objectStages().map(({ name }) => [name, name]),
      [NEW, "A new stage of my own…"],
    ]),
    chosen.stage === NEW && [
      text("Its name", "newStage", "owner", "It sees colours as well as shapes."),
      menu(
        "It tells apart each",
        "subject",
        subjects().map((name) => [name, name]),
      ),
    ],
    renaming(),
  ];

  const stateFields = () => [
    menu("Region", "region", [
      ...regions().map(({ name }) => [name, name]),
      [NEW, "A new region…"],
    ]),
    chosen.region === NEW && [
      text("Its name", "newRegion", "gate"),
      stateLessons().length > 0 &&
        menu("Its states", "lesson", [
          [NEW, "New ones"],
          ...stateLessons().map(({ name }) => [name, `Those of ${name}`]),
        ]),
    ],
  ];

  function draw() {
    const { noun, example } = KINDS[chosen.kind];
    const isFirst = chosen.kind !== "object" && !names().length;
    const kindButton = ([kind, { title }]) =>
      h(
        "button",
        {
          type: "button",
          "aria-pressed": String(kind === chosen.kind),
          disabled: kind !== "state" && !detects(),
          onclick: () => choose({ kind }),
        },
        title,
      );
    const nameButton = (name) =>
      h("button", { type: "button", onclick: () => onName(name) }, h("span.clip", name));
    render(
      node,
      h(".segmented", Object.entries(KINDS).map(kindButton)),
      chosen.kind === "class" && classFields(),
      chosen.kind === "state" && stateFields(),
      names().length > 0 &&
        keyed("names", h(".row.wrap", h("b", "It is"), names().map(nameButton))),
      text(isFirst ? "It is" : `Or a new ${noun}`, "name", isFirst && example),
      isFirst &&
        text(
          "At other times",
          "others",
          chosen.kind === "state" ? "closed" : "visitor",
          "Put commas between several.",
        ),
    );
  }

  /** What to send for an example of a `known` name, or else of the typed one. */
  function example(known) {
    const name = known ?? typed("name");
    if (name === NOT_AN_OBJECT) return { kind: "object", name };
    // Sent as it is, it would be added again as a new one.
    if (known && !names().includes(known)) {
      draw();
      throw new Error(`Someone has renamed or removed ${known}. Choose again.`);
    }
    const { kind, stage, region, subject, lesson } = chosen;
    const required = (value, what) => {
      if (!value) throw new Error(`Give the ${what} a name.`);
      return value;
    };
    const body = {
      kind,
      others: typed("others")
        .split(",")
        .filter((other) => other.trim()),
    };
    if (kind === "class") {
      body.stage = stage || required(typed("newStage"), "stage");
      body.subject = subject ?? subjects()[0];
    }
    if (kind === "state") {
      body.region = region || required(typed("newRegion"), "region");
      body.stage = (region === NEW && lesson) || null;
    }
    return { ...body, name: required(name, KINDS[kind].noun) };
  }

  /** The next example is most likely of the same lesson. */
  function taught({ kind, region }, lesson) {
    node.querySelector("input[name=name]").value = "";
    if (kind === "class") wanted = chosen.stage = lesson.name;
    if (kind === "state")
      chosen.region = regions().find(
        ({ name }) => name.toLowerCase() === region.toLowerCase(),
      ).name;
    draw();
  }

  function forgetRemoved() {
    const kept = (all, name) => (all.some((each) => each.name === name) ? name : NEW);
    choose({ stage: kept(objectStages(), wanted), region: kept(regions(), chosen.region) });
  }

  draw();
  return {
    node,
    choose,
    follow,
    example,
    taught,
    forgetRemoved,
    chosen,
    region: () => chosen.kind === "state" && regions().find(({ name }) => name === chosen.region),
  };
}
