import { h } from "../dom.js";
import { field } from "./layout.js";

const CODECS = { H264: "H.264", H265: "H.265" };
/** Along the longer side: what the server looks for in a sub-stream, and full HD. */
const ENOUGH_PIXELS = 640;
const COSTLY_PIXELS = 1920;

/** The streams that a camera has listed. `onChannel` gets each channel that is chosen. */
export function streamPicker({ channels, other_hosts }, onChannel) {
  const channelMenu = h("select", { onchange: showChannel }, channels.map(channelOption));
  const analysed = h("select", { onchange: showNotes });
  const recorded = h("select", { onchange: showNotes });
  const clipField = field("Stream for clips", recorded);
  const notes = h(".stack.tight");
  const channel = () => channels[channelMenu.selectedIndex];
  const chosen = (menu) => channel().streams[menu.selectedIndex];

  function showChannel() {
    const { streams, source, clip_source } = channel();
    const options = (selected) =>
      streams.map((stream) =>
        h("option", { selected: stream.source === selected }, describe(stream)),
      );
    analysed.replaceChildren(...options(source));
    recorded.replaceChildren(...options(clip_source ?? source));
    showNotes();
    onChannel(channel());
  }

  function showNotes() {
    const side = Math.max(chosen(analysed).width, chosen(analysed).height);
    const { added } = channel();
    const texts = [
      added.length > 0 && `This picture is already added, as ${added.join(" and ")}.`,
      side > 0 &&
        side < ENOUGH_PIXELS &&
        "People at a distance may be missed in so small a stream. Choose a larger one, or raise its size in the camera’s settings.",
      side > COSTLY_PIXELS &&
        "So large a stream takes much of the processor. Switch a sub-stream on in the camera’s settings, if it has one.",
      !clipField.hidden &&
        chosen(recorded).codec === "H265" &&
        "Some browsers do not play H.265 clips. For those, set the camera to H.264.",
      other_hosts.length > 0 &&
        `The camera says that its streams are at ${other_hosts.join(" and ")}. They are read from the address that you gave, so that the password goes nowhere else.`,
    ];
    notes.replaceChildren(...texts.filter(Boolean).map((text) => h("p.hint", text)));
    notes.hidden = !notes.children.length;
  }

  // A recorder's channels are added one after another.
  const firstNew = channels.findIndex(({ added }) => !added.length);
  channelMenu.selectedIndex = Math.max(firstNew, 0);
  showChannel();
  return {
    node: h(
      ".stack",
      channels.length > 1 && field("Channel", channelMenu),
      h(".fields.streams", field("Stream to analyse", analysed), clipField),
      notes,
    ),
    source: () => chosen(analysed).source,
    clipSource: () => (chosen(recorded) === chosen(analysed) ? "" : chosen(recorded).source),
    showClips(isOn) {
      clipField.hidden = !isOn;
      showNotes();
    },
  };
}

const channelOption = ({ name, added }) =>
  h("option", name, added.length > 0 && ` (added as ${added.join(", ")})`);

function describe({ name, codec, width, height }) {
  const parts = [width && `${width} × ${height}`, CODECS[codec] ?? codec, name];
  return parts.filter(Boolean).join(" · ") || "Stream";
}
