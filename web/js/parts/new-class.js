import { call, url } from "../api.js";
import { h } from "../dom.js";
import { dialog } from "./dialogs.js";
import { field } from "./layout.js";

/** Add a class to a sample's stage, and then `answer` with it. */
export const newClassDialog = (sample, answer) =>
  dialog({
    title: `New class for “${sample.stage}”`,
    content: field(
      "Name",
      h("input", { name: "name", required: true, autocomplete: "off" }),
      "A class is a name that the camera can give, such as van. What you are labelling becomes its first example.",
    ),
    confirm: "Add class",
    async submit({ name }) {
      // As the server stores it.
      const label = name.value.normalize("NFC").replaceAll("\u00a0", " ").trim();
      const path = url`/api/cameras/${sample.camera}/stages/${sample.stage}/classes`;
      await call("POST", path, { name: label });
      if (!sample.classes.includes(label)) sample.classes.push(label);
      answer({ label, kind: null });
    },
  });
