// Events by the hour or the day, as stacked bars.
import { get, query } from "../api.js";
import { h, render } from "../dom.js";
import { count, number } from "../format.js";
import { newest } from "../timing.js";
import { LINE_COLOURS, chart } from "./chart.js";
import { TIME_ZONE, asked } from "./event-filters.js";

// One object raises events of several kinds, so only the first kind that has any is counted.
const COUNTED = {
  object: "Objects seen",
  line: "Line crossings",
  zone: "Zone entries",
  dwell: "Long stays",
  region: "Region changes",
  health: "Changes of health",
  drift: "Drift and recovery",
};
const MOST_HOURS = 72;

/** `onPick` is given the `since` and `until` of a bar that was pressed. */
export function eventChart({ signal, filters, onPick }) {
  const head = h("div", h("h2", "Counts"), h("p.hint", "Loading…"));
  let starts, step_s;
  const bars = chart({
    signal,
    height: 170,
    format: (value) => (Number.isInteger(value) ? number(value) : ""),
    top: (highest) => Math.max(Math.ceil(highest * 1.1), 4),
    whenEmpty: "Nothing to count",
    onPick: (index) =>
      onPick({ since: starts[index], until: starts[index + 1] ?? starts[index] + step_s }),
  });

  async function fetchCounts() {
    const wanted = asked(filters());
    const span_s = (wanted.until ?? Date.now() / 1000) - (wanted.since ?? 0);
    const step = span_s > MOST_HOURS * 3600 ? "day" : "hour";
    const split = wanted.place && !wanted.direction ? "direction" : "what";
    const by = [...new Set(["kind", "what", split])];
    const counts = await get(
      `/api/events/counts${query({ ...wanted, tz: TIME_ZONE, step, by })}`,
    ).catch(refusal);
    return { ...counts, step, split };
  }

  function show({ step, split, series, problem, ...counts }) {
    if (signal.aborted) return;
    [starts, step_s] = [counts.starts, step === "day" ? 86_400 : 3600];
    const kind = Object.keys(COUNTED).find((name) => series.some(({ key }) => key.kind === name));
    const shown = series.filter(({ key }) => key.kind === kind);
    const total = shown.reduce((sum, one) => sum + one.total, 0);
    render(
      head,
      h("h2", `${COUNTED[kind] ?? "Counts"}, by ${step}`),
      h("p.hint", problem ?? `${number(total)} in ${count(starts.length, step)}`),
    );
    for (const node of bars.nodes) node.style.visibility = problem ? "hidden" : "";
    const groups = Map.groupBy(shown, ({ key }) => key[split] ?? key.what ?? kind);
    bars.show({ times: starts, step_s, marks: [], lines: stacked(groups) });
  }

  return {
    node: h("section.card", h(".card-head", head), bars.nodes),
    load: newest(fetchCounts, show),
  };
}

/** A range can be too long to chart and still be listed. */
function refusal(error) {
  if (!error.refused) throw error;
  return { starts: [], series: [], problem: error.message };
}

const summed = (rows) => rows.reduce((sums, row) => sums.map((sum, index) => sum + row[index]));

/** The largest groups by name, so that a colour stays put. Each bar is drawn behind the next. */
function stacked(groups) {
  const all = [...groups].map(([name, series]) => [
    name,
    summed(series.map(({ counts }) => counts)),
  ]);
  const rest = all.splice(LINE_COLOURS.length).map(([, counts]) => counts);
  all.sort(([a], [b]) => a.localeCompare(b));
  if (rest.length) all.push(["others", summed(rest)]);
  return all.map(([name, counts], index) => ({
    name,
    colour: LINE_COLOURS[index] ?? "muted",
    bars: true,
    total: counts.reduce((sum, value) => sum + value, 0),
    values: summed(all.slice(index).map(([, below]) => below)),
    describe: (at) => number(counts[at]),
  }));
}
