// The part of a destination's form that says how to reach it.
// Each kind gives its `main` fields, those for `more` settings, and `read(fields)`.
import { h } from "../dom.js";
import { check } from "./choices.js";
import { field } from "./layout.js";
import { SERVICES } from "./phone-services.js";

const LITERAL = { autocomplete: "off", spellcheck: "false", autocapitalize: "off" };
const PASSWORD = { type: "password", autocomplete: "new-password" };

export const textInput = (name, attributes) => h("input", { name, ...LITERAL, ...attributes });
const textArea = (name, isSet) =>
  h("textarea", { name, rows: 2, ...LITERAL, placeholder: blank(isSet) });
// The server never gives a secret back, so a blank field keeps it.
const blank = (isSet) => (isSet ? "unchanged" : "optional");
const forget = (name, text, isSet) => isSet && check(`forget_${name}`, `Remove ${text}`, false);
const secret = (fields, name, value, cleared = "") =>
  value || (fields[`forget_${name}`]?.checked ? cleared : undefined);

const newSecret = () =>
  `whsec_${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(32))))}`;

/** What a broker and a webhook share. */
function receiver(start, scheme, example) {
  return {
    address: field(
      "Address",
      textInput("url", {
        required: !start.address,
        pattern: `\\s*${scheme}://.+`,
        title: `Such as ${example}`,
        placeholder: start.address ? `unchanged: ${start.address}` : example,
      }),
    ),
    login: h(
      ".fields",
      field("User", textInput("username", { value: start.username, placeholder: "optional" })),
      field(
        "Password",
        textInput("password", { ...PASSWORD, placeholder: blank(start.has_password) }),
      ),
    ),
    rest: [
      field(
        "CA certificate",
        textArea("ca_certificate", start.has_ca_certificate),
        "In PEM form, where a private authority signed the receiver’s certificate.",
      ),
      forget("password", "the password", start.has_password),
      forget("ca_certificate", "the CA certificate", start.has_ca_certificate),
    ],
    read: (fields) => ({
      url: fields.url.value.trim() || undefined,
      username: fields.username.value || (start.username ? "" : undefined),
      password: secret(fields, "password", fields.password.value),
      ca_certificate: secret(fields, "ca_certificate", fields.ca_certificate.value.trim()),
    }),
  };
}

export function brokerTarget(start) {
  const { address, login, rest, read } = receiver(start, "mqtts?", "mqtt://broker.local:1883");
  const prefix = (title, name) =>
    field(title, textInput(name, { value: start[name], required: true }));
  return {
    main: [
      address,
      login,
      check("home_assistant", "Announce cameras to Home Assistant", start.home_assistant),
    ],
    more: [
      check("arming_switch", "Let the broker’s users arm and disarm the site", start.arming_switch),
      h(
        ".fields",
        prefix("Topic prefix", "topic_prefix"),
        prefix("Discovery prefix", "discovery_prefix"),
      ),
      rest,
    ],
    read: (fields) => ({
      ...read(fields),
      topic_prefix: fields.topic_prefix.value.trim(),
      discovery_prefix: fields.discovery_prefix.value.trim(),
      home_assistant: fields.home_assistant.checked,
      arming_switch: fields.arming_switch.checked,
    }),
  };
}

export function webhookTarget(start) {
  const { address, login, rest, read } = receiver(start, "https?", "https://example.com/hook");
  const { header_names: names, has_secret } = start;
  return {
    main: [
      address,
      field(
        "Signing secret",
        textInput("secret", {
          value: !start.address && newSecret(),
          placeholder: blank(has_secret),
        }),
        "The receiver checks each request with it. Copy it now: it is not shown again.",
      ),
    ],
    more: [
      login,
      field(
        "Headers",
        textArea("headers", names.length),
        "One a line, as Name: value. They replace those that it has.",
      ),
      rest,
      forget("secret", "the signing secret", has_secret),
      forget("headers", `the headers (${names.join(", ")})`, names.length > 0),
    ],
    read: (fields) => ({
      ...read(fields),
      secret: secret(fields, "secret", fields.secret.value.trim()),
      headers: secret(fields, "headers", parseHeaders(fields.headers.value), {}),
    }),
  };
}

export function phoneTarget(start) {
  const option = (value) => h("option", { value, selected: value === start.service }, value);
  const service = h(
    "select",
    { onchange: draw, "aria-label": "Service" },
    Object.keys(SERVICES).map(option),
  );
  const given = h(".stack");
  const all = h("fieldset.stack.bare", field("Service", service), given);
  const replace = h("button", { type: "button", onclick: () => open(true) }, "Replace");
  const kept = h(".row", h("span.grow", `${start.service} · ${start.address}`), replace);

  function open(isOpen) {
    all.hidden = all.disabled = !isOpen;
    kept.hidden = isOpen;
  }

  function draw() {
    const { help, fields } = SERVICES[service.value];
    given.replaceChildren(h("p.hint", help), ...Object.entries(fields).map(serviceField));
  }

  function read(fields) {
    if (all.disabled) return {};
    const { fields: wanted, url } = SERVICES[service.value];
    const typed = (key) => fields[`given_${key}`].value.trim();
    return { url: url(Object.fromEntries(Object.keys(wanted).map((key) => [key, typed(key)]))) };
  }

  draw();
  open(!start.address);
  return { main: [kept, all], more: [], read };
}

function serviceField([key, [label, { secret: isSecret, options, ...attributes }, hint]]) {
  const name = `given_${key}`;
  const choices = Object.entries(options ?? {}).map(([value, text]) =>
    h("option", { value }, text),
  );
  const input = options
    ? h("select", { name }, choices)
    : textInput(name, { required: true, ...(isSecret && PASSWORD), ...attributes });
  return field(label, input, hint);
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
