"""Small studies, servers on loopback, and a client, for the experiment's tests and benchmarks."""

import http.client
import json
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from statistics import NormalDist

import numpy as np

from pixeldrift.experiment import folder
from pixeldrift.experiment.running.messages import Refusal
from pixeldrift.experiment.simulation import SEAT, perfect_report
from pixeldrift.experiment.web import server
from pixeldrift.stimuli.dots import DotField, move_dots

NO_PRACTICE = {"practice.examples": False, "practice.most_trials": 0}
SHORT = NO_PRACTICE | {
    "recruitment.participants": 3,
    "protocol.test_coherences": [0.2, 0.9],
    "protocol.test_block_trials": 2,
    "protocol.training_days": 2,
    "protocol.blocks_per_day": 2,
    "protocol.training_block_trials": 5,
}

FIXTURES = Path(__file__).parents[1] / "fixtures"


def write_study(path, settings):
    """A study.toml with these dotted settings, and the defaults for the rest. `conditions` is given as TOML."""
    path.mkdir(exist_ok=True)
    lines = [f"{name} = {value if name == 'conditions' else json.dumps(value)}" for name, value in settings.items()]
    (path / "study.toml").write_text("\n".join(lines), encoding="utf-8")
    return path


def rebuild(row):
    """An exported trial's positions, (frames, dots, 2)."""
    field = DotField(**{each.name: row[each.name] for each in fields(DotField)})
    return move_dots(field, [row["target"]], [row["coherence"]], [row["dot_seed"]]).positions[0]


class RunningClock:
    """Real time, as a browser needs, which a test can also move on."""

    def __init__(self, start):
        self.ahead = start - time.monotonic()

    def __call__(self):
        return self.ahead + time.monotonic()

    def sleep(self, seconds):
        self.ahead += seconds


class Detector:
    """A simulated observer who says expansion if `gain` x strength + `criterion` + standard noise is above zero."""

    def __init__(self, gain, criterion, seed):
        self.gain, self.criterion, self.random = gain, criterion, np.random.default_rng(seed)

    def __call__(self, trial):
        evidence = self.gain * trial["strength"] + self.criterion + self.random.normal()
        return "expansion" if evidence > 0 else "contraction", 0.6 + self.random.gamma(3, 0.1)

    @property
    def threshold(self):
        """The coherence at which it is right on 82% of trials."""
        levels, cdf = np.linspace(0, 1, 2001), np.vectorize(NormalDist().cdf)
        accuracy = (cdf(self.gain * levels + self.criterion) + cdf(self.gain * levels - self.criterion)) / 2
        return float(np.interp(0.82, accuracy, levels))


class Served:
    """`pixeldrift experiment serve` in a process of its own. After `kill`, `start` takes the same port again."""

    def __init__(self, path, *options):
        self.line = [sys.executable, "-m", "pixeldrift", "experiment", "serve", str(path), *options]
        self.port = 0

    def start(self):
        line = [*self.line, "--port", str(self.port)]
        self.process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        printed = []
        while not (text := self.process.stdout.readline()).startswith("Serving"):
            assert text, printed
            printed.append(text.strip().split("  "))
        self.links = dict(pair for pair in printed if len(pair) == 2)
        self.port = int(text.split("127.0.0.1:")[1].split("/")[0])
        return self

    def kill(self):
        """Returns what it printed while it served."""
        self.process.kill()
        self.process.wait()
        with self.process.stdout as output:
            return output.read()

    __enter__ = start

    def __exit__(self, *error):
        self.log = self.kill()


@contextmanager
def in_thread(engine):
    """Serves an engine, whose clock a test can move, and gives the port."""
    with server.listen("127.0.0.1", 0) as listener:
        web = server.web_server(engine)
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        try:
            yield listener.getsockname()[1]
        finally:
            web.should_exit = True
            thread.join()


def shown(engine, token, seat=SEAT):
    engine.consent(token)
    return engine.trial(token, engine.begin(token, seat)["visit"])


def report_for(engine, trial, response=None):
    field = engine.settings.field(trial["condition"], trial["update_hz"])
    return perfect_report(trial["attempt"], field, response or trial["target"], 0.8)


def sit(engine, token, trials, seat=SEAT):
    """Answers trials correctly, and returns the last reply."""
    engine.consent(token)
    reply = {"more": False}
    for _ in range(trials):
        if not reply["more"]:
            visit = engine.begin(token, seat)["visit"]
        reply = engine.answer(token, report_for(engine, engine.trial(token, visit)))
    return reply


class Client:
    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)

    def close(self):
        self.connection.close()

    def request(self, method, path, body=None, headers=()):
        self.connection.request(method, path, body, {"Content-Type": "application/json", **dict(headers)})
        reply = self.connection.getresponse()
        return reply.status, reply.read(), reply.headers

    def send(self, step, token, message=None):
        body = message.model_dump_json() if hasattr(message, "model_dump_json") else json.dumps(message or {})
        status, content, _ = self.request("POST", f"/api/{step}", body.encode(), {"Authorization": f"Bearer {token}"})
        if status != 200:
            raise Refusal(status, content.decode())
        return json.loads(content)


class Remote:
    """An engine's steps by HTTP. The server keeps a trial's row to itself, so the observer's comes from the disk."""

    def __init__(self, client, store):
        self.client, self.store, self.settings = client, store, store.settings()

    def __getattr__(self, step):
        return lambda *arguments: self.client.send(step, *arguments)

    def trial(self, token, visit):
        attempt = self.client.send("trial", token, {"visit": visit})["attempt"]
        query = "SELECT * FROM trials JOIN participants ON id = participant WHERE token = ? AND attempt = ?"
        return self.store.row(query, token, attempt)


@contextmanager
def by_http(engine, path):
    with in_thread(engine) as port, closing(Client(port)) as client, folder.opened(path) as store:
        yield Remote(client, store)
