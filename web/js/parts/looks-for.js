// What a camera looks for: the teacher's classes that are ticked, and the lessons that are on.
import { call, get, url } from "../api.js";
import { h } from "../dom.js";
import { isAdmin, refresh } from "../site.js";
import { ticked } from "./choices.js";
import { attempt, dialog, isEdited } from "./dialogs.js";
import { card, link, pill } from "./layout.js";

export function looksForCard(camera) {
  const taught = camera.lessons.filter((name) => !camera.looks_for.includes(name));
  const tone = (name) => (camera.lessons.includes(name) ? "violet" : "quiet");
  const names = [...camera.looks_for, ...taught];
  return card(
    "Looks for",
    null,
    h(
      ".stack",
      h(
        ".row.wrap",
        names.map((name) => pill(tone(name), name)),
        !names.length && h("span.hint", "Only the states of its regions."),
      ),
      h(
        ".row",
        isAdmin() && h("button", { onclick: attempt(() => looksForDialog(camera)) }, "Choose"),
        h("a.link", { href: link("lessons") }, "All lessons"),
      ),
    ),
  );
}

const tick = (group, value, checked, title) =>
  h(
    "label.choice",
    { title },
    h("input", { type: "checkbox", name: group, value, checked }),
    h("span.clip", value),
  );

const chosenIn = (objects) => objects.filter(({ chosen }) => chosen).map(({ name }) => name);

async function looksForDialog(camera) {
  const path = url`/api/cameras/${camera.name}`;
  const [objects, lessons] = await Promise.all([get(`${path}/objects`), get("/api/lessons")]);
  if (document.querySelector("dialog[open]")) return;
  const objectTick = ({ name, chosen, classes }) =>
    tick("object", name, chosen, classes.join(", "));
  const others = objects.filter(({ usual }) => !usual);
  const group = (title, ...content) => h("fieldset.choices", h("legend", title), content);

  function search({ target }) {
    const typed = target.value.trim().toLowerCase();
    for (const box of further.querySelectorAll("input"))
      box.parentNode.hidden = !box.value.toLowerCase().includes(typed);
  }

  // Only what was changed here is sent, so that another tab's changes stay.
  async function save() {
    const on = ticked(form, "lesson");
    const switched = (method, name) => call(method, path + url`/lessons/${name}`);
    for (const name of on) if (!camera.lessons.includes(name)) await switched("PUT", name);
    const [before, now] = [chosenIn(objects), ticked(form, "object")];
    const added = now.filter((name) => !before.includes(name));
    const removed = before.filter((name) => !now.includes(name));
    if (added.length || removed.length) {
      const based_on = { looks_for: (await get(path)).looks_for };
      const stored = chosenIn(await get(`${path}/objects`));
      const looks_for = [...stored.filter((name) => !removed.includes(name)), ...added];
      await call("PATCH", path, { looks_for, based_on });
    }
    for (const name of camera.lessons) if (!on.includes(name)) await switched("DELETE", name);
    await refresh();
  }

  const further = group(
    "Anything else that the teacher knows",
    others.toSorted((a, b) => b.chosen - a.chosen).map(objectTick),
  );
  const form = dialog({
    title: `What ${camera.name} looks for`,
    confirm: "Save",
    submit: save,
    unsaved: isEdited,
    content: [
      h("p.hint", "The camera keeps what it has learned, also about what you untick."),
      objects.length
        ? group("Objects", objects.filter(({ usual }) => usual).map(objectTick))
        : h("p", "Its pipeline has no detector. Choose another under Edit to look for objects."),
      lessons.length > 0 &&
        group(
          "Lessons of this site",
          lessons.map(({ name }) => tick("lesson", name, camera.lessons.includes(name))),
        ),
      others.length > 0 && [
        further,
        h("p.hint", "Without its group, a class such as car is a new object and is learned anew."),
        h("input", { type: "search", placeholder: "Find", "aria-label": "Find", oninput: search }),
      ],
    ],
  });
}
