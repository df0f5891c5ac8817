import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { attempt, dialog, showNotices } from "../parts/dialogs.js";
import { card, empty, field, link } from "../parts/layout.js";
import { learningHead } from "../parts/learning-head.js";
import { lessonNeeds, lessonSort } from "../parts/lesson-progress.js";
import { isAdmin, refresh, site } from "../site.js";
import { every, newest } from "../timing.js";

const RELOAD_MS = 10_000;
const ABOUT =
  "A lesson is something that you have taught. Switch it on for another camera, and that one " +
  "learns from the same examples.";
const FOLLOWS =
  "Its examples, models, zones, lines and alerts take the new name. Past events keep the old one.";

export function lessonsPage({ signal, camera }) {
  const list = h(".lessons");
  let all = [];
  const load = newest(
    () => get("/api/lessons"),
    (lessons) => {
      all = lessons;
      render(list, lessons.length ? lessons.map(lessonCard) : nothingYet());
    },
  );

  async function change(method, path, body) {
    const reply = await call(method, path, body);
    const notice = (name) =>
      `Change the labels of ${name} in the site file too, or it will put them back.`;
    showNotices((reply?.in_site_file ?? []).map(notice));
    await Promise.all([refresh(), load()]);
  }

  function lessonCard(lesson) {
    const isOwn = lesson.classes.every(({ editable }) => editable);
    const node = card(
      lesson.name,
      lessonSort(lesson),
      h(
        ".stack",
        h(
          "ul.list",
          lesson.classes.map((each) => classRow(lesson, each)),
        ),
        lessonNeeds(lesson),
        h(
          "fieldset.choices",
          { disabled: !isAdmin() },
          h("legend", "Switched on for"),
          site.cameras.map(({ name }) => cameraTick(lesson, name)),
        ),
        unsharedNote(lesson),
        lesson.taught_on.length > 0 && h("p.hint", `Taught on ${lesson.taught_on.join(", ")}.`),
        isAdmin() &&
          isOwn &&
          lesson.kind !== "object" &&
          h(".row", h("button.plain", { onclick: () => removeAll(lesson) }, "Remove this lesson")),
      ),
    );
    node.dataset.key = lesson.name;
    return node;
  }

  function cameraTick(lesson, camera) {
    const checked = lesson.cameras.includes(camera);
    const path = url`/api/cameras/${camera}/lessons/${lesson.name}`;
    const onchange = attempt(({ target }) =>
      change(target.checked ? "PUT" : "DELETE", path).catch((error) => {
        target.checked = checked;
        throw error;
      }),
    );
    return h(
      "label.choice",
      { "data-key": `${camera} ${checked}` },
      h("input", { type: "checkbox", checked, onchange }),
      h("span.clip", camera),
    );
  }

  function classRow(lesson, { name, examples, editable }) {
    const path = url`/api/lessons/${lesson.name}/classes/${name}`;
    const siblings =
      lesson.kind === "object"
        ? [
            ...all.filter(({ kind }) => kind === "object").map((each) => each.name),
            ...site.cameras
              .filter((camera) => lesson.cameras.includes(camera.name))
              .flatMap((camera) => camera.looks_for),
          ]
        : lesson.classes.map((each) => each.name);
    const targets = [...new Set(siblings)].filter((other) => other !== name);
    const action = (text, onclick) =>
      h("button.plain", { onclick, "aria-label": `${text} ${name}` }, text);
    const rename = () =>
      dialog({
        title: `Rename ${name}`,
        content: field(
          "New name",
          h("input", { name: "to", value: name, required: true }),
          FOLLOWS,
        ),
        confirm: "Rename",
        submit: ({ to }) => change("PATCH", path, { name: to.value }),
      });
    const merge = () =>
      dialog({
        title: `Merge ${name}`,
        content: field(
          "Into",
          h(
            "select",
            { name: "to" },
            targets.map((value) => h("option", { value }, value)),
          ),
          `${FOLLOWS} The two cannot be parted again.`,
        ),
        confirm: "Merge",
        submit: ({ to }) => change("PATCH", path, { name: to.value, merge: true }),
      });
    return h(
      "li.row.wrap",
      { "data-key": name },
      h("b.clip", name),
      h("span.hint.grow", count(examples, "example")),
      isAdmin() &&
        editable &&
        h(
          ".row.joined",
          action("Rename", rename),
          targets.length > 0 && action("Merge", merge),
          action("Remove", () => confirmRemoval(name, examples, path)),
        ),
    );
  }

  function removeAll({ name, kind, classes }) {
    const examples = classes.reduce((sum, each) => sum + each.examples, 0);
    const regions = kind === "states" && " The regions that were drawn for it go too.";
    confirmRemoval(name, examples, url`/api/lessons/${name}`, regions);
  }

  const confirmRemoval = (name, examples, path, more) =>
    dialog({
      title: `Remove ${name}?`,
      content: h(
        "p",
        `This deletes ${count(examples, "example")} for good, and no camera will report it.`,
        more,
        " Zones, lines and alerts stop naming it. Past events stay.",
      ),
      confirm: "Remove",
      tone: "danger",
      submit: () => change("DELETE", path),
    });

  every(RELOAD_MS, signal, load);
  return [learningHead("lessons", camera), h("p.hint", ABOUT), list];
}

/** Without it, an empty tick box would say that such a camera lacks the lesson. */
function unsharedNote({ name, cameras }) {
  const alone = site.cameras
    .filter((camera) => !cameras.includes(camera.name))
    .filter(({ stages }) => stages.some((stage) => stage.name === name))
    .map((camera) => camera.name);
  const text = `Already built in on ${alone.join(", ")}. Tick cameras to have them share examples.`;
  return alone.length > 0 && h("p.hint", text);
}

const nothingYet = () =>
  empty(
    "learning",
    "Nothing has been taught yet",
    "Open a camera or a visit and choose “Teach from this picture”. What you teach there can be switched on here for other cameras.",
    h("a.button", { href: link("cameras") }, "See the cameras"),
  );
