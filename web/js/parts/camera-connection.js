import { call } from "../api.js";
import { h, render } from "../dom.js";
import { isDeviceAddress, isUrl, splitLogin } from "./camera-address.js";
import { cameraFinder } from "./camera-finder.js";
import { cameraLogin } from "./camera-login.js";
import { check } from "./choices.js";
import { reveal } from "./dialogs.js";
import { field } from "./layout.js";
import { streamPicker } from "./stream-picker.js";
import { WEBCAM } from "./webcam.js";

const AS_TYPED = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/**
 * The part of a camera's form that says where its video comes from. `suggestName` gets a name for
 * it, and `onChange` is called when the source changes with no event of the form's.
 */
export function cameraConnection(existing, { suggestName, onChange }) {
  const stored = splitLogin(existing?.source ?? "");
  const login = cameraLogin(stored);
  const finder = cameraFinder(useFound);
  const address = h("input", {
    ...AS_TYPED,
    name: "source",
    value: stored.plain,
    required: true,
    placeholder: "192.168.1.20, or rtsp://…",
  });
  const preset = (text, value, name) =>
    h("button", { type: "button", onclick: () => usePreset(value, name) }, text);
  const presets = h(
    ".row.wrap",
    h("span.hint", "or try"),
    preset("A sample camera", "sample", "Sample road"),
    preset("This browser’s webcam", WEBCAM, "Webcam"),
  );
  const mainStream = h("input", {
    ...AS_TYPED,
    name: "clip_source",
    value: existing?.clip_source,
    placeholder: "optional: rtsp://…",
  });
  const mainField = field("Main stream, for sharper clips", mainStream);
  const clipsRow = check("clips", "Keep a short clip of each event", existing?.clips ?? true);
  const clips = clipsRow.querySelector("input");
  const clipError = h("p.notice.warn", existing?.clip_error);
  const streams = h("div", { onchange: testAgain });
  const tested = h("div", { role: "status", hidden: true });
  const button = h("button", { type: "button", onclick: press, style: "margin-right: auto" });
  let picker, foundAddress, plainStream, listing;
  /** Counts changes, so that a late answer about an earlier address is dropped. */
  let version = 0;

  const typed = () => address.value.trim();
  const source = () => picker?.source() ?? typed();
  const clipSource = () => picker?.clipSource() ?? mainStream.value.trim();

  /** Whether the address is a camera's, which has not yet listed its streams. */
  function isUnlisted() {
    if (picker || typed() === stored.plain || typed() === plainStream) return false;
    return typed() === foundAddress || isDeviceAddress(typed(), Boolean(login.password.value));
  }

  function show() {
    button.textContent = isUnlisted() || !typed() ? "Connect" : "Test source";
    presets.hidden = Boolean(existing) || !["", "sample", WEBCAM].includes(typed());
    streams.hidden = !picker;
    picker?.showClips(clips.checked);
    const isOfUse = mainStream.value || (clips.checked && isUrl(typed()));
    mainField.hidden = Boolean(picker) || isUnlisted() || !isOfUse;
    clipError.hidden =
      mainField.hidden || !existing?.clip_error || mainStream.value !== mainStream.defaultValue;
    login.show(source(), isUnlisted());
  }

  function forgetTest() {
    version += 1;
    tested.hidden = true;
    button.disabled = false;
    show();
  }

  function forgetStreams() {
    picker = listing = null;
    forgetTest();
  }

  function say(tone, ...content) {
    render(tested, h(".notice.probe", { class: tone }, content));
    reveal(tested);
  }

  function useFound(camera) {
    address.value = foundAddress = camera.address;
    forgetStreams();
    onChange();
    login.user.focus();
  }

  function usePreset(value, name) {
    address.value = value;
    login.user.value = login.password.value = "";
    forgetStreams();
    suggestName(name);
    onChange();
  }

  /** Resolves to the number of channels. Connect and Add share one try of the password. */
  function list() {
    const asked = { address: typed(), ...login.typed(), replacing: existing?.name };
    const begun = version;
    listing ??= call("POST", "/api/onvif/streams", asked)
      .then((found) => {
        if (begun !== version) throw new Error("The address or the login changed. Try again.");
        return useListing(found);
      })
      .finally(() => begun === version && (listing = null));
    return listing;
  }

  async function useListing(found) {
    // `http://host:8081/` may as well be a stream of its own.
    if (found.no_onvif && isUrl(typed()) && !(await probe()).error) plainStream = typed();
    else if (found.error) throw new Error(found.error);
    else {
      picker = streamPicker(found, (channel) => suggestName(channel.name));
      streams.replaceChildren(picker.node);
    }
    show();
    onChange();
    return found.channels.length;
  }

  const probe = () =>
    call("POST", "/api/probe", { ...login.request(source()), replacing: existing?.name });

  function press() {
    if (address.reportValidity() && login.password.reportValidity()) test();
  }

  function testAgain() {
    forgetTest();
    test();
  }

  async function test() {
    const begun = version;
    button.disabled = true;
    say("quiet", "Connecting…");
    const found = await (isUnlisted() ? list().then(probe) : probe()).catch((error) => ({
      error: error.message,
    }));
    if (begun !== version) return;
    button.disabled = false;
    if (found.error) say("bad", found.error);
    else say("good", connected(found));
  }

  /** Before saving: have a camera list its streams, if the user has not done so. */
  async function settle() {
    if (!isUnlisted()) return;
    say("quiet", "Connecting…");
    const channels = await list().finally(() => button.disabled || (tested.hidden = true));
    if (channels > 1) throw new Error(`This device has ${channels} channels. Choose one above.`);
    if (!login.password.reportValidity()) throw new Error("Type the camera’s password again.");
  }

  address.oninput = login.user.oninput = login.password.oninput = forgetStreams;
  clips.onchange = mainStream.onchange = show;
  show();
  return {
    nodes: [
      !existing && h(".row", finder.button, h("span.hint", "or type a camera’s address below")),
      finder.results,
      field("Address or source", address),
      presets,
      login.nodes,
      streams,
      tested,
    ],
    clipNodes: [clipsRow, mainField, clipError],
    button,
    settle,
    isUnlisted,
    /** The request's fields. Its `source` is empty until there is one. */
    request: () => ({
      ...login.request(source()),
      clips: clips.checked,
      clip_source: clipSource(),
    }),
  };
}

function connected({ snapshot, codec, width, height, fps }) {
  const rate = fps ? `${fps.toFixed(1)} frames a second, measured` : "rate unknown";
  return [
    // With its size known, it has its room before the result is scrolled into view.
    h("img", { src: snapshot, alt: "Snapshot", style: `aspect-ratio: ${width} / ${height}` }),
    h("div", h("b", "Connected"), h("p.hint", `${codec} · ${width} × ${height} · ${rate}`)),
  ];
}
