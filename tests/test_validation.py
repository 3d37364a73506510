"""The verdict's false alarms and power. Counts are held to a bound that fails once in a million."""

import numpy as np
import pytest
from cases import PRODUCT_FORM
from support import large_network, most_failures

import gqsim as gq

RECURRENT = gq.example("recurrent")
AWKWARD = {
    "short": (RECURRENT, {"horizon": 30}),
    "replicated": (RECURRENT, {"horizon": 500, "replications": 3}),
    "heavy": (gq.Network(arrival=0.98, service=1), {"horizon": 2e4}),
    "critical": (gq.Network(arrival=1, service=1), {"horizon": 2e4}),
    "saturated": (gq.Network(**PRODUCT_FORM["saturated_node"][0]), {"horizon": 5e3}),
    "idle and rare": (gq.Network(arrival=[1, 0, *np.geomspace(1e-6, 1e-2, 20)], service=2), {"horizon": 1e4}),
    "slow loop": (gq.Network(arrival=[9e-4, 0], service=1, p_plus=[[0, 1], [0.999, 0]]), {"horizon": 1e5}),
    "long line": (gq.tandem(0.9, [1] * 100, 1), {"horizon": 1e3}),
    "late signals": (
        gq.Network(
            arrival=[0.9] + [0] * 19 + [0.8],
            service=[1] * 20 + [0.1],
            p_plus=np.diag([1] * 19 + [0], 1),
            p_minus={19: {20: 1}},
        ),
        {"horizon": 3e3},
    ),
    "backlog": (RECURRENT, {"horizon": 1e3, "initial": 1000}),
    "many short": (RECURRENT, {"horizon": 10, "replications": 30}),
    "rare bursts": (gq.Network(arrival=[1, 2e-4], service=2, p_plus=[[0, 0], [0, 0.995]]), {"horizon": 1e4}),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", AWKWARD)
def test_false_alarms_are_rare(name, seed):
    net, options = AWKWARD[name]
    alarms = sum(gq.validate(net, seed=seed + k, **options).outcome == "disagrees" for k in range(600))
    assert alarms <= most_failures(600, 0.01)


@pytest.mark.slow
def test_false_alarms_are_rare_on_100_queues(rng, seed):
    net = large_network(rng, 100)
    alarms = sum(gq.validate(net, 5e3, seed=seed + k).outcome == "disagrees" for k in range(400))
    assert alarms <= most_failures(400, 0.01)


@pytest.mark.parametrize("queue", ["web", "db"])
@pytest.mark.parametrize("factor", [0.99, 1.01])
def test_a_one_percent_error_is_caught(queue, factor, seed):
    # The shift is over 11 standard errors, against a threshold near 4.
    run = gq.simulate(RECURRENT.replace(service={queue: 2 * factor}), 5e6, seed=seed)
    comparison = gq.compare(run, gq.solve(RECURRENT))
    assert comparison.outcome == "disagrees"
    assert f"queue '{queue}'" in comparison.verdict


@pytest.mark.parametrize(
    ("simulated", "solved"), [(1.1, 0.9), (0.9, 1.1), (1.2, 1.3), (0, 0.01), (0.01, 0), (0.1, 0.999)]
)
def test_growth_and_silence_are_judged_too(simulated, solved, seed):
    run = gq.simulate(gq.Network(arrival=simulated, service=1), 1e6, seed=seed)
    assert gq.compare(run, gq.solve(gq.Network(arrival=solved, service=1))).outcome == "disagrees"


def test_the_rows_hold_what_was_compared(seed):
    comparison = gq.validate(RECURRENT, 1e4, seed=seed)
    frame = comparison.to_frame().set_index(["queue", "measure"])
    assert len(frame) == 8
    assert frame.theory["db", "load"] == pytest.approx(0.393370, abs=1e-6)
    assert frame.simulated_high["web", "kill_rate"] == comparison.run.kill_rate.high[0]


def test_different_queues_cannot_be_compared():
    run = gq.simulate(RECURRENT, 10)
    for other in (gq.example("queue"), RECURRENT.replace(names=["db", "web"])):
        with pytest.raises(gq.ModelError, match="same queues"):
            gq.compare(run, gq.solve(other))


def test_agreement_for_want_of_evidence_is_called_inconclusive(seed):
    for net, horizon in ((RECURRENT, 1e-3), (AWKWARD["long line"][0], 1e3)):
        comparison = gq.validate(net, horizon, seed=seed)
        assert comparison.outcome == "inconclusive"
        assert [bool(comparison), comparison.agrees, comparison.conclusive] == [False] * 3
        assert comparison.verdict.startswith("Inconclusive")


def test_an_untested_row_does_not_say_yes(seed):
    comparison = gq.validate(gq.Network(arrival=[0.5, 0.999], service=1), 1e6, seed=seed)
    row = comparison.to_frame().set_index(["queue", "measure"]).loc["q1", "mean_length"]
    assert row.outcome == "inconclusive"
    assert not row.agrees
    (line,) = (line for line in str(comparison).splitlines() if line.split()[:2] == ["q1", "mean_length"])
    assert line.endswith("untested")


@pytest.mark.parametrize("horizon", [3, 30, 300, 3e3, 3e4])
@pytest.mark.parametrize("factor", [0.75, 1.3])
def test_a_theory_that_is_far_off_never_agrees(horizon, factor, seed):
    # At the edge of being tested, a row's tolerance is 10% and its standard error under 3%.
    wrong = gq.solve(RECURRENT.replace(arrival=RECURRENT.arrival * factor))
    assert not any(gq.compare(gq.simulate(RECURRENT, horizon, seed=seed + k), wrong) for k in range(40))


@pytest.mark.parametrize(
    "net",
    [
        gq.Network(arrival=2, service=1, negative_arrival=1e-7, batch=10**8),
        gq.Network(arrival=1, service=1),
        gq.Network(arrival=[1, 1e-9], service=[2, 2e-9]),
    ],
)
def test_what_the_budget_cannot_show_is_inconclusive(net, seed):
    outcomes = [gq.validate(net, max_events=2e6, seed=seed + k).outcome for k in range(5)]
    assert "agrees" not in outcomes
    assert outcomes.count("disagrees") <= most_failures(5, 0.01)


@pytest.mark.parametrize(
    ("net", "options"), [(RECURRENT, {"precision": 0.5}), (gq.Network(arrival=1.05, service=1), {})]
)
def test_validate_runs_on_until_it_can_conclude(net, options, seed):
    options = options | {"seed": seed}
    if "precision" in options:
        net = net.replace(arrival=net.arrival * 2.05)  # a load of 0.96, which the shortest run cannot test
    assert not gq.compare(gq.simulate(net, **options), gq.solve(net)).conclusive
    assert gq.validate(net, **options).conclusive
