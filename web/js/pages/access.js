import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { attempt, dialog } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { card, field, pageHead, pill } from "../parts/layout.js";
import { site } from "../site.js";

const ROLES = {
  viewer: ["quiet", "Viewer"],
  admin: ["violet", "Admin"],
  inference: ["info", "Inference only"],
};
const MEANINGS =
  "A viewer sees video, events, charts and metrics. An admin can also change things. " +
  "An inference token lets a program call models, and shows it nothing of your cameras.";

export function accessPage() {
  const list = h("div");

  async function load() {
    render(list, h("ul.list", (await get("/api/tokens")).map(row)));
  }

  function row({ name, role }) {
    const revoke = () =>
      dialog({
        title: `Revoke ${name}?`,
        content: h("p", "Everyone who uses this token is logged out at once."),
        confirm: "Revoke",
        tone: "danger",
        submit: () => call("DELETE", url`/api/tokens/${name}`).finally(load),
      });
    return h(
      "li.row",
      h(".row.grow", h("b.clip", name), pill(...ROLES[role])),
      name === site.session.name
        ? h("span.hint", "You are using this one")
        : h("button", { onclick: revoke }, "Revoke"),
    );
  }

  const create = () =>
    dialog({
      title: "New token",
      content: [
        field("Name", h("input", { name: "name", required: true, placeholder: "Lobby screen" })),
        field(
          "Role",
          h(
            "select",
            { name: "role" },
            Object.entries(ROLES).map(([value, [, title]]) => h("option", { value }, title)),
          ),
        ),
        h("p.hint", MEANINGS),
      ],
      confirm: "Create",
      async submit({ name, role }, signal) {
        const wanted = { name: name.value.trim(), role: role.value };
        const { token } = await call("POST", "/api/tokens", wanted);
        if (signal.aborted) return call("DELETE", url`/api/tokens/${wanted.name}`);
        dialog({
          title: "Copy it now",
          content: [
            h("p", "Only its hash is stored, so it cannot be shown again."),
            h("code.secret", token),
          ],
        });
        await load();
      },
    });

  attempt(load)();
  return [
    pageHead("Access", h("button.primary", { onclick: create }, icon("add"), "New token")),
    card("Tokens", MEANINGS, list),
  ];
}
