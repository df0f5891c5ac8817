// The past of one camera or of the whole site: headline figures, charts, gains and a timeline.
import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { count, ms, number, percent, timeliness } from "../format.js";
import { site } from "../site.js";
import { newest, sparingly } from "../timing.js";
import { LINE_COLOURS, MARK_COLOURS, chart } from "./chart.js";
import { card, link, stat } from "./layout.js";
import { markList } from "./marks.js";
import { evidence, gainList, isNews, lowestStat, winners } from "./scores.js";

const SPANS = { "15 min": 900, "1 h": 3600, "24 h": 86_400, "7 days": 604_800 };

const LATELY_S = 120;
// Below this a score can be anything, and the lowest of them would always be such a one.
const FEWEST_CHECKS = 10;

/** `onModels` is given the models each time that they are read. */
export function trends({ signal, camera, onModels }) {
  const stats = h(".card.stats");
  const picker = h(".segmented", { role: "group", "aria-label": "Time span" });
  const gains = h("div");
  const timeline = h("div");
  const quality = chart({
    signal,
    height: 250,
    format: percent,
    top: () => 1,
    whenEmpty: "Unknown: nothing has been scored yet",
  });
  const noFrames = { signal, height: 160, whenEmpty: "No frames have been analysed yet" };
  const latency = chart({
    ...noFrames,
    format: (value) => `${value} ms`,
    top: (highest) => Math.max(highest * 1.15, 10),
  });
  const misses = chart({
    ...noFrames,
    format: (share) => `${+(share * 100).toFixed(1)}%`,
    top: (highest) => Math.min(Math.max(highest * 1.15, 0.05), 1),
    whenZero: "No misses",
  });
  let span = Object.hasOwn(SPANS, sessionStorage.span) ? sessionStorage.span : "15 min";

  const load = newest(
    () =>
      Promise.all([
        get(`/api/history${query({ camera, seconds: SPANS[span] })}`),
        get(`/api/history${query({ camera, seconds: LATELY_S })}`),
        get(`/api/accuracy${query({ camera })}`),
        get(`/api/models${query({ camera, versions: 12 })}`),
      ]),
    ([history, lately, accuracy, models]) => {
      if (signal.aborted) return;
      const times = history.steps.map((step) => step.at);
      const marks = history.marks.filter((mark) => mark.kind in MARK_COLOURS);
      quality.show({ times, marks, lines: scoreLines(history) });
      latency.show({ times, marks: [], lines: latencyLines(history.steps) });
      misses.show({ times, marks: [], lines: [missLine(history.steps)] });
      render(stats, headline(history.steps, lately.steps, accuracy, camera, span));
      onModels?.(models);
      const news = winners(models).filter(isNews).slice(0, 3);
      render(gains, gainList(news, "No model has improved lately."));
      render(timeline, markList(history.marks, camera));
    },
  );

  function drawPicker() {
    const choose = (name) => () => {
      span = sessionStorage.span = name;
      drawPicker();
      load();
    };
    render(
      picker,
      Object.keys(SPANS).map((name) =>
        h("button", { onclick: choose(name), "aria-pressed": `${name === span}` }, name),
      ),
    );
  }

  drawPicker();
  render(stats, headline([], [], [], camera, span));
  sparingly(3000, signal, load);
  const pooled = !camera && site.cameras.length > 1;
  return {
    stats,
    picker,
    quality: card(
      "How often it is right",
      `Agreement is with the teacher, the general detector that each camera learns from. Accuracy is against your answers to random checks. A band shows how sure the figure is${pooled ? ", over all cameras" : ""}.`,
      quality.nodes,
    ),
    timing: h(
      ".halves",
      card(
        "Time to a result",
        `From a frame’s arrival to its result${pooled ? ", on the slowest camera" : ""}`,
        latency.nodes,
      ),
      card("Missed deadlines", "Frames that were late or not looked at (SLO misses)", misses.nodes),
    ),
    gains: card(
      "Latest improvements",
      "The old and the new model, tested on the same pictures",
      gains,
    ),
    timeline: card("Timeline", null, timeline),
  };
}

function headline(steps, lately, accuracy, camera, span) {
  const total = (status) => steps.reduce((sum, step) => sum + (step.frames[status] ?? 0), 0);
  const { due, missed, text } = timeliness({
    on_time: total("on_time"),
    late: total("late"),
    dropped: total("dropped"),
  });
  const counts = [
    due > 0 && `${number(missed)} of ${count(due, "frame")} missed`,
    total("warming") > 0 && `${number(total("warming"))} with only late answers`,
  ];
  const recent = lately.findLast((step) => step.p99_ms != null);
  const named = (name) => (camera || site.cameras.length < 2 ? null : name);
  const agreement = site.cameras
    .filter(({ name }) => !camera || name === camera)
    .flatMap(({ name, stages }) =>
      stages.map((stage) => ({ camera: named(name), stage: stage.name, score: stage.agreement })),
    )
    .filter(({ score }) => score?.count >= FEWEST_CHECKS);
  return [
    stat(
      `On time, last ${span}`,
      text,
      counts.filter(Boolean).join(", ") || "No frames were due",
      missed > due / 100 && "warn",
    ),
    stat(
      "Slowest results now",
      ms(recent?.p99_ms),
      recent ? `99% are faster; typically ${ms(recent.p50_ms)}` : "No frames analysed lately",
    ),
    lowestStat("Agrees with the teacher", agreement, "Too few checks lately"),
    lowestStat(
      "Accuracy",
      accuracy.map((row) => ({ ...row, camera: named(row.camera) })),
      h("a.link", { href: link("label", camera) }, "Answer some checks to find out"),
    ),
  ];
}

function scoreLines({ series }) {
  const stages = [...new Set(series.map(({ stage }) => stage))];
  return series.map(({ stage, measure, scores }) => ({
    name: `${stage} ${measure.replace("_", "-")}`,
    colour: LINE_COLOURS[stages.indexOf(stage) % LINE_COLOURS.length],
    dashed: measure !== "agreement",
    values: scores.map((score) => score?.value ?? null),
    low: scores.map((score) => score?.low ?? null),
    high: scores.map((score) => score?.high ?? null),
    describe: (index) => `${percent(scores[index].value)} (${evidence(scores[index])})`,
  }));
}

const latencyLines = (steps) =>
  [
    ["p50_ms", "typical", "accent"],
    ["p95_ms", "slowest 5%", "info"],
    ["p99_ms", "slowest 1%", "violet"],
  ].map(([field, name, colour]) => {
    const values = steps.map((step) => step[field]);
    return { name, colour, values, describe: (index) => ms(values[index]) };
  });

function missLine(steps) {
  const counts = steps.map((step) => timeliness(step.frames));
  return {
    name: "missed",
    colour: "bad",
    bars: true,
    values: counts.map(({ due, missed }) => (due ? missed / due : null)),
    describe: (index) => `${counts[index].missed} of ${count(counts[index].due, "frame")}`,
  };
}
