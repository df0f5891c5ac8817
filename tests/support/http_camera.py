"""An HTTP camera on loopback that behaves, or misbehaves, as a test says."""

import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class HttpCamera:
    """A context manager. `serve(reply)` answers each request; see `Reply`.

    With a `certificate` it speaks HTTPS, and only with `ciphers` if they are given.
    """

    def __init__(self, serve, certificate=None, ciphers=None):
        closing = self._closing = threading.Event()
        camera = self
        self.requests = 0

        class Reply(BaseHTTPRequestHandler):
            def do_GET(self):
                camera.requests += 1
                try:
                    serve(self)
                except (ConnectionError, ssl.SSLError):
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

            def chunked(self, chunks, content_type="application/octet-stream"):
                self.protocol_version = "HTTP/1.1"
                self.begin(content_type, Transfer_Encoding="chunked", Connection="close")
                for chunk in chunks:
                    self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
                self.wfile.write(b"0\r\n\r\n")

            def file(self, path, ranges=True):
                """As a web server sends it, which may or may not send a part on request."""
                asked = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
                if not path.exists():
                    self.begin(status=404)
                elif ranges and asked:
                    data = path.read_bytes()
                    first, last = int(asked[1]), int(asked[2] or len(data) - 1)
                    span = f"bytes {first}-{last}/{len(data)}"
                    self.begin(status=206, Content_Range=span, Content_Length=last + 1 - first)
                    self.wfile.write(data[first : last + 1])
                else:
                    self.whole(path.read_bytes())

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
        self._scheme = "https" if certificate else "http"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            if ciphers:
                context.maximum_version = ssl.TLSVersion.TLSv1_2
                context.set_ciphers(ciphers)
            context.load_cert_chain(certificate, certificate.replace(".pem", ".key"))
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.place = f"127.0.0.1:{self._server.server_port}"

    def url(self, path="video"):
        return f"{self._scheme}://{self.place}/{path}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()
