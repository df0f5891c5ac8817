/** A template tag that escapes each value: url`/api/cameras/${name}`. */
export const url = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

/** A query string, without the values that are not set. A list repeats its name. */
export function query(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().map((one) => [name, one]),
  );
  return `?${new URLSearchParams(pairs.filter(([, value]) => value))}`;
}

export const socket = (path) => new WebSocket(location.origin.replace("http", "ws") + path);

/** Send a request. A refusal is thrown, with the server's own message and its `status`. */
export async function send(method, path, body, signal) {
  const isJson = body !== undefined && !(body instanceof Blob || body instanceof FormData);
  const reply = await fetch(path, {
    method,
    headers: isJson ? { "Content-Type": "application/json" } : {},
    body: isJson ? JSON.stringify(body) : body,
    signal,
  }).catch(() => {
    throw new Error("The server does not answer.");
  });
  if (reply.status === 401) location.replace(`/login${location.hash}`);
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  // A field's key, as in "The deadline (`slo_ms`)", is for programs.
  const message =
    problem.detail?.replaceAll(/ \(`[^`]*`\)/g, "") ??
    `The server answered with status ${reply.status}.`;
  throw Object.assign(new Error(message), { status: reply.status, refused: reply.status < 500 });
}

export async function call(method, path, body, signal) {
  const reply = await send(method, path, body, signal);
  return reply.status === 204 ? null : reply.json();
}

// A request that hangs would stop its page from ever refreshing.
export const get = async (path) =>
  (await send("GET", path, undefined, AbortSignal.timeout(30_000))).json();

/** Save what a route returns as a file. Unlike a link, this can show why it was refused. */
export async function download(path, name) {
  const href = URL.createObjectURL(await (await send("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
