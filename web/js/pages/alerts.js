import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, count, number } from "../format.js";
import { armingSwitch } from "../parts/arming.js";
import { destinationForm } from "../parts/destination-form.js";
import { leftOutText, rulesText } from "../parts/destination-rules.js";
import { attempt, dialog } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { empty, facts, pageHead, pill, stat } from "../parts/layout.js";
import { isLoopback, ONLY_HERE, siteDialog } from "../parts/site-fields.js";
import { isAdmin } from "../site.js";
import { every, newest } from "../timing.js";

const STATES = {
  ok: ["good", "Ready"],
  connecting: ["quiet", "Connecting"],
  retrying: ["bad", "Retrying"],
  failing: ["bad", "Not working"],
  gone: ["bad", "Stopped"],
  disabled: ["quiet", "Off"],
  unconfigured: ["warn", "Not configured"],
};
const TYPES = { mqtt: "MQTT", webhook: "Webhook" };
const SENDING = { tone: "quiet", message: "Sending a test…" };

export function alertsPage({ signal }) {
  const tools = h(".contents");
  const page = h(".contents");
  const tests = new Map();
  let destinations, settings;

  const load = newest(
    () => Promise.all([get("/api/destinations"), get("/api/site")]),
    (answers) => {
      [destinations, settings] = answers;
      draw();
    },
  );

  function draw() {
    const any = destinations.length > 0;
    render(tools, any && addButtons());
    render(
      page,
      any
        ? [destinations.map(destinationCard), siteLine()]
        : empty(
            "alerts",
            "No alerts yet",
            "Get a picture on your phone when someone comes: by ntfy, Slack, Discord, Telegram, Pushover, Gotify or e-mail. Or send events to Home Assistant over MQTT, or to a webhook.",
            h(".actions.centred", addButtons()),
          ),
    );
  }

  const addButton = (type, text) =>
    h(
      "button",
      {
        class: type === "phone" && "primary",
        onclick: () => destinationForm({ type, settings, onSave: load }),
      },
      icon("add"),
      text,
    );
  const addButtons = () =>
    isAdmin() && [
      addButton("phone", "Add phone"),
      addButton("mqtt", "Add MQTT"),
      addButton("webhook", "Add webhook"),
    ];

  function siteLine() {
    const { public_url, time_zone } = settings;
    const links = public_url ? `Links open ${public_url}.` : "Alerts have no link yet.";
    const hasPhone = destinations.some(({ type }) => type === "phone");
    return h(
      ".stack.tight",
      { "data-key": " site" },
      h(
        ".row.wrap",
        h("p.hint", `${links} Hours follow ${time_zone ?? "the server’s clock"}.`),
        isAdmin() && h("button", { onclick: () => siteDialog(settings, load) }, "Change"),
      ),
      hasPhone && isLoopback(public_url ?? "") && h("p.notice.warn", ONLY_HERE),
    );
  }

  /** Green only if an alert would go out now, in its hours. */
  function shownState({ status, warnings, only_when_armed }) {
    if (status.state === "ok" && warnings.length > 0) return ["warn", "Check filters"];
    if (status.state === "ok" && only_when_armed && !settings.armed) return ["warn", "Disarmed"];
    return STATES[status.state];
  }

  function destinationCard(destination) {
    const { name, type, service, address, from_file, status, warnings } = destination;
    const [tone, state] = shownState(destination);
    if (
      tests.has(name) &&
      tests.get(name) !== SENDING &&
      tests.get(name).of !== standing(destination)
    )
      tests.delete(name);
    const tested = tests.get(name);
    const leftOut = leftOutText({ ...destination, kinds: destination.sent_kinds });
    return h(
      "section.card.stack",
      { "data-key": name, "aria-label": name },
      h(
        ".page-head",
        h(
          "div",
          h(
            ".row",
            h("h2.clip", name),
            h("span.pill.dotted", { class: tone }, state),
            from_file && pill("quiet", "Site file"),
          ),
          h("p.hint", `${service ?? TYPES[type]} · ${address}`),
        ),
        h(".actions", isAdmin() && actions(destination)),
      ),
      // Right under its button, or a phone would show nothing of it.
      h(
        "div",
        { role: "status", hidden: !tested },
        tested && h("p.notice", { class: tested.tone }, tested.message),
      ),
      trouble(status, tested),
      h(".destination", facts(rulesText(destination)), h(".card.stats", figures(status))),
      warnings.map((warning) => h("p.notice.warn", warning)),
      leftOut && h("p.notice.quiet", leftOut),
    );
  }

  function actions(destination) {
    const { name, type, enabled, from_file, status } = destination;
    const path = url`/api/destinations/${name}`;
    const lacksFile = status.state === "unconfigured";
    const forgetTest = () => {
      tests.delete(name);
      return load();
    };
    const erase = (route, title, text, confirm) => () =>
      dialog({
        title,
        content: h("p", text),
        confirm,
        tone: "danger",
        submit: () => call("DELETE", route).then(forgetTest),
      });
    const waiting = `${count(status.backlog, "alert")} that ${status.backlog === 1 ? "waits" : "wait"} for it will never be sent. The events stay on the Review page.`;
    const edit = () =>
      destinationForm({ type, existing: destination, settings, onSave: forgetTest });
    const toggle = () => call("PATCH", path, { enabled: !enabled }).then(load);
    const resume = () => call("POST", `${path}/resume`).then(forgetTest);
    return [
      status.state === "gone" && h("button.primary", { onclick: attempt(resume) }, "Resume"),
      !lacksFile && h("button", { onclick: (event) => test(name, path, event.target) }, "Test"),
      !from_file && [
        h("button", { onclick: edit }, "Edit"),
        h("button", { onclick: attempt(toggle) }, enabled ? "Turn off" : "Turn on"),
      ],
      (!from_file || lacksFile) &&
        h(
          "button.plain",
          {
            onclick: erase(
              path,
              `Remove ${name}?`,
              status.backlog ? waiting : "It will get no more alerts.",
              "Remove",
            ),
          },
          "Remove",
        ),
      status.backlog > 0 &&
        status.state !== "ok" &&
        h(
          "button.plain",
          {
            onclick: erase(
              `${path}/backlog`,
              `Discard the backlog of ${name}?`,
              waiting,
              "Discard",
            ),
          },
          "Discard backlog",
        ),
    ];
  }

  async function test(name, path, button) {
    if (tests.get(name) === SENDING) return;
    const result = button.closest("section").querySelector("[role=status]");
    tests.set(name, SENDING);
    draw();
    result.scrollIntoView({ block: "nearest" });
    const { ok, message } = await call("POST", `${path}/test`).catch((error) => error);
    await load().catch(console.debug);
    const now = destinations.find((each) => each.name === name);
    tests.set(name, { tone: ok ? "good" : "bad", message, of: now && standing(now) });
    draw();
    result.scrollIntoView({ block: "nearest" });
  }

  every(2000, signal, load);
  return [pageHead("Alerts", h(".actions", armingSwitch(signal), tools)), page];
}

