import { h } from "../dom.js";
import { hasLogin, hostOf, isUrl, placeOf, withStoredPassword } from "./camera-address.js";
import { field } from "./layout.js";

/** A camera's user and password. `stored` is its present source, from `splitLogin`. */
export function cameraLogin(stored) {
  const user = h("input", {
    name: "username",
    value: stored.user,
    autocomplete: "off",
    autocapitalize: "off",
  });
  const password = h("input", { name: "password", type: "password", autocomplete: "new-password" });
  const note = h(
    "p.hint",
    "This is another address, so type the password again. If it needs no login, empty the user.",
  );

  // The form never has the stored password. Only an empty user field gives it up.
  const standsFor = (source) => Boolean(stored.user && user.value) && !hasLogin(source);
  const typed = () => ({ username: user.value || null, password: password.value || null });
  const masked = (source) =>
    source === stored.plain && user.value === stored.user
      ? stored.shown
      : withStoredPassword(source, user.value);

  /** A request's `source`, with whichever login applies to it. */
  function request(source) {
    const isKept = standsFor(source) && isUrl(source);
    const isTyped = password.value || (!isKept && user.value !== stored.user);
    return { source: isKept ? masked(source) : source, ...(isTyped && typed()) };
  }

  /** Say what will become of the stored password. A device's streams are not known yet. */
  function show(source, isDevice) {
    const part = isDevice ? hostOf : placeOf;
    const isWanted = standsFor(source) && (isDevice || isUrl(source));
    const isKept = isWanted && part(source) === part(stored.plain);
    password.required = isWanted && !isKept;
    password.placeholder = isKept ? "unchanged" : "";
    note.hidden = !password.required;
  }

  return {
    nodes: [h(".fields", field("Camera user", user), field("Camera password", password)), note],
    user,
    password,
    typed,
    request,
    show,
  };
}
