"""Time gqsim beside its fastest peers, and write docs/benchmarks/simulation.md with its chart."""

import os
import platform
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

import numpy as np
from matplotlib.figure import Figure
from models import GAMMA_QUEUE, MODELS, nearly_closed, sweeps, with_each_feature, with_each_operation, with_two_classes
from peers import Job, cimba_job, rebop_job
from timing import best_time, header, row

import gqsim as gq

DOCS = Path(__file__).parent.parent / "docs"
EVENTS, ROUNDS = 2e7, 3

Result = TypeVar("Result", gq.Run, gq.Sweep)

MILLION = """
import resource, time, gqsim as gq, models
start = time.perf_counter()
net = models.random_sparse(10**6)
rate = (net.arrival + net.negative_arrival + gq.solve(net).throughput).sum()
run = gq.simulate(net, 2.11e7 / rate, progress=False)
events, intervals = run.events, [run.load, run.mean_length, run.throughput, run.kill_rate]
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
print(f"{time.perf_counter() - start:.1f} s and {peak:.2f} GiB, for {events / 1e6:.1f} million events")
"""

PAGE = """# Benchmark

```sh
pip install ".[benchmark]" && python benchmarks/speed.py    # writes this page
```

Measured on {machine}.

![How many times faster gqsim is than its fastest peer](../pictures/benchmark.png)
{races}

Speeds are millions of events a second on one core. {verdict}

Each job and its peer take turns for {rounds} rounds in one process, and the best round of each counts. gqsim is
timed through `simulate` or `sweep`, with its set-up and statistics. The peers' set-up and compile time is left out,
they give no intervals, and their loads are checked against gqsim's. cimba runs each sweep's base network, and the
plain network for each feature. `benchmarks/models.py` has the models. In the sparse ones a queue has six links out;
the stiff one's service rates span four decades, and the light ones have a hundredth and a tenth of the traffic.

The machine is shared, so a ratio usually moves by about 10% from one run to the next, and by a third or more when the
host is busy. The processor matters more: on an older EPYC, with AVX2 alone, the basic sparse networks ran at about 10
times cimba, exponential features at 5 to 9 times, and sweeps at 50 to 117 times.

## Scale and overhead
{others}

`python benchmarks/wide.py` times every other public feature at two sizes, on shapes that the engine was not tuned to.
Other pages measure [a call centre and a closed line](same-models.md),
[the exact methods](exact.md) and [learning](learning.md).
"""


@dataclass
class Race:
    name: str
    ours: float
    peer: str
    theirs: float


def with_statistics(result: Result) -> Result:
    """Intervals are worked out when they are first read, and they are part of the job."""
    for measure in ("load", "mean_length", "throughput", "kill_rate"):
        result.estimate(measure)
    return result


def race(name: str, net: gq.Network, job: Job, ours: Callable[[float], gq.Run | gq.Sweep]) -> Race:
    """`job` is the peer's model of `net`, and `ours` runs gqsim's side to a horizon."""
    horizon = EVENTS / (2 * (net.arrival + net.negative_arrival).sum())
    reference = gq.simulate(net, horizon, progress=False)
    np.testing.assert_allclose(job(horizon).mean(), reference.load.mean.mean(), rtol=0.03)
    overhead, events = best_time(lambda: job(1e-3)), ours(horizon).events
    times = np.min([[best_time(lambda f=f: f(horizon), 1) for f in (ours, job)] for _ in range(ROUNDS)], axis=0)
    found = Race(
        name,
        events / times[0] / 1e6,
        "rebop" if name == "queue" else "cimba",
        reference.events / (times[1] - overhead) / 1e6,
    )
    print(found, flush=True)
    return found


def races() -> list[Race]:
    def simulating(net: gq.Network, **options: bool) -> Callable[[float], gq.Run]:
        return lambda horizon: with_statistics(gq.simulate(net.replace(), horizon, progress=False, **options))

    def sweeping_over(variants: list[gq.Network]) -> Callable[[float], gq.Sweep]:
        return lambda horizon: with_statistics(gq.sweep([net.replace() for net in variants], horizon, progress=False))

    def sweeping(net: gq.Network) -> Callable[[float], gq.Sweep]:
        factors = np.linspace(0.7, 1.2, 50)
        return lambda horizon: with_statistics(
            gq.sweep([net.replace(arrival=f * net.arrival) for f in factors], horizon, progress=False)
        )

    jobs = {name: (rebop_job if name == "queue" else cimba_job)(net) for name, net in MODELS.items()}
    found = [race(name, net, jobs[name], simulating(net)) for name, net in MODELS.items()]
    found.append(
        race("gamma queue with sojourns", GAMMA_QUEUE, cimba_job(GAMMA_QUEUE), simulating(GAMMA_QUEUE, sojourn=True))
    )
    found += [
        race(f"sweep of 50, {name}", MODELS[name], jobs[name], sweeping(MODELS[name]))
        for name in ("sparse 100", "sparse 1,000")
    ]
    plain = MODELS["sparse 100"]
    found += [
        race(f"sweep of 50 in {name}", plain, jobs["sparse 100"], sweeping_over(variants))
        for name, variants in sweeps(plain).items()
    ]
    features = {name: simulating(net) for name, net in (with_each_feature(plain) | with_each_operation(plain)).items()}
    features |= {name: simulating(net) for name, net in with_two_classes(plain).items()}
    features["sojourns"] = simulating(plain, sojourn=True)
    return found + [race(f"sparse 100 with {name}", plain, jobs["sparse 100"], ours) for name, ours in features.items()]


