const form = document.querySelector("form");
const problem = form.querySelector("[role=alert]");

async function logIn(token, next) {
  try {
    const reply = await fetch("/api/login", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ token }),
    });
    if (reply.ok) return location.replace(`/${next}`);
    problem.textContent = (await reply.json()).detail;
  } catch {
    problem.textContent = "The server does not answer. Check that it is running.";
  }
  problem.hidden = false;
}

// A printed link carries its token in the fragment, which no request or log ever holds.
function followLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", "/login");
  logIn(token, "");
}

form.onsubmit = (event) => {
  event.preventDefault();
  logIn(form.elements.token.value.trim(), location.hash);
};
addEventListener("hashchange", followLink);
followLink();
