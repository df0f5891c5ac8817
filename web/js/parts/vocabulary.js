// The words that events are filtered by, as far as these cameras can raise them.

export const EVENT_KINDS = {
  object: "Object seen",
  zone: "Zone entered",
  dwell: "Stayed in a zone",
  line: "Line crossed",
  region: "Region changed",
  health: "Camera health",
  drift: "Drift",
};

const distinct = (values) => [...new Set(values)];

export const labelsOf = (cameras) =>
  distinct(cameras.flatMap(({ stages }) => stages.flatMap(({ classes }) => classes)));

export const placesOf = (cameras) =>
  distinct(
    cameras.flatMap(({ layout, regions }) =>
      [...layout.zones, ...layout.lines, ...regions].map(({ name }) => name),
    ),
  );

export const detects = ({ stages }) => stages.some(({ kind }) => kind === "detect");
