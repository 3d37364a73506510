"""The oracles themselves, against each other and against known results."""

import numpy as np
import pytest
from chain import Chain
from customer_chain import FATES, CustomerChain
from numpy.testing import assert_allclose
from support import mix_and_chain, random_mix

import gqsim as gq


@pytest.mark.parametrize("case", range(3))
def test_following_customers_gives_the_lengths_chain(case, rng):
    net = random_mix(rng, 2, product_form=False).replace(capacity=[3, 2])
    found = CustomerChain(net).measures()
    for measure, value in Chain(net, cap=3).measures().items():
        assert_allclose(found[measure], value, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize(
    ("discipline", "victim", "served", "killed"),
    [("fcfs", "oldest", 2, 2), ("fcfs", "newest", 18 / 7, 6 / 7), ("lcfs_preemptive", "oldest", 1.2, 3.6)],
)
def test_stays_by_fate_are_those_of_the_lone_queue(discipline, victim, served, killed):
    chain = CustomerChain(
        gq.Network(arrival=1, service=1, negative_arrival=0.5, discipline=discipline, victim=victim), 45
    )
    assert chain.by_fate("served")["mean_response"] == pytest.approx(served, rel=1e-5)
    assert chain.by_fate("killed")["mean_response"] == pytest.approx(killed, rel=1e-5)


def test_the_fates_share_out_the_customers_present(rng):
    _, chain = mix_and_chain(rng, most_states=200)
    present = sum(np.nan_to_num(part["rate"] * part["mean_response"]) for part in map(chain.by_fate, FATES))
    assert_allclose(present, chain.by_class()["mean_length"], atol=1e-10)


def test_a_cycle_of_blocking_can_deadlock_and_a_line_cannot():
    net = gq.Network(arrival=1, service=[1, 1], capacity=1, when_full="block", p_plus=[[0, 0.5], [0.5, 0]])
    assert CustomerChain(net).can_deadlock
    assert not CustomerChain(net.replace(p_plus=[[0, 0.5], [0, 0]])).can_deadlock
