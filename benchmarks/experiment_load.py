"""Simulated participants work at once against the real server on loopback, each at a quick person's pace.

python benchmarks/experiment_load.py [PARTICIPANTS] [SECONDS]

Everyone has the paper's stimuli and timing, and answers 0.3 to 0.7 s after the dots. The practice is cut to 3 trials,
the tests to 7 and the wait between days to nothing, so that most trials are on a staircase. One answer in 20 is sent
twice. After the timed part the server is killed in mid-work and started again, and everyone goes on for a while.
It needs Linux, which says how long the server waited for a core.
"""

import http.client
import os
import random
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np

import pixeldrift as pxd
from pixeldrift.experiment.design.reading import read_settings
from pixeldrift.experiment.simulation import SEAT, perfect_report
from pixeldrift.stimuli.dots import DotField

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from experiment.rig import Client, Served, write_study

PEOPLE, SECONDS = (int(text) for text in [*sys.argv[1:], *["200", "120"][len(sys.argv) - 1 :]])
STUDY = {"recruitment.participants": PEOPLE, "protocol.test_block_trials": 1}
STUDY |= {"days.one_sitting_a_day": False, "days.shortest_gap_hours": 0}
STUDY |= {"practice.correct_in_a_row": 3, "practice.most_trials": 3}
AFTER_KILL_S = 15
latencies, resent = defaultdict(list), []


def work(port, link, rules, end):
    """Returns the responses that were acknowledged. Any error before the kill, at `end`, ends the benchmark."""
    token, given, more = link.partition("#")[2], [], False
    time.sleep(random.uniform(0, 5))
    with closing(Client(port)) as client:

        def send(step, message=None):
            while True:
                started = time.perf_counter()
                try:
                    reply = client.send(step, token, message)
                    break
                except (OSError, http.client.HTTPException):
                    if not end < time.time() < end + 120:
                        raise
                    resent.append(step)
                    client.close()
                    time.sleep(1)  # as the page does
            if time.time() < end:
                latencies[step].append(1000 * (time.perf_counter() - started))
            return reply

        send("consent")
        while time.time() < end + AFTER_KILL_S:
            if not more:
                send("state")
                visit = send("begin", SEAT)
            trial = send("trial", visit)
            field = DotField(duration_ms=1000 * trial["frames"] / trial["update_hz"])
            rt = field.duration_ms / 1000 + random.uniform(0.3, 0.7)
            time.sleep((rules.gap_ms + rules.fixation_ms) / 1000 + rt)
            report = perfect_report(trial["attempt"], field, random.choice(rules.responses), rt)
            for _ in range(1 + (random.random() < 0.05)):
                more = send("answer", report)["more"]
            given.append(report.answer.response)
            time.sleep(rules.feedback_ms / 1000)
    return given


with tempfile.TemporaryDirectory(dir=".") as scratch:  # the system's folder may be in memory, where a sync is free
    study = write_study(Path(scratch), STUDY)
    rules, load = read_settings(study).trial, os.getloadavg()[0]
    with Served(study) as server, ThreadPoolExecutor(PEOPLE) as pool:
        end = time.time() + SECONDS
        jobs = {name: pool.submit(work, server.port, link, rules, end) for name, link in server.links.items()}
        time.sleep(end - time.time())
        nanoseconds = Path(f"/proc/{server.process.pid}/schedstat").read_text().split()[:2]
        busy, queued = (int(count) / 1e9 / SECONDS for count in nanoseconds)
        log = server.kill()
        server.start()
        given = {name: job.result() for name, job in jobs.items()}
    stored = pxd.experiment_export(study).groupby("participant")["response"].agg(list).to_dict()

trials = sum(map(len, given.values()))
print(f"{PEOPLE} people, {trials:,} trials, {len(latencies['trial']) / SECONDS:.0f} a second")
print(f"The kill made them send {len(resent):,} requests again; server output: {log + server.log!r}")
wrong = sum(stored[name] != given[name] for name in given)
print(f"People whose stored trials differ from the acknowledged ones: {wrong}")
for step, times in {**latencies, "all": np.concatenate(list(latencies.values()))}.items():
    median, p99, most = np.percentile(times, [50, 99, 100])
    print(f"{step:8} {len(times):7,} requests, median {median:.1f} ms, p99 {p99:.1f} ms, longest {most:.0f} ms")
print(f"The server ran for {busy * SECONDS:.1f} s, {busy:.0%} of the time, and waited for a free core for {queued:.0%}")
print(f"Load average over a minute: {load:.2f} before and {os.getloadavg()[0]:.2f} after, on {os.cpu_count()} cores")
