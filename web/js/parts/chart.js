import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { h, render } from "../dom.js";
import { clock } from "../format.js";
import { markName } from "./marks.js";

export const LINE_COLOURS = ["accent", "violet", "info", "warn", "pink"];
export const MARK_COLOURS = { drift: "bad", promotion: "good", recall: "info", rollback: "warn" };

const DARK = "(prefers-color-scheme: dark)";
const resolved = new Map();

/** A canvas cannot read a CSS variable, so the page resolves it. That restyles it, so only once. */
function colour(name, alpha = 1) {
  const known = `${name} ${document.documentElement.dataset.theme} ${matchMedia(DARK).matches}`;
  if (!resolved.has(known)) {
    const probe = document.body.appendChild(h("i", { style: `color: var(--${name})` }));
    resolved.set(known, getComputedStyle(probe).color);
    probe.remove();
  }
  return resolved.get(known).replace(")", `, ${alpha})`);
}

const key = (name, colourName, shape) =>
  h("span.key", { class: shape, style: `--tone: var(--${colourName})` }, name);

/**
 * A time chart. `show` takes `{times, lines, marks}`, where a line is
 * `{name, colour, values, describe(index)}` and may have `low` and `high`, `dashed` or `bars`.
 * With `step_s` too, values are counts in steps that long, and each line has a `total`.
 */
