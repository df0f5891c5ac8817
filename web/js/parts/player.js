// Live video. The server draws the boxes into each frame, so they cannot slip against it.
import { url } from "../api.js";
import { h, render } from "../dom.js";
import { cameraNamed, watch } from "../site.js";
import { connect } from "./peer.js";
import { layoutOverlay } from "./shapes.js";
import { captions, isStale } from "./snapshot.js";

const ANSWER_MS = 15_000;
const CONNECT_MS = 4000;
const RETRY_MS = 2000;
// Pointing an image at something else is the only way to make it drop its stream.
const NO_PICTURE = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw==";

export function player({ signal, camera: name }) {
  const poster = h("camera-snapshot", { "data-key": name });
  const video = Object.assign(h("video", { autoplay: true, playsinline: true, hidden: true }), {
    muted: true,
  });
  const image = h("img", { alt: "Live video", hidden: true });
  const overlay = h("div");
  const node = h(".screen.player", poster, video, image, overlay);
  let stop = () => {};

  function use(transport) {
    node.dataset.transport = transport;
    video.hidden = transport !== "WebRTC";
    image.hidden = transport !== "MJPEG";
    poster.hidden = transport !== "";
  }

  function playWebRtc() {
    const peer = new RTCPeerConnection({ iceServers: [] });
    peer.addTransceiver("video", { direction: "recvonly" }).receiver.jitterBufferTarget = 0;
    peer.ontrack = ({ track }) => (video.srcObject = new MediaStream([track]));
    video.onloadeddata = () => use("WebRTC");
    let next = playMjpeg;
    const end = connect(peer, url`/api/cameras/${name}/watch`, () => {
      clearTimeout(patience);
      // A track that ends gives one black frame, which must not pass for a picture.
      video.onloadeddata = video.srcObject = null;
      // A call that once worked is worth another try; one that never did is not.
      if (next && !video.hidden) retry();
      else next?.();
    });
    const giveUpIn = (ms) => setTimeout(() => peer.connectionState === "connected" || end(), ms);
    let patience = giveUpIn(ANSWER_MS);
    // A busy server is slow to answer, which says nothing about whether UDP gets through.
    peer.onsignalingstatechange = () => {
      if (peer.signalingState !== "stable") return;
      clearTimeout(patience);
      patience = giveUpIn(CONNECT_MS);
    };
    stop = () => {
      next = null;
      end();
    };
  }

  function playMjpeg() {
    image.onload = () => use("MJPEG");
    image.onerror = retry;
    image.src = url`/api/cameras/${name}/mjpeg?at=${Date.now()}`;
    stop = () => {
      image.onload = image.onerror = null;
      image.src = NO_PICTURE;
    };
  }

  function retry() {
    stop();
    use("");
    const timer = setTimeout(restart, RETRY_MS);
    stop = () => clearTimeout(timer);
  }

  // A tab that nobody sees is not a viewer, and must cost no encoding.
  function restart() {
    stop();
    use("");
    if (document.hidden || signal.aborted || !cameraNamed(name)) return;
    if (window.RTCPeerConnection) playWebRtc();
    else playMjpeg();
  }

  document.addEventListener("visibilitychange", restart, { signal });
  addEventListener("reconnected", restart, { signal });
  signal.addEventListener("abort", restart);
  restart();
  watch(signal, () => {
    const camera = cameraNamed(name);
    if (!camera) return;
    node.classList.toggle("stale", isStale(camera));
    if (camera.size) node.style.aspectRatio = camera.shown_size.join(" / ");
    render(overlay, layoutOverlay(camera), captions(camera, node.dataset.transport));
  });
  return node;
}
