// Events by the hour or the day, as stacked bars.
import { h, render } from "../dom.js";
import { count, number } from "../format.js";
import { newest } from "../timing.js";
import { LINE_COLOURS, chart } from "./chart.js";
import { TIME_ZONE, asked } from "./event-filters.js";
import { EVENT_KINDS } from "./vocabulary.js";

const COUNTED = {
  object: "Objects seen",
  line: "Line crossings",
  zone: "Zone entries",
  dwell: "Long stays",
  region: "Region changes",
  health: "Changes of health",
  drift: "Drift and recovery",
};
const COUNTS_KEPT_S = 400 * 86_400;
const MOST_HOURS = 72;

/** It counts the events that pass the filters of `bar`. `total` says that number for the list. */
export function eventChart({ signal, bar }) {
  const head = h("div", h("h2", "Counts"), h("p.hint", "Loading…"));
  const total = h("p.list-head", { "aria-label": "Total" });
  let starts;
  let step_s;
  const bars = chart({
    signal,
    height: 170,
    format: (value) => (Number.isInteger(value) ? number(value) : ""),
    top: (highest) => Math.max(Math.ceil(highest * 1.1), 4),
    whenEmpty: "Nothing to count",
    onPick(index) {
      const { since = 0, until } = asked(bar.filters());
      const end = starts[index + 1] ?? starts[index] + step_s;
      const range = { since: Math.max(starts[index], since), until: Math.min(end, until || end) };
      bar.change({ span: "between", ...range });
    },
  });

  async function fetchCounts() {
    const wanted = asked(bar.filters());
    const until = wanted.until ?? Date.now() / 1000;
    const since = Math.max(wanted.since || until - COUNTS_KEPT_S, 1);
    const step = until - since > MOST_HOURS * 3600 ? "day" : "hour";
    const split = wanted.place && !wanted.direction ? "direction" : "what";
    const by = [...new Set(["kind", "what", split])];
    const sorts = bar.filters().unconfirmed ? ["true", "false"] : ["true"];
    const ask = (confirmed) =>
      bar.ask("/api/events/counts", { since, confirmed, tz: TIME_ZONE, step, by }).catch(refusal);
    const parts = await Promise.all(sorts.map(ask));
    const series = parts.flatMap((part) => part.series);
    const removed = parts.reduce((sum, part) => sum + part.removed, 0);
    const counts = { ...parts[0], series, removed, step, split };
    return wanted.since ? counts : fromFirstEvent(counts);
  }

  function show({ step, split, series, removed, problem, ...counts }) {
    if (signal.aborted) return;
    starts = counts.starts;
    step_s = step === "day" ? 86_400 : 3600;
    // One object raises events of several kinds, so classes are told apart only within one kind.
    const [kind, ...otherKinds] = new Set(series.map(({ key }) => key.kind));
    const isMixed = otherKinds.length > 0 || !kind;
    const sum = series.reduce((all, one) => all + one.total, 0);
    const gone = removed > 0 && `. Of these, ${number(removed)} are too old to be listed`;
    render(
      head,
      h("h2", `${isMixed ? "Events" : COUNTED[kind]}, by ${step}`),
      h("p.hint", problem ?? [`${number(sum)} in all`, gone]),
    );
    total.hidden = Boolean(problem) || sum === removed;
    render(total, h("b", count(sum - removed, "event")));
    for (const node of bars.nodes) node.style.visibility = problem ? "hidden" : "";
    const groups = Map.groupBy(series, ({ key }) =>
      isMixed ? EVENT_KINDS[key.kind] : (key[split] ?? key.what ?? kind),
    );
    bars.show({ times: starts, step_s, marks: [], lines: stacked(groups) });
  }

  return {
    node: h("section.card", h(".card-head", head), bars.nodes),
    total,
    load: newest(fetchCounts, show),
  };
}

/** Leave out the empty steps before it, but for a week's worth to set the scale. */
function fromFirstEvent({ starts, series, ...rest }) {
  const firsts = series.map(({ counts }) => counts.findIndex(Boolean));
  const first = Math.max(Math.min(...firsts, starts.length - 7), 0);
  const cut = series.map((one) => ({ ...one, counts: one.counts.slice(first) }));
  return { ...rest, starts: starts.slice(first), series: cut };
}

/** A range can be too long to chart and still be listed. */
function refusal(error) {
  if (!error.refused) throw error;
  return { starts: [], series: [], removed: 0, problem: error.message };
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
