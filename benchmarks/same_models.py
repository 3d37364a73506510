"""Time gqsim, cimba, SimPy and Ciw on the same models, and check their answers: python benchmarks/same_models.py"""

import time
from functools import partial

import numpy as np
import peers_call_centre
import peers_closed_line
from shared_model import Job, SharedModel
from timing import best_time, header, row

import gqsim as gq

JOBS = {
    "call centre": peers_call_centre.MODEL,
    "closed line": peers_closed_line.model(sigma=0),
    "closed line, lognormal": peers_closed_line.model(sigma=0.5),
}

EVENTS = {"gqsim": 2e7, "cimba": 1e7, "SimPy": 5e5, "Ciw": 1e5}
"""In one round: a second or a few for each."""

ROUNDS, REFERENCE_RUNS, ERRORS = 3, 50, 5
"""The mean of a peer's rounds must be within so many standard errors of gqsim's runs of the same length."""


def in_gqsim(model: SharedModel, horizon: float, seed: int) -> np.ndarray:
    """From time 0, as the peers do. Reading the measures works out their intervals too."""
    return model.read(gq.simulate(model.net.replace(), horizon, warmup=0, seed=seed, progress=False))


def check(name: str, model: SharedModel, horizon: float, answers: list[np.ndarray]) -> None:
    """Runs too long to repeat so often are held against shorter ones, whose spread is scaled."""
    shorter = min(horizon, EVENTS["SimPy"] / event_rate(model))
    ours = np.array([in_gqsim(model, shorter, 100 + seed) for seed in range(REFERENCE_RUNS)])
    stderr = ours.std(0, ddof=1) * np.sqrt(1 / REFERENCE_RUNS + shorter / horizon / len(answers))
    theirs = np.mean(answers, axis=0)
    if (abs(theirs - ours.mean(0)) > ERRORS * stderr).any():
        raise AssertionError(f"{name} gives {theirs} for {model.measures}, and gqsim {ours.mean(0)} ± {stderr}.")


def event_rate(model: SharedModel) -> float:
    return gq.simulate(model.net, 1e4, seed=1, progress=False).events / 1e4


def race(model: SharedModel) -> dict[str, tuple[float, np.ndarray]]:
    """Each simulator's millions of events for a second of CPU time, and its answers."""
    jobs: dict[str, Job] = {"gqsim": partial(in_gqsim, model), **model.peers}
    rate, speeds = event_rate(model), dict.fromkeys(jobs, 0.0)
    answers: dict[str, list[np.ndarray]] = {name: [] for name in jobs}
    set_up = {name: best_time(partial(job, 1e-3, 1), clock=time.process_time) for name, job in model.peers.items()}
    for seed in range(1, ROUNDS + 1):
        for name, job in jobs.items():
            start = time.process_time()
            answers[name].append(job(EVENTS[name] / rate, seed))
            speeds[name] = max(speeds[name], EVENTS[name] / (time.process_time() - start - set_up.get(name, 0)) / 1e6)
    for name in model.peers:
        check(name, model, EVENTS[name] / rate, answers[name])
    return {name: (speeds[name], np.mean(answers[name], axis=0)) for name in jobs}


if __name__ == "__main__":
    for job_name, job_model in JOBS.items():
        found = race(job_model)
        print(header(job_name, "million events a second", "gqsim is faster by", *job_model.measures))
        for simulator, (speed, values) in found.items():
            ratio = "" if simulator == "gqsim" else f"{found['gqsim'][0] / speed:,.1f}x"
            print(row(simulator, f"{speed:.3g}", ratio, *(f"{value:.3f}" for value in values)), flush=True)
