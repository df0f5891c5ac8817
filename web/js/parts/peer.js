import { socket } from "../api.js";

/**
 * Connect `peer` to the server. The socket at `path` carries one offer and one answer, and then
 * stays open for as long as the call: closing either ends both, and calls `onEnd` once.
 */
export function connect(peer, path, onEnd) {
  const line = socket(path);
  let ended = false;

  function end(reason) {
    if (ended) return;
    ended = true;
    peer.close();
    // Closing a socket that is still opening would be logged as an error.
    if (line.readyState === WebSocket.CONNECTING) line.onopen = () => line.close();
    else line.close();
    onEnd(reason);
  }

  // The offer needs no candidates: the server learns this browser's address from its checks.
  const opened = new Promise((resolve) => (line.onopen = resolve));
  Promise.all([peer.setLocalDescription(), opened]).then(
    () => ended || line.send(peer.localDescription.sdp),
    (error) => end(error.message),
  );
  line.onmessage = ({ data }) =>
    peer.setRemoteDescription({ type: "answer", sdp: data }).catch((error) => end(error.message));
  line.onclose = ({ reason }) => end(reason || "The server closed the connection.");
  peer.onconnectionstatechange = () => {
    if (peer.connectionState === "failed") end("WebRTC could not connect. UDP may be blocked.");
  };
  return end;
}
