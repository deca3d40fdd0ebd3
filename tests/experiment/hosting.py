"""What stands around a study that is online: the manual's nginx, and a stand-in for a recruiting site."""

import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from experiment.firefox import until
from experiment.page import program

MANUAL = (Path(__file__).parents[2] / "docs" / "experiment-hosting.md").read_text(encoding="utf-8")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def nginx(place, port, upstream):
    """With the manual's configuration, but on loopback and with a certificate of its own."""
    line = [program("nginx", "/usr/sbin/nginx"), "-p", place, "-c", "nginx.conf", "-e", "stderr"]
    place.mkdir()
    certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = "-keyout privkey.pem -out fullchain.pem"
    subprocess.run([program("openssl"), *certify.split(), *files.split()], cwd=place, check=True, capture_output=True)
    server = re.search(r"```nginx\n(.*?)```", MANUAL, re.DOTALL)[1]
    for documented, here in [
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("/etc/letsencrypt/live/study.example.org/", ""),
        ("127.0.0.1:8000", f"127.0.0.1:{upstream}"),
    ]:
        assert documented in server
        server = server.replace(documented, here)
    scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    whole = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ {scratch} {server} }}"
    (place / "nginx.conf").write_text(whole, encoding="utf-8")
    with subprocess.Popen(line) as process:
        try:
            until(lambda: process.poll() is not None or (place / "nginx.pid").exists())  # written once it listens
            yield
        finally:
            process.kill()


@contextmanager
def recruiting_site():
    """Gives its address, and a list of the paths that it is asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b'<link rel="icon" href="data:,">Thank you')

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        threading.Thread(target=site.serve_forever, args=(0.02,)).start()
        try:
            yield f"http://127.0.0.1:{site.server_port}", paths
        finally:
            site.shutdown()
