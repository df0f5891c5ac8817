import { call, url } from "../api.js";
import { h, render } from "../dom.js";
import { exactPercent } from "../format.js";
import { site } from "../site.js";
import { check, choices, ticked } from "./choices.js";
import { dialog } from "./dialogs.js";
import { field } from "./layout.js";
import { EVENT_KINDS, labelsOf, placesOf } from "./vocabulary.js";

const NEW = {
  cameras: [],
  kinds: [],
  labels: [],
  places: [],
  cooldown_s: 0,
  confirmed_only: true,
  min_score: 0,
  min_size: 0,
  max_size: 1,
  header_names: [],
  topic_prefix: "driftline",
  home_assistant: true,
  discovery_prefix: "homeassistant",
};
const TYPES = {
  mqtt: { noun: "an MQTT broker", example: "mqtt://broker.local:1883", scheme: "mqtts?" },
  webhook: { noun: "a webhook", example: "https://example.com/hook", scheme: "https?" },
};

const LIMITS = {
  min_score: "Least score, %",
  min_size: "Least size, %",
  max_size: "Greatest size, %",
};

const newSecret = () =>
  `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;

/** The dialog that adds a destination of `type`, or edits `existing`. */
export function destinationForm({ type, existing, onSave }) {
  const isMqtt = type === "mqtt";
  const { noun, example, scheme } = TYPES[type];
  const start = existing ?? { ...NEW, snapshots: isMqtt };
  const path = existing && url`/api/destinations/${existing.name}`;
  const literal = { autocomplete: "off", spellcheck: "false", autocapitalize: "off" };
  const input = (name, attributes) =>
    h("input", { name, value: start[name], ...literal, ...attributes });
  // The server never gives a secret back, so a blank field keeps it.
  const blank = (isSet) => (isSet ? "unchanged" : "optional");
  const forget = (name, text, isSet) => isSet && check(`forget_${name}`, `Remove ${text}`, false);
  const filter = (title, name, offered, text) =>
    choices({ title, name, offered, text, chosen: start[name] });
  const limit = ([name, title]) =>
    field(
      title,
      input(name, {
        type: "number",
        value: exactPercent(start[name]),
        min: 0,
        max: 100,
        step: "any",
        required: true,
      }),
    );
  const tested = h("div", { role: "status", hidden: true });
  const testButton = h(
    "button",
    { type: "button", onclick: test, style: "margin-right: auto" },
    "Send a test",
  );
  const login = h(
    ".fields",
    field("User", input("username", { placeholder: "optional" })),
    field(
      "Password",
      input("password", {
        type: "password",
        autocomplete: "new-password",
        placeholder: blank(start.has_password),
      }),
    ),
  );

  const form = dialog({
    title: existing ? `Edit ${existing.name}` : `Add ${noun}`,
    confirm: existing ? "Save" : "Add",
    tools: testButton,
    submit: () =>
      call(existing ? "PATCH" : "POST", path ?? "/api/destinations", settings()).then(onSave),
    content: [
      !existing &&
        field(
          "Name",
          input("name", { required: true, placeholder: isMqtt ? "Home Assistant" : "Gatehouse" }),
        ),
      field(
        "Address",
        input("url", {
          required: !existing,
          pattern: `\\s*${scheme}://.+`,
          title: `Such as ${example}`,
          placeholder: existing ? `unchanged: ${existing.address}` : example,
        }),
      ),
      isMqtt
        ? [
            login,
            check("home_assistant", "Announce cameras to Home Assistant", start.home_assistant),
          ]
        : field(
            "Signing secret",
            input("secret", {
              value: !existing && newSecret(),
              placeholder: blank(start.has_secret),
            }),
            "The receiver checks each request with it. Copy it now: it is not shown again.",
          ),
      filter("Events", "kinds", Object.keys(EVENT_KINDS), (kind) => EVENT_KINDS[kind]),
      filter(
        "Cameras",
        "cameras",
        site.cameras.map(({ name }) => name),
      ),
      filter("Objects and classes", "labels", labelsOf(site.cameras)),
      filter("Places", "places", placesOf(site.cameras)),
      h(
        ".stack.tight",
        check("confirmed_only", "Only confirmed events", start.confirmed_only),
        h("p.hint", "Far fewer false alerts, for a wait of a second or two."),
      ),
      h(
        ".stack.tight",
        h(".fields.limits", Object.entries(LIMITS).map(limit)),
        h("p.hint", "An object’s size is its box’s share of the picture’s area."),
      ),
      field(
        "Cooldown, seconds",
        input("cooldown_s", { type: "number", min: 0, step: "any", required: true }),
        "After an alert, the same kind from the same camera, class and place is held back this long.",
      ),
      check("snapshots", "Send the snapshot too", start.snapshots),
      h(
        "details",
        h("summary", "More settings"),
        h(
          ".stack",
          isMqtt
            ? h(
                ".fields",
                field("Topic prefix", input("topic_prefix", { required: true })),
                field("Discovery prefix", input("discovery_prefix", { required: true })),
              )
            : [
                login,
                field(
                  "Headers",
                  h("textarea", {
                    name: "headers",
                    rows: 2,
                    ...literal,
                    placeholder: blank(start.header_names.length),
                  }),
                  "One a line, as Name: value. They replace those that it has.",
                ),
              ],
          field(
            "CA certificate",
            h("textarea", {
              name: "ca_certificate",
              rows: 2,
              ...literal,
              placeholder: blank(start.has_ca_certificate),
            }),
            "In PEM form, where a private authority signed the receiver’s certificate.",
          ),
          forget("password", "the password", start.has_password),
          forget("secret", "the signing secret", start.has_secret),
          forget(
            "headers",
            `the headers (${start.header_names.join(", ")})`,
            start.header_names.length > 0,
          ),
          forget("ca_certificate", "the CA certificate", start.has_ca_certificate),
        ),
      ),
      tested,
    ],
  });
  const fields = form.elements;

  const secret = (name, value, cleared = "") =>
    value || (fields[`forget_${name}`]?.checked ? cleared : undefined);

  const settings = () => ({
    name: fields.name?.value.trim(),
    url: fields.url.value.trim() || undefined,
    ...Object.fromEntries(
      ["kinds", "cameras", "labels", "places"].map((name) => [name, ticked(form, name)]),
    ),
    cooldown_s: Number(fields.cooldown_s.value),
    confirmed_only: fields.confirmed_only.checked,
    ...Object.fromEntries(Object.keys(LIMITS).map((name) => [name, fields[name].value / 100])),
    snapshots: fields.snapshots.checked,
    username: fields.username.value || (start.username ? "" : undefined),
    password: secret("password", fields.password.value),
    ca_certificate: secret("ca_certificate", fields.ca_certificate.value.trim()),
    ...(isMqtt
      ? {
          topic_prefix: fields.topic_prefix.value.trim(),
          discovery_prefix: fields.discovery_prefix.value.trim(),
          home_assistant: fields.home_assistant.checked,
        }
      : {
          secret: secret("secret", fields.secret.value.trim()),
          headers: secret("headers", parseHeaders(fields.headers.value), {}),
        }),
  });

  function say(tone, text) {
    tested.hidden = false;
    render(tested, h("p.notice", { class: tone }, text));
    tested.scrollIntoView({ block: "center" });
  }

  async function test() {
    if (!form.reportValidity()) return;
    testButton.disabled = true;
    say("quiet", "Sending…");
    try {
      const route = existing ? `${path}/test` : "/api/destination-test";
      const { ok, message } = await call("POST", route, settings());
      say(ok ? "good" : "bad", message);
    } catch (error) {
      say("bad", error.message);
    }
    testButton.disabled = false;
  }
}

function parseHeaders(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line, index) => {
    const [, name, value] = line.match(/^([^:]+):(.*)$/) ?? [];
    if (!name) throw new Error(`Header ${index + 1} has no colon. Write it as Name: value.`);
    return [name.trim(), value.trim()];
  });
  return pairs.length > 0 && Object.fromEntries(pairs);
}
