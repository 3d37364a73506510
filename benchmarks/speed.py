"""Events a second, gqsim beside its fastest peer: python benchmarks/speed.py"""

import numpy as np
from models import MODELS
from peers import cimba_job, rebop_job
from timing import best_time

import gqsim as gq

EVENTS = 2e7


def compare(name: str, net: gq.Network) -> str:
    solution = gq.solve(net)
    horizon = float(EVENTS / (net.arrival + net.negative_arrival + solution.throughput).sum())
    peer, job = ("rebop", rebop_job(net)) if name == "queue" else ("cimba", cimba_job(net))
    np.testing.assert_allclose(job(horizon).mean(), solution.load.mean(), rtol=0.03)
    theirs = best_time(lambda: job(horizon)) - best_time(lambda: job(1e-3))
    ours = best_time(lambda: gq.simulate(net.replace(), horizon, progress=False))
    return f"| {name} | {EVENTS / ours / 1e6:.0f} | {peer} {EVENTS / theirs / 1e6:.1f} | {theirs / ours:.1f}x |"


if __name__ == "__main__":
    for name, net in MODELS.items():
        print(compare(name, net), flush=True)
