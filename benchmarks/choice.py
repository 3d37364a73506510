"""How much longer the kernel that "auto" chooses takes than the quickest one: python benchmarks/choice.py"""

import time

import numpy as np
from models import MODELS, SHAPES, random_sparse, with_each_feature, with_each_operation, with_two_classes
from timing import header, row

import gqsim as gq
from gqsim.simulation.checks import parse_request
from gqsim.simulation.engines.choice import Choice, can_uniformize, choose_engine
from gqsim.simulation.engines.replication import Replication
from gqsim.simulation.request import Request

EVENTS, LONG_RUN, MOST_SECONDS = 5e5, 100, 0.1
"""A kernel is timed over about so many events, or seconds, of a run that is so many times as long."""


def blocking_line(n: int, load: float) -> gq.Network:
    return gq.Network(arrival={0: load}, service=1, capacity=3, when_full="block", p_plus=np.eye(n, k=1))


def shapes() -> dict[str, gq.Network]:
    hundred, ring = MODELS["sparse 100"], np.roll(np.eye(6), 1, 1)
    found = MODELS | dict(list(with_each_feature(hundred).items())[:4]) | with_each_operation(hundred)
    found |= {f"{name}, 300": shape(300) for name, shape in SHAPES.items()}
    for n in (3, 30, 3000, 30_000):
        for traffic in (0.1, 0.25, 0.5):
            found[f"{n:,} queues, traffic {traffic}"] = net = random_sparse(n, traffic=traffic)
            found[f"{n:,} queues, traffic {traffic}, batches"] = net.replace(batch=2)
    for n, traffic in ((1, 1), (3, 1), (100, 0.2), (100, 0.5), (100, 1), (10_000, 1)):
        net = random_sparse(n, traffic=traffic) if n > 1 else gq.Network(arrival=0.8, service=1, p_plus=[[0]])
        found |= {f"{n:,} queues, traffic {traffic}, {name}": each for name, each in with_two_classes(net).items()}
    for servers, load in ((5, 0.1), (20, 0.2), (200, 0.05), (200, 0.95)):
        net = gq.Network(arrival=servers * load, service=1, servers=servers)
        found[f"{servers} servers at load {load}"] = net
        found[f"{servers} servers at load {load}, patience"] = net.replace(patience=2)
    return found | {
        "stiff, batches": MODELS["stiff 100"].replace(batch=2),
        "endless servers": hundred.replace(servers=np.inf),
        "short patience": hundred.replace(patience=5),
        "retries": hundred.replace(patience=1, p_abandon=0.5 * np.eye(100)),
        "quick repairs": hundred.replace(failure=0.1, repair=10),
        "mostly full": hundred.replace(arrival=3, capacity=2),
        "closed ring": gq.Network(service=1, p_plus=ring, population=2),
        "closed ring, blocking": gq.Network(service=1, p_plus=ring, population=2, capacity=3, when_full="block"),
        **{name: gq.example(name) for name in ("production_line", "hospital")},
        "three servers, breakdowns": hundred.replace(
            servers=3, service=0.4, negative_arrival=0, p_minus=None, failure=0.1, repair=1
        ),
        **{f"a line of {n} at load {load}": blocking_line(n, load) for n in (3, 30) for load in (0.1, 0.3, 0.6)},
        "a queue on a quick schedule": gq.Network(arrival=gq.Schedule([0, 1], [0.2, 1.4], 2), service=1),
        "a queue with rush hours": gq.Network(arrival=gq.Schedule([0, 100], [0.2, 1.4], 200), service=1),
    }


def seconds_a_unit(choice: Choice, request: Request, span: float) -> float:
    """Of the model's time, after a warm-up: the best of three."""
    kernel = Replication(choice, request, np.random.SeedSequence(1), lambda *_: None).kernel
    sums, times = np.zeros(request.width), []
    for _ in range(4):
        since, start = kernel.now, time.process_time()
        while kernel.now < since + span and time.process_time() - start < MOST_SECONDS:
            kernel.advance(since + span, sums)
        times.append((time.process_time() - start) / (kernel.now - since))
    return min(times[1:])


def requests() -> dict[str, Request]:
    found = {name: parse_request(net, None) for name, net in shapes().items()}
    for n in (3, 30, 3000):
        for traffic in (0.1, 0.25, 0.5):
            net = random_sparse(n, traffic=traffic)
            found[f"{n:,} queues, traffic {traffic}, sojourns"] = parse_request(net, None, sojourn=True)
    return found


def compare(request: Request) -> tuple[str, dict[str, float]]:
    links = request.model.transitions
    span = EVENTS / (2 * links.outside_rate or links.total_rate)
    choices = {"markov": Choice("markov"), "event": Choice("event")}
    if can_uniformize(request):
        choices["uniformized"] = Choice("markov", uniformized=True)
    chosen = choose_engine("auto", request, LONG_RUN * span)
    times = {name: seconds_a_unit(choice, request, span) for name, choice in choices.items()}
    return next(name for name, choice in choices.items() if choice == chosen), times


if __name__ == "__main__":
    print(header("network", "chosen", "uniformized", "markov", "event"))
    for name, request in requests().items():
        chosen, times = compare(request)
        ratios = (times.get(kernel, np.nan) / min(times.values()) for kernel in ("uniformized", "markov", "event"))
        print(row(name, chosen, *(f"{ratio:.2f}" for ratio in ratios)), flush=True)
