// A list of tiles, newest first, in pages. New ones wait behind a button while it is in use.
import { h, render } from "../dom.js";
import { count } from "../format.js";
import { newest, sparingly } from "../timing.js";

export const PAGE_SIZE = 24;

// A finger gives no warning before it lands, so under one the tiles never move by themselves.
let isTouched = matchMedia("(hover: none)").matches;
addEventListener("pointerdown", ({ pointerType }) => (isTouched = pointerType === "touch"));

/**
 * `fetchPage(before)` gives `{items, next}`. `nothing()` is shown in place of an empty list, and
 * `onLoad` is given each answer.
 */
export function pagedList({ signal, title, noun, fetchPage, tile, nothing, onLoad }) {
  // The cursor of each older page that has been opened. None means the newest page.
  let cursors = [];
  let shown;
  let latest;
  let loading;
  const news = h(".news", { role: "status" });
  const list = h("div");
  const pager = h(".row.pager");

  const loadNewest = newest(
    () =>
      fetchPage(cursors.at(-1)).catch((error) => {
        if (shown && !error.refused) throw error;
        return { items: [], problem: error.message };
      }),
    (page) => {
      latest = page;
      if (!shown?.items.length || page.problem || !isInUse()) shown = page;
      else page.items.forEach(replace);
      draw();
      onLoad?.(page);
    },
  );

  const load = () => (loading = loadNewest());

  const isInUse = () =>
    isTouched ||
    list.getBoundingClientRect().top < 0 ||
    list.querySelector(":focus-visible") ||
    document.querySelector("dialog") ||
    list.matches(":hover");

  function replace(item) {
    if (shown) shown.items = shown.items.map((old) => (old.id === item.id ? item : old));
  }

  function draw() {
    if (!shown) return;
    const { items, next, problem } = shown;
    render(
      list,
      problem && h("p.notice.bad", problem),
      items.length > 0 && h("ul.events", { "aria-label": title }, items.map(tile)),
      !problem && !items.length && nothing(),
    );
    const unseen = latest.items.filter(({ id }) => !items.some((item) => item.id === id)).length;
    const more =
      unseen === PAGE_SIZE ? `${unseen} or more new ${noun}s` : count(unseen, `new ${noun}`);
    render(
      news,
      !cursors.length && unseen > 0 && h("button.primary", { onclick: () => turnTo([]) }, more),
    );
    const turn = (text, to, disabled) => h("button", { onclick: () => turnTo(to), disabled }, text);
    render(
      pager,
      (next || cursors.length > 0) && [
        turn("Newer", cursors.slice(0, -1), !cursors.length),
        h("span.hint", `Page ${cursors.length + 1}`),
        turn("Older", [...cursors, next], !next),
      ],
    );
  }

  async function turnTo(opened) {
    cursors = opened;
    shown = null;
    load();
    // A poll that starts meanwhile takes the place of this request.
    for (let awaited; awaited !== loading;) await (awaited = loading);
    if (list.getBoundingClientRect().top < 0) list.scrollIntoView();
  }

  /** The item `by` places from that one, turning the page if need be. */
  async function neighbour(id, by) {
    const index = (shown?.items ?? []).findIndex((item) => item.id === id);
    const beside = shown?.items[index + by];
    if (beside || index < 0 || !(by > 0 ? shown.next : cursors.length)) return beside;
    await turnTo(by > 0 ? [...cursors, shown.next] : cursors.slice(0, -1));
    return shown?.items.at(by > 0 ? 0 : -1);
  }

  sparingly(2000, signal, load);
  return {
    nodes: [h("div", news, list), pager],
    items: () => shown?.items ?? [],
    restart: () => turnTo([]),
    neighbour,
    draw,
    /** Show a change to one of them at once. */
    update(item) {
      replace(item);
      draw();
      return load();
    },
  };
}
