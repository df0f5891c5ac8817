// What the processors are doing: one engine's partitions, or each engine's or Ray node's.
import { get } from "../api.js";
import { h, render } from "../dom.js";
import { count, percent, width } from "../format.js";
import { every } from "../timing.js";
import { card, facts, link } from "./layout.js";

const WORK_TONES = {
  inference: "accent",
  labelling: "warn",
  training: "violet",
  other_programs: "others",
};
// From this part of a partition on, other programs are named beside its bar.
const NOTABLE_SHARE = 0.1;
const STATES = {
  node: {
    starting: ["info", "Starting"],
    up: ["good", "Up"],
    silent: ["warn", "Silent"],
    lost: ["bad", "Lost"],
  },
  engine: {
    starting: ["info", "Starting"],
    up: ["good", "Running"],
    silent: ["warn", "Not answering"],
    lost: ["bad", "Restarting"],
  },
};
const COMING_BACK = "Its cameras start again as soon as an engine is ready.";
const HEADINGS = {
  node: ["Nodes", "Each machine’s cameras, and what it did in the last few seconds"],
  engine: ["Engines", "Each engine analyses its own cameras. If one fails, the others go on"],
};

/** Two cards, of which one shows: `machine` is narrow, and `cluster` is wide. */
export function computeCards(signal) {
  const partitionList = h(".stack.partitions");
  const machine = card(
    "Compute",
    "What each core, or part of a GPU, did in the last few seconds",
    partitionList,
    legend(),
  );
  const cluster = h("div", { hidden: true });

  every(1500, signal, async () => {
    const [partitions, nodes] = await Promise.all([get("/api/partitions"), get("/api/nodes")]);
    cluster.hidden = !nodes.length;
    machine.hidden = !cluster.hidden;
    render(partitionList, cluster.hidden && byDevice(partitions));
    const item = (one) =>
      node(
        one,
        partitions.filter((part) => part.node === one.name),
      );
    render(
      cluster,
      !cluster.hidden && card(...HEADINGS[nodes[0].kind], h("ul.nodes", nodes.map(item)), legend()),
    );
  });
  return { machine, cluster };
}

const spaced = (work) => work.replace("_", " ");

const legend = () =>
  h(
    ".legend",
    Object.entries({ ...WORK_TONES, idle: "idle" }).map(([name, tone]) =>
      h("span.key", { class: tone }, spaced(name)),
    ),
  );

function node(one, partitions) {
  const { name, kind, state, cores, gpus, headroom, cameras, tutor, tutored, error } = one;
  const [tone, text] = STATES[kind][state];
  const isEngine = kind === "engine";
  const title = isEngine ? `Engine ${name}` : name;
  const room = isEngine ? "free for more cameras" : "headroom";
  const about = [
    state !== "lost" && isEngine && count(cameras.length, "camera"),
    count(cores, "core"),
    gpus > 0 && count(gpus, "GPU"),
    headroom != null &&
      (headroom < 0 ? h("b.warn.toned", "overloaded") : `${percent(headroom)} ${room}`),
  ].filter(Boolean);
  return h(
    "li.node.stack.tight",
    { "data-key": name },
    h(".row", h("h3.clip.grow", title), h("span.pill.dotted", { class: tone }, text)),
    h(
      "p.hint",
      about.map((fact, index) => [index > 0 && " · ", fact]),
    ),
    error && h("p.hint.bad", h("span.toned", error)),
    h(
      ".parts",
      cameras.length
        ? cameras.map((camera) => h("a.link.clip", { href: link("camera", camera) }, camera))
        : h("span.hint", isEngine && state === "lost" ? COMING_BACK : "No cameras"),
    ),
    tutor && h("p.hint", `Its teacher runs on ${tutor}.`),
    tutored > 0 && h("p.hint", `Labelled ${count(tutored, "picture")} for other nodes.`),
    h(".stack.tight.partitions", byDevice(partitions.map((part) => onItsCore(part, one.core_ids)))),
  );
}

/** Each engine counts its partitions from 0, so one that is a whole core goes by its number. */
function onItsCore(part, coreIds) {
  const core = coreIds[part.name.match(/^cpu(\d+)$/)?.[1]];
  return core === undefined ? part : { ...part, name: `cpu${core}`, kind: null };
}

/** Each device's own readings, where it has any, above its partitions. */
const byDevice = (partitions) =>
  [...Map.groupBy(partitions, ({ device }) => device?.name).values()].map((parts) => [
    parts[0].device && readings(parts[0].device),
    parts.map(partition),
  ]);

function readings({ name, utilisation, memory_used_bytes: used, memory_total_bytes: total }) {
  const gib = (bytes) => `${+(bytes / 2 ** 30).toFixed(1)} GiB`;
  const unknown = () => h("span.hint", "unknown");
  return h(
    ".node.source",
    h("h3.clip", name),
    facts({
      Utilisation: utilisation == null ? unknown() : percent(utilisation),
      Memory: [used == null ? unknown() : gib(used), ` of ${gib(total)}`],
    }),
  );
}

function partition(part) {
  const shares = Object.keys(WORK_TONES)
    .map((work) => `${percent(part[work])} ${spaced(work)}`)
    .join(", ");
  const others = part.other_programs;
  return h(
    ".partition",
    h(
      ".row",
      h(
        "span.grow.clip",
        h("b", part.name),
        " ",
        part.kind && h("span.hint", `${part.kind} · ${percent(part.share)} of the device`),
      ),
      h(
        "span.hint",
        others >= NOTABLE_SHARE && `${percent(others)} other programs · `,
        `${percent(part.idle - others)} idle`,
      ),
    ),
    h(
      ".bar",
      { role: "img", "aria-label": shares, title: shares },
      Object.entries(WORK_TONES).map(([work, tone]) =>
        h("i", { class: tone, style: width(part[work]) }),
      ),
    ),
  );
}
