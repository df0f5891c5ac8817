"""An HTTP camera on loopback that behaves, or misbehaves, as a test says."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class HttpCamera:
    """A context manager. `serve(reply)` answers each request; see `Reply`."""

    def __init__(self, serve):
        closing = self._closing = threading.Event()
        camera = self
        self.requests = 0

        class Reply(BaseHTTPRequestHandler):
            def do_GET(self):
                camera.requests += 1
                try:
                    serve(self)
                except ConnectionError:
                    return

            def begin(self, content_type="application/octet-stream", status=200, **headers):
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                for name, value in headers.items():
                    self.send_header(name.replace("_", "-"), value)
                self.end_headers()

            def whole(self, body, content_type="application/octet-stream"):
                self.begin(content_type, Content_Length=len(body))
                self.wfile.write(body)

            def pause(self, seconds=None):
                """Stay silent, for ever by default. False once the camera is closing."""
                return not closing.wait(seconds)

            def mjpeg(self, jpegs, fps):
                self.begin("multipart/x-mixed-replace; boundary=frame")
                for jpeg in jpegs:
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
                    if not self.pause(1 / fps):
                        return

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Reply)
        self.place = f"127.0.0.1:{self._server.server_port}"

    def url(self, path="video"):
        return f"http://{self.place}/{path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
