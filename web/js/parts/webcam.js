// This browser's own camera as a source. It keeps sending while the user moves between pages.
import { url } from "../api.js";
import { h } from "../dom.js";
import { attempt, toast } from "./dialogs.js";
import { connect } from "./peer.js";

export const WEBCAM = "browser";
const sending = new Map();

export async function shareWebcam({ name, fps }) {
  if (!navigator.mediaDevices) {
    throw new Error("A browser shares its webcam only with localhost or over HTTPS.");
  }
  const wanted = { width: { ideal: 960 }, frameRate: { ideal: Math.max(fps, 5) } };
  const [track] = (await navigator.mediaDevices.getUserMedia({ video: wanted })).getVideoTracks();
  // On a slow link, give up frames rather than the detail that the models need.
  track.contentHint = "detail";
  const peer = new RTCPeerConnection({ iceServers: [] });
  peer.addTransceiver(track, { direction: "sendonly" });
  const end = connect(peer, url`/api/cameras/${name}/webcam`, (reason) => {
    track.stop();
    sending.delete(name);
    if (reason) toast(`The webcam stopped. ${reason}`, "bad");
  });
  track.onended = () => end("It was unplugged, or its permission was taken back.");
  sending.set(name, end);
}

export const stopWebcam = (name) => sending.get(name)?.();

export function webcamButton(camera) {
  if (camera.source !== WEBCAM) return null;
  if (sending.has(camera.name))
    return h("button", { onclick: () => stopWebcam(camera.name) }, "Stop webcam");
  return h("button", { onclick: attempt(() => shareWebcam(camera)) }, "Share webcam");
}
