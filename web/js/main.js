import { call, get } from "./api.js";
import { h, render } from "./dom.js";
import { duration } from "./format.js";
import { accessPage } from "./pages/access.js";
import { alertsPage } from "./pages/alerts.js";
import { cameraPage } from "./pages/camera.js";
import { camerasPage } from "./pages/cameras.js";
import { eventsPage } from "./pages/events.js";
import { labelPage } from "./pages/label.js";
import { lessonsPage } from "./pages/lessons.js";
import { modelsPage } from "./pages/models.js";
import { overviewPage } from "./pages/overview.js";
import { reviewPage } from "./pages/review.js";
import { icon } from "./parts/icons.js";
import { showStorageTrouble } from "./parts/storage.js";
import { isAdmin, refresh, site, watch } from "./site.js";
import { every } from "./timing.js";

const PAGES = {
  overview: { title: "Overview", open: overviewPage },
  review: { title: "Review", open: reviewPage },
  cameras: { title: "Cameras", open: camerasPage },
  camera: { title: "Camera", open: cameraPage, tab: "cameras" },
  events: { title: "Events", open: eventsPage, tab: "review" },
  alerts: { title: "Alerts", open: alertsPage },
  learning: { title: "Learning", open: labelPage },
  label: { title: "Label", open: labelPage, tab: "learning" },
  lessons: { title: "Lessons", open: lessonsPage, tab: "learning" },
  models: { title: "Models", open: modelsPage, tab: "learning" },
  access: { title: "Access", open: accessPage, adminOnly: true },
};
const SILENCE_MS = 5000;
const root = document.documentElement;
const main = document.querySelector("main");
let visit = new AbortController();

function route() {
  const [path, search] = location.hash.slice(2).split("?");
  const name = Object.hasOwn(PAGES, path) && mayOpen(PAGES[path]) ? path : "overview";
  const page = PAGES[name];
  visit.abort();
  visit = new AbortController();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  document.title = `${page.title} · Driftline`;
  drawHeader(page.tab ?? name);
  const parameters = new URLSearchParams(search);
  const camera = parameters.get("camera");
  main.replaceChildren(...page.open({ signal: visit.signal, camera, parameters }));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

const mayOpen = (page) => !page.adminOnly || isAdmin();

function drawHeader(current) {
  const tabs = Object.entries(PAGES).filter(([, page]) => !page.tab && mayOpen(page));
  const link = ([name, { title }]) =>
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, icon(name), title);
  render(
    document.querySelector("#top"),
    h("a.brand", { href: "#/" }, h("img", { src: "/static/login/icon.svg", alt: "" }), "Driftline"),
    h("nav", tabs.map(link)),
    h("span.grow"),
    !isAdmin() && h("span.pill.quiet", "View only"),
    h(
      "button.plain",
      { onclick: switchTheme, "aria-label": "Switch between light and dark" },
      icon("theme"),
    ),
    h("button.plain", { onclick: logOut }, "Log out"),
  );
}

function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  root.dataset.theme = localStorage.theme = theme;
  dispatchEvent(new Event("themechange"));
}

async function logOut() {
  await call("POST", "/api/logout");
  location.replace("/login");
}

function showConnection(connected) {
  const banner = document.querySelector("#disconnected");
  const age = duration((Date.now() - site.heardAt) / 1000);
  if (connected && !banner.hidden) dispatchEvent(new Event("reconnected"));
  banner.hidden = connected;
  banner.textContent = connected
    ? ""
    : `Disconnected from the server. What you see is ${age} old. Retrying…`;
  document.body.classList.toggle("disconnected", !connected);
}

async function poll() {
  const silence = setInterval(showConnection, SILENCE_MS, false);
  showConnection(
    await refresh().then(
      () => true,
      () => false,
    ),
  );
  clearInterval(silence);
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
[site.session] = await Promise.all([get("/api/session"), refresh()]);
addEventListener("hashchange", route);
route();
watch(undefined, () => showStorageTrouble(document.querySelector("#storage")));
every(1000, null, poll);
