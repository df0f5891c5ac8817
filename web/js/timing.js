export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Run `task` now and then every `ms`, one run at a time, while the tab is in view. */
export async function every(ms, signal, task) {
  while (!signal?.aborted) {
    if (!document.hidden) await task().catch(console.debug);
    await sleep(document.hidden ? 300 : ms);
  }
}

/** Wrap `load` so that `show` sees the newest request's answer only. */
export function newest(load, show) {
  let started = 0;
  return async () => {
    const turn = ++started;
    const answer = await load();
    if (turn === started) show(answer);
  };
}

const REST_FACTOR = 20;
const LONGEST_REST_MS = 10_000;

/** Like `every`, for a request that can be costly: one that took long is asked less often. */
export const sparingly = (ms, signal, task) =>
  every(ms, signal, async () => {
    const began = performance.now();
    await task();
    await sleep(Math.min((performance.now() - began) * REST_FACTOR, LONGEST_REST_MS) - ms);
  });