export function chart({ signal, height, format, top, whenEmpty, whenZero, onPick }) {
  const tooltip = h(".tooltip", { hidden: true });
  const notice = h(".chart-empty");
  const holder = h(
    ".chart",
    { style: `height: ${height}px`, role: "img", class: onPick && "pickable" },
    notice,
    tooltip,
  );
  const legend = h(".legend");
  let plot, shape, shown;

  function show(next) {
    shown = next;
    const { times, lines, marks } = next;
    const data = [
      times,
      ...lines.flatMap((line) => (line.low ? [line.values, line.high, line.low] : [line.values])),
    ];
    const nextShape = JSON.stringify([
      colour("text"),
      lines.map((line) => [line.name, line.colour]),
    ]);
    if (nextShape === shape) plot.setData(data);
    else {
      plot?.destroy();
      plot = new uPlot(options(lines), data, holder);
      // A finger has no other way to see the tooltip.
      plot.over.onpointerup = ({ pointerType, button }) =>
        pointerType === "mouse" && !button && plot.cursor.idx != null && onPick?.(plot.cursor.idx);
      shape = nextShape;
    }
    const values = lines.flatMap((line) => line.values).filter((value) => value != null);
    const remark = values.length ? !values.some(Boolean) && whenZero : whenEmpty;
    render(notice, remark && h("span", remark));
    const spoken = next.step_s
      ? lines.map(({ name, total }) => `${name}: ${total}`)
      : readings(times.length - 1, Infinity).map(([, text]) => text);
    holder.ariaLabel = remark || spoken.join("; ");
    const kinds = Object.keys(MARK_COLOURS).filter((kind) =>
      marks.some((mark) => mark.kind === kind),
    );
    render(
      legend,
      lines.map((line) => key(line.name, line.colour, line.dashed && "dashed")),
      kinds.map((kind) => key(markName(kind).toLowerCase(), MARK_COLOURS[kind], "flag")),
    );
  }

  /** Each line's last value at or before `index`, at most `reach` steps back. */
  function readings(index, reach) {
    return shown.lines.flatMap((line) => {
      const found = line.values.findLastIndex((value, at) => at <= index && value != null);
      return found < 0 || index - found > reach
        ? []
        : [[line, `${line.name}: ${line.describe(found)}`]];
    });
  }

  function options(lines) {
    const axis = {
      stroke: colour("muted"),
      font: "11px Inter, sans-serif",
      ticks: { show: false },
    };
    const series = [{}];
    const bands = [];
    for (const line of lines) {
      series.push(seriesFor(line, shown.step_s));
      if (!line.low) continue;
      const edge = () => ({ stroke: "transparent", spanGaps: true, points: { show: false } });
      bands.push({ series: [series.length, series.length + 1], fill: colour(line.colour, 0.11) });
      series.push(edge(), edge());
    }
    return {
      width: holder.clientWidth,
      height,
      series,
      bands,
      padding: [12, 16, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { x: false, setScale: false } },
      scales: { x: { range: timeRange }, y: { range: (_, __, highest) => [0, top(highest ?? 0)] } },
      axes: [
        {
          ...axis,
          size: 26,
          space: (_, __, from, to, pixels) =>
            Math.max(80, (pixels * (shown.step_s ?? 0)) / (to - from) - 1),
          grid: { show: false },
          values: (_, ticks, __, ___, step) => ticks.map((at) => tickText(at, step)),
        },
        {
          ...axis,
          size: 54,
          grid: { stroke: colour("line"), width: 1 },
          values: (_, ticks) => ticks.map(format),
        },
      ],
      hooks: { draw: [drawMarks], setCursor: [showTooltip] },
    };
  }

  /** The first and the last bar need room at their sides. */
  function timeRange() {
    const { times, step_s = 0 } = shown;
    return times.length ? [times[0] - step_s / 2, times.at(-1) + step_s / 2] : [null, null];
  }

  function drawMarks(u) {
    const { ctx, bbox } = u;
    const unit = devicePixelRatio;
    const colours = Object.fromEntries(
      Object.entries(MARK_COLOURS).map(([kind, name]) => [kind, colour(name)]),
    );
    ctx.save();
    for (const { kind, at } of shown.marks) {
      const x = Math.round(u.valToPos(at, "x", true));
      if (x < bbox.left) continue;
      ctx.fillStyle = colours[kind];
      ctx.globalAlpha = 1;
      ctx.fill(
        new Path2D(
          `M${x - 4 * unit} ${bbox.top - 9 * unit}h${9 * unit}l${-4.5 * unit} ${8 * unit}z`,
        ),
      );
      // Many lines would hide the data that they are there to explain.
      ctx.globalAlpha = shown.marks.length > 40 ? 0 : kind === "drift" ? 0.6 : 0.22;
      ctx.fillRect(x, bbox.top, unit, bbox.height);
    }
    ctx.restore();
  }

  function showTooltip(u) {
    const { idx, left } = u.cursor;
    tooltip.hidden = idx == null;
    if (idx == null) return;
    const near = shown.marks
      .filter((mark) => Math.abs(u.valToPos(mark.at, "x") - left) < 6)
      .slice(-3);
    render(
      tooltip,
      h("b", shown.step_s ? stepText(shown.times[idx], shown.step_s) : clock(shown.times[idx])),
      readings(idx, 3).map(([line, text]) => key(text, line.colour)),
      near.map((mark) => key(`${mark.camera}: ${mark.text}`, MARK_COLOURS[mark.kind], "flag")),
    );
    tooltip.style.cssText = left > u.over.clientWidth / 2 ? "left: 58px" : "right: 16px";
  }

  const resizing = new ResizeObserver(() => plot?.setSize({ width: holder.clientWidth, height }));
  resizing.observe(holder);
  const recolour = () => shown && show(shown);
  addEventListener("themechange", recolour, { signal });
  matchMedia(DARK).addEventListener("change", recolour, { signal });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    plot?.destroy();
  });
  return { nodes: [holder, legend], show };
}

function seriesFor(line, step_s) {
  const stroke = colour(line.colour);
  if (line.bars)
    return {
      fill: stroke,
      width: 0,
      paths: uPlot.paths.bars({ size: [0.8, step_s ? 56 : 12] }),
      points: { show: false },
    };
  // A line through one or two values is hard to see without its points.
  const sparse = (u, index) => u.data[index].filter((value) => value != null).length < 4;
  return {
    stroke,
    width: 2,
    dash: line.dashed ? [3, 4] : null,
    spanGaps: Boolean(line.low),
    points: { show: sparse, size: 5, fill: stroke },
  };
}

function tickText(at, step) {
  const date = new Date(at * 1000);
  if (step >= 86_400) return date.toLocaleDateString([], { month: "short", day: "numeric" });
  const parts = { hour: "2-digit", minute: "2-digit", second: step < 60 ? "2-digit" : undefined };
  return date.toLocaleTimeString([], { ...parts, hourCycle: "h23" });
}

const stepText = (at, step) =>
  step >= 86_400 ? tickText(at, step) : `${tickText(at, 86_400)}, ${tickText(at, step)}`;
