// Cameras that are gone but still have data, which an admin can purge.
import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { site, watch } from "../site.js";
import { every, newest } from "../timing.js";
import { dialog, toast } from "./dialogs.js";
import { card } from "./layout.js";

const RELOAD_MS = 30_000;

export function removedCameras(signal) {
  const holder = h(".contents");
  const load = newest(
    () => get("/api/removed-cameras"),
    (cameras) =>
      render(
        holder,
        cameras.length > 0 &&
          card(
            "Removed cameras",
            "What they stored, and their zones and masks, return if you add a camera of the same name.",
            h("ul.list", cameras.map(row)),
          ),
      ),
  );

  function row(camera) {
    const purge = () =>
      dialog({
        title: `Purge ${camera.name}?`,
        content: h(
          "p",
          `This deletes its ${holdings(camera)}, with their pictures, its history, zones and masks. It cannot be undone.`,
        ),
        confirm: "Purge",
        tone: "danger",
        submit: async () => {
          await call("DELETE", url`/api/removed-cameras/${camera.name}`);
          toast(`Purged ${camera.name}.`);
          await load();
        },
      });
    return h(
      "li.row",
      { "data-key": camera.name },
      h(".grow", h("p.clip", h("b", camera.name)), h("p.hint", holdings(camera))),
      h("button", { onclick: purge }, "Purge"),
    );
  }

  // Counting is too slow for every refresh, so it follows changes to the list of cameras.
  const names = () => JSON.stringify(site.cameras.map(({ name }) => name));
  let listed = names();
  watch(signal, () => {
    if (names() === listed) return;
    listed = names();
    load().catch((error) => toast(error.message, "bad"));
  });
  every(RELOAD_MS, signal, load);
  return holder;
}

const holdings = ({ events, labels, questions, versions }) =>
  [
    count(events, "event"),
    count(labels, "label"),
    `${count(questions, "question")} and ${count(versions, "model version")}`,
  ].join(", ");
