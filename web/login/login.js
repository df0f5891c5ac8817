const form = document.querySelector("form");
const problem = form.querySelector("[role=alert]");
/** The page that was asked for, such as `#/review?visit=1`. */
let wanted = "";

const enter = () => location.replace(`/${wanted}`);

function show(message) {
  problem.textContent = message;
  problem.hidden = false;
}

/** Resolves to the reason for a refusal, if there is one. */
async function logIn(token) {
  const reply = await fetch("/api/login", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ token }),
  });
  return reply.ok ? null : (await reply.json()).detail;
}

// A link in another site or app arrives without the cookie, which this page's own requests have.
async function isLoggedIn() {
  const reply = await fetch("/api/login");
  return reply.ok && (await reply.json()) !== null;
}

async function arrive() {
  // A printed link carries its token in the fragment, which no request or log ever holds.
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (location.hash.startsWith("#/")) wanted = location.hash;
  else if (token) {
    history.replaceState(null, "", `/login${wanted}`);
    const refusal = await logIn(token);
    return refusal && !(await isLoggedIn()) ? show(refusal) : enter();
  }
  if (await isLoggedIn()) enter();
}

async function submit(event) {
  event.preventDefault();
  const refusal = await logIn(form.elements.token.value.trim());
  if (refusal) show(refusal);
  else enter();
}

const explained = (step) => (event) =>
  step(event).catch(() => show("The server does not answer. Check that it is running."));

form.onsubmit = explained(submit);
addEventListener("hashchange", explained(arrive));
explained(arrive)();
