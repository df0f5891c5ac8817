// An event's picture with its box, or the clips around it, one after another.
import { h, render } from "../dom.js";
import { clock } from "../format.js";
import { cameraNamed } from "../site.js";

// A clip runs on for 5 s after its last event, and a masked camera's waits for spare time.
const COMES_WITHIN_S = 90;
const LEAD_S = 2;

export function eventMedia() {
  const video = h("video", { controls: true, playsinline: true, autoplay: true, onended, onerror });
  const picture = h(".event-picture");
  const below = h(".row.wrap");
  let subject;
  let event;
  let clips = [];
  let playing;
  let wantsPicture = false;
  let hasFailed = false;
  video.muted = true;

  const clipOf = (at) => clips.findLast((clip) => clip.started_at <= at && at <= clip.ended_at);
  const leadIn = (clip, at) => Math.max(at - LEAD_S - clip.started_at, 0);

  function play(clip, from_s = 0) {
    if (clip.url !== playing?.url) {
      video.src = clip.url;
      hasFailed = false;
    }
    playing = clip;
    video.currentTime = from_s;
    wantsPicture = false;
    draw();
    video.play().catch(console.debug);
  }

  function onended() {
    const next = clips.find(({ started_at }) => started_at > playing.started_at);
    // Clips of one visit may overlap.
    if (next) play(next, Math.max(playing.ended_at - next.started_at, 0));
  }

  function onerror() {
    hasFailed = true;
    draw();
  }

  function showPicture() {
    wantsPicture = true;
    video.pause();
    draw();
  }

  function draw() {
    const isPlaying = Boolean(playing) && !wantsPicture && !hasFailed;
    const choice = (text, isOn, onclick) =>
      h("button", { type: "button", onclick, "aria-pressed": `${isOn}` }, text);
    const name = (clip) => (clips.length > 1 ? clock(clip.started_at) : "Clip");
    video.hidden = !isPlaying;
    render(picture, !isPlaying && event.snapshot && boxed(event));
    render(
      below,
      playing &&
        h(
          ".segmented.wrap",
          event.snapshot && choice("Picture", !isPlaying, showPicture),
          clips.map((clip) =>
            choice(name(clip), isPlaying && clip.url === playing.url, () => play(clip)),
          ),
        ),
      playing &&
        h(
          "a.link.hint",
          { href: playing.url, download: fileName(event, playing) },
          "Download clip",
        ),
      hasFailed &&
        h(
          "p.hint",
          "The clip did not play. If the camera sends H.265, which many browsers cannot play, download it.",
        ),
      !playing && event.box && h("p.hint", whyNoClip(event)),
    );
  }

  return {
    node: h(".event-media.stack.tight", video, picture, below),
    showPicture,
    /** A new `key` starts afresh, at the time `from` if one is given. Otherwise it plays on. */
    show(key, shown, offered, from) {
      event = shown;
      clips = offered;
      if (key !== subject) {
        subject = key;
        playing = null;
        wantsPicture = hasFailed = false;
        video.pause();
      }
      // Until the clip of that time is there, an earlier one would show someone else.
      const isAwaited = from && Date.now() / 1000 - from < COMES_WITHIN_S;
      const asked = from && clipOf(from);
      const first = asked || (isAwaited ? null : clips[0]);
      if (!playing && first && !wantsPicture) return play(first, asked ? leadIn(asked, from) : 0);
      playing ??= first;
      if (playing && video.getAttribute("src") !== playing.url) video.src = playing.url;
      if (wantsPicture) video.pause();
      draw();
    },
    /** Go to just before that time, if a clip is what is shown. */
    seek(at) {
      const clip = clipOf(at);
      if (clip && !wantsPicture) play(clip, leadIn(clip, at));
      else showPicture();
    },
  };
}

const fileName = ({ camera }, { started_at }) =>
  `${camera} ${new Date(started_at * 1000).toLocaleString("sv").replaceAll(":", ".")}.mp4`;

function whyNoClip({ camera, at, confirmed }) {
  const settings = cameraNamed(camera);
  if (settings?.clips_allowed === false) return "Clips are off for the whole site.";
  if (settings?.clips === false) return "Clips are off for this camera.";
  const isComing = settings && confirmed && Date.now() / 1000 - at < COMES_WITHIN_S;
  if (isComing) return "The clip comes a few seconds after the last event.";
  return `There is no clip of this. ${settings?.clip_error ?? ""}`.trim();
}

function boxed({ snapshot, box, text }) {
  const [x1, y1, x2, y2] = (box ?? []).map((part) => part * 100);
  const style = `left: ${x1}%; top: ${y1}%; width: ${x2 - x1}%; height: ${y2 - y1}%`;
  return h(".boxes", h("img", { src: snapshot, alt: text }), box && h(".box.asked", { style }));
}
