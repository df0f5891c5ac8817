import { h } from "../dom.js";

const PATHS = {
  overview: "M4 4h7v7H4zM14 4h6v4h-6zM14 11h6v9h-6zM4 14h7v6H4z",
  cameras:
    "M5 6h9a2 2 0 0 1 2 2v8a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V8a2 2 0 0 1 2-2zM16 10.5l5-3v9l-5-3",
  review: "M4 5h16v14H4zM10.5 9l4.5 3-4.5 3z",
  events: "M13 3L5 13.5h6L10 21l9-11h-6z",
  alerts: "M6 16v-5a6 6 0 0 1 12 0v5l1.5 2h-15zM10 21h4",
  label: "M4 4h8l9 9-8 8-9-9zM8.5 8.5h.01",
  learning: "M2 9l10-5 10 5-10 5zM6 11.5V16c3 3 9 3 12 0v-4.5",
  models: "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  access: "M6 11h12v9H6zM8.5 11V7.5a3.5 3.5 0 0 1 7 0V11",
  theme: "M20 14.5A8 8 0 0 1 9.5 4 8.2 8.2 0 1 0 20 14.5z",
  zone: "M5 8l9-4 6 8-4 8-11-3z",
  line: "M12 3v18M8 9l-3 3 3 3M16 9l3 3-3 3",
  ignore: "M4 4h16v16H4zM4 12l8-8M4 20L20 4M12 20l8-8",
  privacy: "M3 12s3.5-6 9-6 9 6 9 6-3.5 6-9 6-9-6-9-6zM4 20L20 4",
  add: "M12 5v14M5 12h14",
};

export const icon = (name) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