def others() -> dict[str, str]:
    pair, hundred, loops = MODELS["recurrent"], MODELS["sparse 100"], nearly_closed(100_000)

    def microseconds(call: Callable[[], object]) -> str:
        return f"{1e3 * best_time(lambda: [call() for _ in range(1000)], 5):.0f} µs"

    def speed_up(call: Callable[[int], object]) -> str:
        return f"{best_time(lambda: call(1)) / best_time(lambda: call(2)):.2f}x one"

    variants = [hundred.replace(arrival=rate) for rate in np.linspace(0.2, 0.35, 256)]
    uneven = [hundred.replace(service=rate) for rate in np.geomspace(1, 1e4, 16)]
    loop_time = best_time(lambda: [gq.simulate(net, 1e4) for net in uneven])
    sweep_time = best_time(lambda: gq.sweep(uneven, 1e4))
    million = subprocess.run(
        [sys.executable, "-c", MILLION], cwd=Path(__file__).parent, capture_output=True, text=True, check=True
    )
    return {
        "replications on two threads": speed_up(lambda n: gq.simulate(hundred, 2e5, replications=8, workers=n)),
        "a sweep on two threads": speed_up(lambda n: gq.sweep(variants, 1e5, workers=n, progress=False)),
        "a sweep whose service rates span four decades": f"{loop_time / sweep_time:.2f}x a plain loop",
        "a million sparse queues: built, solved and run": million.stdout.strip(),
        "`solve` on 100,000 queues in nearly closed loops": f"{best_time(lambda: gq.solve(loops.replace())):.1f} s",
        "`solve` on two queues": microseconds(lambda: gq.solve(pair)),
        "`simulate` of 100 events on two queues": microseconds(lambda: with_statistics(gq.simulate(pair, 28, seed=1))),
    }


def chart(found: list[Race]) -> None:
    ax = Figure(figsize=(8.5, 1 + 0.25 * len(found)), layout="constrained").subplots()
    ratios = [each.ours / each.theirs for each in found]
    ax.bar_label(ax.barh([each.name for each in found], ratios, color="#0072B2"), fmt="%.1fx", padding=3)
    ax.set(
        xscale="log",
        xlim=(1, 2 * max(ratios)),
        xlabel="times the speed of the fastest peer",
        ylim=(len(found) - 0.4, -0.6),
    )
    ax.spines[["top", "right"]].set_visible(False)
    ax.figure.savefig(DOCS / "pictures" / "benchmark.png", dpi=90, metadata={"Software": None})


def machine() -> str:
    info = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    names = [line.partition(": ")[2] for line in info.splitlines() if line.startswith("model name")]
    processor = (names[0] if names else platform.processor()) + " with AVX-512" * ("avx512f" in info)
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "cimba", "rebop"))
    cores = f"{os.cpu_count()} {'virtual ' * ('hypervisor' in info)}cores"
    return f"{cores} of an {processor}; Python {platform.python_version()}, {versions}"


if __name__ == "__main__":
    found = races()
    rows = [row(r.name, f"{r.ours:,.0f}", f"{r.peer} {r.theirs:.1f}", f"{r.ours / r.theirs:.1f}x") for r in found]
    lost = [each.name for each in found if each.ours < each.theirs]
    page = PAGE.format(
        machine=machine(),
        rounds=ROUNDS,
        races="\n".join([header("job", "gqsim", "fastest peer", "ratio"), *rows]),
        verdict=f"A peer wins on: {', '.join(lost)}." if lost else "No peer wins any of these jobs.",
        others="\n".join([header("job", "measured"), *(row(*pair) for pair in others().items())]),
    )
    chart(found)
    (DOCS / "benchmarks" / "simulation.md").write_text(page, encoding="utf-8")
