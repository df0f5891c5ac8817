import { call, get, url } from "../api.js";
import { h, render } from "../dom.js";
import { clock, count, duration, exactPercent, number } from "../format.js";
import { destinationForm } from "../parts/destination-form.js";
import { attempt, dialog } from "../parts/dialogs.js";
import { icon } from "../parts/icons.js";
import { empty, facts, pageHead, pill, stat } from "../parts/layout.js";
import { EVENT_KINDS } from "../parts/vocabulary.js";
import { isAdmin } from "../site.js";
import { every, newest } from "../timing.js";

const STATES = {
  ok: ["good", "Ready"],
  connecting: ["quiet", "Connecting"],
  retrying: ["bad", "Retrying"],
  disabled: ["quiet", "Off"],
  unconfigured: ["warn", "Not configured"],
};
const TYPES = { mqtt: "MQTT", webhook: "Webhook" };
const SENDING = { tone: "quiet", message: "Sending a test…" };

export function alertsPage({ signal }) {
  const page = h(".contents", pageHead("Alerts"));
  const tests = new Map();
  let destinations;

  const load = newest(
    () => get("/api/destinations"),
    (answer) => {
      destinations = answer;
      draw();
    },
  );

  function draw() {
    const any = destinations.length > 0;
    render(
      page,
      pageHead("Alerts", any && h(".actions", addButtons())),
      any
        ? destinations.map(destinationCard)
        : empty(
            "alerts",
            "No alerts yet",
            "Send events to Home Assistant over MQTT, or to a webhook. While a receiver is away, its alerts wait on the disk.",
            addButtons(),
          ),
    );
  }

  const addButton = (type, text) =>
    h(
      "button.primary",
      { onclick: () => destinationForm({ type, onSave: load }) },
      icon("add"),
      text,
    );
  const addButtons = () =>
    isAdmin() && [addButton("mqtt", "Add MQTT"), addButton("webhook", "Add webhook")];

  function destinationCard(destination) {
    const { name, type, address, from_file, status } = destination;
    const [tone, state] = STATES[status.state];
    const tested = tests.get(name);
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
          h("p.hint", `${TYPES[type]} · ${address}`),
        ),
        h(".actions", isAdmin() && actions(destination)),
      ),
      trouble(status),
      h(".destination", filters(destination), h(".card.stats", figures(status))),
      h(
        "div",
        { role: "status", hidden: !tested },
        tested && h("p.notice", { class: tested.tone }, tested.message),
      ),
    );
  }

  function actions(destination) {
    const { name, type, enabled, from_file, status } = destination;
    const path = url`/api/destinations/${name}`;
    const isGone = status.state === "unconfigured";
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
    const waiting = `${count(status.backlog, "alert")} that ${status.backlog === 1 ? "waits" : "wait"} for it will never be sent. The events stay on the Events page.`;
    const edit = () => destinationForm({ type, existing: destination, onSave: forgetTest });
    const toggle = () => call("PATCH", path, { enabled: !enabled }).then(load);
    return [
      !isGone && h("button", { onclick: () => test(name, path) }, "Test"),
      !from_file && [
        h("button", { onclick: edit }, "Edit"),
        h("button", { onclick: attempt(toggle) }, enabled ? "Turn off" : "Turn on"),
      ],
      (!from_file || isGone) &&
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

  async function test(name, path) {
    if (tests.get(name) === SENDING) return;
    tests.set(name, SENDING);
    draw();
    const { ok, message } = await call("POST", `${path}/test`).catch((error) => error);
    tests.set(name, { tone: ok ? "good" : "bad", message });
    draw();
  }

  every(2000, signal, load);
  return [page];
}

// The last error is kept after a recovery, and is then no longer news.
function trouble({ state, last_error, retry_at }) {
  const isCurrent = last_error && (state === "retrying" || state === "unconfigured");
  return h(
    "p.notice",
    { class: STATES[state][0], hidden: !isCurrent },
    isCurrent && [last_error, retry_at && h("span.hint", ` Next try at ${clock(retry_at)}.`)],
  );
}

function filters(destination) {
  const { kinds, cameras, labels, places, cooldown_s } = destination;
  const { confirmed_only, min_score, min_size, max_size } = destination;
  const listed = (values) => values.join(", ") || h("span.hint", "all");
  return facts({
    Events: listed(kinds.map((kind) => EVENT_KINDS[kind])),
    Cameras: listed(cameras),
    Objects: listed(labels),
    Places: listed(places),
    Sent: confirmed_only ? "once confirmed" : "at once, confirmed or not",
    Score: min_score > 0 && `at least ${exactPercent(min_score)}%`,
    Size:
      (min_size > 0 || max_size < 1) &&
      `${exactPercent(min_size)} to ${exactPercent(max_size)}% of the picture`,
    Cooldown: cooldown_s ? duration(cooldown_s) : h("span.hint", "none"),
  });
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
