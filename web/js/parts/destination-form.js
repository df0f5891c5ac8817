import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { rulesFields, rulesText } from "./destination-rules.js";
import { brokerTarget, phoneTarget, textInput, webhookTarget } from "./destination-target.js";
import { dialog, isEdited, reveal } from "./dialogs.js";
import { hoursControl } from "./hours.js";
import { field } from "./layout.js";
import { isLoopback, siteFields } from "./site-fields.js";

const NEW = {
  cameras: [],
  kinds: [],
  labels: [],
  places: [],
  hours: [],
  cooldown_s: 0,
  confirmed_only: true,
  min_score: 0,
  min_size: 0,
  max_size: 1,
};
const TYPES = {
  phone: {
    noun: "a phone",
    name: "My phone",
    target: phoneTarget,
    defaults: { snapshots: true, once_per_visit: true, only_when_armed: true },
  },
  mqtt: {
    noun: "an MQTT broker",
    name: "Home Assistant",
    target: brokerTarget,
    defaults: {
      snapshots: true,
      topic_prefix: "driftline",
      home_assistant: true,
      discovery_prefix: "homeassistant",
      arming_switch: true,
    },
  },
  webhook: {
    noun: "a webhook",
    name: "Gatehouse",
    target: webhookTarget,
    defaults: { header_names: [] },
  },
};

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** The dialog that adds a destination of `type`, or edits `existing`. `settings` are the site's. */
export function destinationForm({ type, existing, settings, onSave }) {
  const isPhone = type === "phone";
  const { noun, name, defaults } = TYPES[type];
  const start = existing ?? { ...NEW, ...defaults, type };
  const path = existing && url`/api/destinations/${existing.name}`;
  const target = TYPES[type].target(start);
  const rules = rulesFields(start);
  // Home Assistant's notifications have the link too.
  const needsAddress = settings.public_url
    ? isPhone && isLoopback(settings.public_url)
    : type !== "webhook";
  const address = siteFields(settings, needsAddress ? ["public_url"] : []);
  const clock = siteFields(settings, settings.time_zone ? [] : ["time_zone"]);
  const zoneField = h(".stack", clock.node);
  const hours = hoursControl(start.hours, () => clock.zone.value);
  const tested = h("div", { role: "status", hidden: true });
  const testButton = h(
    "button",
    { type: "button", onclick: test, style: "margin-right: auto" },
    "Send a test",
  );
  let known = existing;
  let edits = 0;

  const form = dialog({
    title: existing ? `Edit ${existing.name}` : `Add ${noun}`,
    confirm: existing ? "Save" : "Add",
    tools: testButton,
    unsaved: () => isEdited(form) || !isSame(hours.read(), start.hours),
    submit,
    content: [
      !existing &&
        field(
          "Name",
          textInput("name", { required: true, placeholder: name, value: isPhone && name }),
        ),
      target.main,
      address.node,
      hours.node,
      zoneField,
      rules.filters,
      !isPhone && rules.limits,
      h(
        "details",
        h("summary", "More settings"),
        h(".stack", isPhone && rules.limits, target.more),
      ),
      tested,
    ],
  });
  const fields = form.elements;
  const read = () => ({
    name: fields.name?.value.trim(),
    ...target.read(fields),
    ...rules.read(fields),
    hours: hours.read(),
  });
  const initial = existing && read();
  const followHours = () =>
    (zoneField.hidden = Boolean(settings.time_zone) || (!isPhone && hours.read().length === 0));

  followHours();
  form.addEventListener("input", () => {
    edits++;
    tested.hidden = true;
    hours.draw();
    followHours();
  });
  // A browser cannot point at a field that is folded away.
  form.addEventListener(
    "invalid",
    ({ target }) => target.closest("details")?.setAttribute("open", ""),
    true,
  );

  /** Only what the user has changed, so that what others have changed meanwhile stays. */
  function changes() {
    const now = read();
    const changed = Object.entries(now).filter(([key, value]) => !isSame(value, initial[key]));
    const touchesFilters = changed.some(([key]) => ["kinds", "labels", "places"].includes(key));
    const asShown = existing.strict_filters &&
      touchesFilters && { kinds: now.kinds, strict_filters: false };
    return { ...Object.fromEntries(changed), ...asShown };
  }

  async function submit(_, signal) {
    const body = existing ? changes() : read();
    await address.save();
    if (!zoneField.hidden) await clock.save();
    if (signal.aborted) return;
    if (existing) await update(body);
    else {
      const added = await call("POST", "/api/destinations", body);
      if (signal.aborted) await call("DELETE", url`/api/destinations/${added.name}`);
    }
    await onSave();
  }

  async function update(body) {
    const shown = Object.keys(body).map((key) => (key === "url" ? "address" : key));
    const based_on = Object.fromEntries(shown.map((key) => [key, known[key]]));
    try {
      await call("PATCH", path, { ...body, based_on });
    } catch (error) {
      const now =
        error.status === 409 &&
        (await get("/api/destinations")).find((each) => each.name === known.name);
      if (!now || now.from_file) throw error;
      const [before, after] = [known, now].map((each) => ({
        Address: each.address,
        ...rulesText(each),
      }));
      const theirs = Object.keys(after).filter((key) => after[key] !== before[key]);
      known = now;
      const what = theirs.map((key) => ` ${key}: ${after[key] || "none"}.`).join("");
      throw new Error(
        `Someone changed this while you were editing, so nothing was saved.${what} To replace that with yours, save again.`,
      );
    }
  }

  function say(tone, text) {
    render(tested, h("p.notice", { class: tone }, text));
    reveal(tested);
  }

  async function test() {
    if (!form.reportValidity()) return;
    const asOf = edits;
    const request = async () =>
      existing
        ? call("POST", `${path}/test`, changes())
        : call("POST", "/api/destination-test", read());
    testButton.disabled = true;
    say("quiet", "Sending…");
    const { ok, message } = await request().catch((error) => error);
    // The answer may be about an address that has been typed over since.
    if (asOf === edits) say(ok ? "good" : "bad", message);
    testButton.disabled = false;
  }
}