/** A test's result is shown until this changes: any setting, or whether it delivers. */
const standing = ({ status, warnings, ...settings }) =>
  JSON.stringify([settings, STATES[status.state][0] === "bad"]);

// The last error is kept after a recovery, and is then no longer news.
function trouble({ state, last_error, last_error_at, retry_at }, tested) {
  const [tone] = STATES[state];
  const isCurrent = last_error && ["bad", "warn"].includes(tone) && last_error !== tested?.message;
  const when = retry_at
    ? ` Next try at ${clock(retry_at)}.`
    : last_error_at && ` That was at ${clock(last_error_at)}.`;
  return h(
    "p.notice",
    { class: tone, hidden: !isCurrent },
    isCurrent && [last_error, h("span.hint", when)],
  );
}

const figures = (status) => [
  stat(
    "Delivered",
    number(status.delivered),
    status.last_delivered_at ? `last at ${clock(status.last_delivered_at)}` : "none yet",
  ),
  stat(
    "Waiting",
    number(status.backlog),
    status.oldest_at
      ? `since ${clock(status.oldest_at)}`
      : `room for ${number(status.backlog_limit)}`,
    status.backlog > 0 && status.state !== "ok" && "warn",
  ),
  stat("Held back", number(status.suppressed), "by the cooldown"),
  stat("Dropped", number(status.dropped), "never delivered", status.dropped > 0 && "bad"),
];
