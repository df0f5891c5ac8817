// What each service gives its user, and the Apprise URL that is made of it.
import { url } from "../api.js";

const SECRET = { secret: true };
const WITH_PICTURE = "Alerts come with a picture.";
const ENCRYPTIONS = {
  starttls: "STARTTLS (port 587)",
  ssl: "TLS (port 465)",
  insecure: "None (port 25)",
};

/** The groups of `pattern` in `text`. Otherwise it throws `advice`. */
function parts(text, pattern, advice) {
  const found = text.match(pattern);
  if (!found) throw new Error(advice);
  return found.slice(1);
}

/** `s` is what makes an Apprise scheme use TLS. */
function server(text, example) {
  const advice = `That is not a server’s address. Write it as ${example}.`;
  const [scheme, host, path] = parts(
    text,
    /^(https?:\/\/)?([\w.-]+(?::\d+)?)(\/[^?#\s]*)?$/i,
    advice,
  );
  return { s: /^http:/i.test(scheme) ? "" : "s", host, path: (path ?? "").replace(/\/+$/, "") };
}

/** By the name that the API gives. A field is `[label, attributes, hint]`. */
export const SERVICES = {
  ntfy: {
    help: `Subscribe to the same topic in the ntfy app. ${WITH_PICTURE}`,
    fields: {
      topic: ["Topic", {}, "On ntfy.sh anyone who guesses it sees your pictures, so make it long."],
      address: ["Server", { required: false, placeholder: "https://ntfy.sh" }],
      token: ["ntfy token", { ...SECRET, required: false, placeholder: "optional" }],
    },
    url({ topic, address, token }) {
      parts(
        topic,
        /^[\w-]{1,64}$/,
        "A topic is up to 64 letters, digits, - and _, with no spaces.",
      );
      const { s, host, path } = server(address || "ntfy.sh", "https://ntfy.example.org");
      if (path) throw new Error("Leave the topic out of the server’s address.");
      return `ntfy${s}://${host}/${topic}${token && url`?token=${token}`}`;
    },
  },
  Slack: {
    help: "A webhook cannot send pictures. For those, give a bot’s token (xoxb-…) and a channel.",
    fields: {
      hook: ["Webhook address or bot token", { placeholder: "https://hooks.slack.com/services/…" }],
      channel: ["Channel", { required: false, placeholder: "only for a bot" }],
    },
    url({ hook, channel }) {
      if (hook.startsWith("xox")) {
        const [name] = parts(channel, /^#?([\w-]+)$/, "Name the channel that the bot is in.");
        return url`slack://${hook}/${name}`;
      }
      const advice = "Paste the whole address, which starts https://hooks.slack.com/services/.";
      return `slack://${parts(hook, /^https:\/\/hooks\.slack\.com\/services\/(\w+\/\w+\/\w+)\/?$/, advice)}`;
    },
  },
  Discord: {
    help: `Copy it from the channel’s Integrations, under Webhooks. ${WITH_PICTURE}`,
    fields: { hook: ["Webhook address", { placeholder: "https://discord.com/api/webhooks/…" }] },
    url({ hook }) {
      const pattern =
        /^https:\/\/(?:\w+\.)?discord(?:app)?\.com\/api(?:\/v\d+)?\/webhooks\/(\d+\/[\w-]+)\/?$/;
      const advice = "Paste the whole address, which starts https://discord.com/api/webhooks/.";
      return `discord://${parts(hook, pattern, advice)}`;
    },
  },
  Telegram: {
    help: `Make a bot with @BotFather, and send it a message first. ${WITH_PICTURE}`,
    fields: {
      token: ["Bot token", SECRET],
      chat: [
        "Chat ID",
        {},
        "Yours is the number that @userinfobot tells you. A group’s starts with -.",
      ],
    },
    url({ token, chat }) {
      parts(
        token,
        /^\d+:[\w-]+$/,
        "A bot’s token is digits, a colon, and then letters and digits.",
      );
      parts(chat, /^(-?\d+|@\w+)$/, "A chat ID is a number, or a public channel’s @name.");
      return `tgram://${token}/${encodeURIComponent(chat)}`;
    },
  },
  Pushover: {
    help: `Your key is on Pushover’s front page. Register an application there for a token. ${WITH_PICTURE}`,
    fields: { user: ["User key", SECRET], token: ["Application token", SECRET] },
    url: ({ user, token }) => url`pover://${user}@${token}`,
  },
  Gotify: {
    help: "Create an application in Gotify for a token. Gotify cannot be sent pictures.",
    fields: {
      address: ["Server", { placeholder: "https://gotify.example.org" }],
      token: ["Application token", SECRET],
    },
    url({ address, token }) {
      const { s, host, path } = server(address, "https://gotify.example.org");
      return `gotify${s}://${host}${path}/${encodeURIComponent(token)}`;
    },
  },
  "E-mail": {
    help: `Many providers need an app password in place of your own. ${WITH_PICTURE}`,
    fields: {
      to: ["To", { type: "email" }],
      address: [
        "Mail server",
        { placeholder: "smtp.example.org" },
        "Add :PORT if it is not the usual one.",
      ],
      mode: ["Encryption", { options: ENCRYPTIONS }],
      user: ["User", { required: false, placeholder: "optional" }],
      password: ["Password", { ...SECRET, required: false, placeholder: "optional" }],
      from: ["Sender", { type: "email", required: false, placeholder: "the user’s address" }],
    },
    url({ to, address, mode, user, password, from }) {
      const { host } = server(address, "smtp.example.org, or smtp.example.org:2525");
      if (password && !user) throw new Error("There is a password but no user. Add one.");
      const login = password && url`${user}:${password}@`;
      const sender = from || (user.includes("@") ? user : to);
      // Naming the server again stops Apprise from choosing one by the provider's name.
      const options = url`smtp=${host.split(":")[0]}&mode=${mode}&from=${sender}&to=${to}`;
      return `mailto${mode === "insecure" ? "" : "s"}://${login}${host}?${options}`;
    },
  },
};
