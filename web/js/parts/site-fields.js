// The site's public address and time zone, which alerts need.
import { call, get } from "../api.js";
import { h } from "../dom.js";
import { dialog, isEdited } from "./dialogs.js";
import { field } from "./layout.js";

export const ONLY_HERE =
  "A phone cannot open this address. Give the server’s name or address on your network, which it answers on when started with --host 0.0.0.0.";

export const isLoopback = (address) =>
  /^https?:\/\/(127(\.\d+){3}|0\.0\.0\.0|\[::1?\]|([\w.-]+\.)?localhost)(:\d+)?(\/|$)/i.test(
    address,
  );

/** Fields for the `names` among the site's `settings`. One that is unset starts as this browser's. */
export function siteFields(settings, names) {
  const input = (name, suggested, attributes) =>
    h("input", { name, value: settings[name] ?? suggested, autocapitalize: "off", ...attributes });
  const address = input("public_url", location.origin, { inputmode: "url", oninput: warn });
  const zone = input("time_zone", Intl.DateTimeFormat().resolvedOptions().timeZone, {
    list: "zones",
  });
  const warning = h("p.notice.warn", ONLY_HERE);
  const inputs = [address, zone].filter(({ name }) => names.includes(name));

  function warn() {
    warning.hidden = !isLoopback(address.value.trim());
  }

  async function save() {
    const changed = inputs.filter(({ name, value }) => value.trim() !== (settings[name] ?? ""));
    if (changed.length === 0) return;
    const values = (of) => Object.fromEntries(changed.map((each) => [each.name, of(each)]));
    const based_on = values(({ name }) => settings[name]);
    try {
      settings = await call("PATCH", "/api/site", {
        ...values(({ value }) => value.trim()),
        based_on,
      });
    } catch (error) {
      if (error.status !== 409) throw error;
      settings = await get("/api/site");
      const theirs = changed.map(({ name }) => settings[name] ?? "nothing").join(" and ");
      throw new Error(`Someone has just set ${theirs}. To replace that with yours, save again.`);
    }
  }

  warn();
  const zones = () => Intl.supportedValuesOf("timeZone").map((value) => h("option", { value }));
  const node = [
    inputs.includes(address) &&
      h(
        ".stack.tight",
        field("Dashboard address", address, "Every alert’s link starts with it."),
        warning,
      ),
    inputs.includes(zone) && [
      field("Time zone", zone, "The site’s clock, for all hours and for the times in alerts."),
      h("datalist", { id: "zones" }, zones()),
    ],
  ];
  return { node, save, zone };
}

export function siteDialog(settings, onSave) {
  const { node, save } = siteFields(settings, ["public_url", "time_zone"]);
  dialog({
    title: "Links and time zone",
    content: node,
    confirm: "Save",
    unsaved: isEdited,
    submit: () => save().then(onSave),
  });
}
