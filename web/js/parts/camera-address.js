// What the text in a camera form's address field is.

const MASK = "***";
const STORED_LOGIN = /^(\w+:\/\/)([^:/]+):\*\*\*@(.*)$/;
const HOST = /^(\[[\w:.%]+\]|[\w.-]+)(:\d+)?(\/|\/onvif\/\w*device\w*)?$/i;
const SURELY_A_HOST = /^\[|^\d+(\.\d+){3}|:\d+|\.(local|lan|home|internal|arpa)\b/i;
const BUILT_IN = /^(sample|browser|camera:\d)$/;

export const isUrl = (text) => text.includes("://");
export const hasLogin = (text) => /:\/\/[^/?:]*:.*@/.test(text);

/** The scheme, host and port. A stored password goes to no other. */
export const placeOf = (text) => text.match(/^[^/]*\/\/[^/?]*/)?.[0];
export const hostOf = (text) => text.replace(/^\w+:\/\//, "").match(/^(\[.*?\]|[^:/?]*)/)[0];

/** Whether it names a camera, to be asked for its streams, and not a stream or a file. */
export function isDeviceAddress(text, hasPassword) {
  const bare = text.replace(/^https?:\/\//i, "");
  if (BUILT_IN.test(text) || !HOST.test(bare)) return false;
  // `porch` and `clip.mp4` could be hosts, but no file takes a password.
  return bare !== text || hasPassword || SURELY_A_HOST.test(text);
}

/** A source as the server has `shown` it, split into its `user`, if any, and the `plain` rest. */
export function splitLogin(shown) {
  const [, scheme, user, rest] = shown.match(STORED_LOGIN) ?? [];
  return { shown, user: decoded(user ?? ""), plain: scheme ? scheme + rest : shown };
}

/** The server puts the stored password in place of the mask. */
export const withStoredPassword = (address, user) =>
  address.replace("://", `://${encodeURIComponent(user)}:${MASK}@`);

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // A site file's address is kept as it was typed.
  }
}
