import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import large_network

import gqsim as gq

NAMES = ["web", "db"]


def pair(**changes):
    return gq.Network(**{"arrival": [1, 0.5], "service": 2, "names": NAMES} | changes)


def test_every_way_of_giving_a_matrix_makes_the_same_network():
    dense = np.array([[0, 0.4], [0.3, 0.1]])
    split_entries = sparse.coo_array(([0.2, 0.2, 0.3, 0.1, 0], ([0, 0, 1, 1, 0], [1, 1, 0, 1, 0])))
    shuffled = pd.DataFrame(dense, NAMES, NAMES).iloc[::-1, ::-1]
    by_name = {"db": {"db": 0.1, "web": 0.3}, "web": {"db": 0.4}}
    for matrix in (
        dense.tolist(),
        sparse.csc_matrix(dense),
        split_entries,
        shuffled,
        by_name,
        np.asfortranarray(dense),
    ):
        assert pair(p_plus=matrix) == pair(p_plus=dense)
    assert pair(p_plus=dense) != pair(p_plus=dense.T)


def test_every_way_of_giving_rates_makes_the_same_network():
    for rates in (
        (1, 0.5),
        np.float32([1, 0.5]),
        {"db": 0.5, "web": 1},
        pd.Series({"db": 0.5, "web": 1}),
        pd.Series([1, 0.5]),
    ):
        assert pair(arrival=rates) == pair()


def test_scalars_make_one_queue():
    net = gq.Network(arrival=1, negative_arrival=0.5, service=np.array(1), p_plus=0.25)
    assert (len(net), net.names, net.p_plus.tolist(), net.p_exit.tolist()) == (1, ("q0",), [[0.25]], [0.75])


def test_a_sparse_model_stays_sparse(rng):
    net = large_network(rng, 200_000)
    assert sparse.issparse(net.p_plus)
    assert sparse.issparse(net.replace(service=2).w_minus)
    assert "200,000 queues" in repr(net)


def test_a_network_cannot_be_changed():
    rates = np.array([1.0, 0.5])
    net = pair(arrival=rates, p_plus=sparse.eye_array(2) / 2)
    rates[0] = 9
    assert net.arrival[0] == 1
    for twin in (net, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert twin == net
        assert hash(twin) == hash(net)
        with pytest.raises(AttributeError, match="replace"):
            twin.service = 3
        for array in (twin.arrival, twin.p_plus.data, twin.p_minus):
            with pytest.raises(ValueError, match="read-only"):
                array[0] = 2


def test_replace_changes_only_what_it_names():
    net = gq.example("recurrent")
    changed = net.replace(service={"db": 5}, p_plus={"web": {"web": 0.1}})
    assert changed.service.tolist() == [2, 5]
    assert changed.p_plus.tolist() == [[0.1, 0], [0.3, 0]]
    assert changed.replace(service=2, p_plus=net.p_plus) == net
    with pytest.raises(gq.ModelError, match="sums to"):
        net.replace(p_plus=[[0, 0.9], [0, 0]])


@pytest.mark.parametrize("row", [[0.33, 0.56, 0.11], [0.7, 0.2, 0.1]])
def test_a_row_that_misses_one_by_rounding_has_no_exit(row):
    assert row[0] + row[1] + row[2] != 1
    net = gq.Network(arrival=[1e-3, 0, 0], service=1, p_plus=[row] * 3)
    assert not net.p_exit.any()
    assert not gq.solve(net).stable
    assert gq.simulate(net, 1e4).exits == 0


def test_single_precision_rows_may_miss_one_by_their_own_rounding():
    net = gq.Network(service=1, p_plus=np.float32([[0.33, 0.56, 0.11]] * 3))
    assert not net.p_exit.any()
    assert gq.Network.from_dict(net.to_dict()) == net


def test_weights_are_rates_times_probabilities():
    net = gq.Network.from_weights(w_plus=[[0, 1], [0, 0]], w_minus=[[0, 3], [0.5, 0]], rate=[4, 2], arrival=1)
    assert net.p_plus.tolist() == [[0, 0.25], [0, 0]]
    assert net.w_minus.tolist() == [[0, 3], [0.5, 0]]
    assert net.p_exit.tolist() == [0, 0.75]
    with pytest.raises(gq.ModelError, match=r"Neuron 'q0' breaks the rate constraint.* 4, above its rate of 3"):
        gq.Network.from_weights(w_plus=net.w_plus, w_minus=net.w_minus, rate=3)


def test_tandem_is_the_example():
    assert gq.tandem(2, [4, 1], 0.5) == gq.example("tandem").replace(names=None)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"arrival": [1, -2]}, r"'db': arrival is -2.0.*zero or more"),
        ({"negative_arrival": -1}, r"'web': negative_arrival is -1.0.*drop the minus"),
        ({"service": [np.nan, 1]}, r"'web': service is nan"),
        ({"service": [1, np.inf]}, r"'db': service is inf.*finite"),
        ({"service": [1, 10**400]}, r"'db': service is inf"),
        ({"service": [1, 1e200]}, r"'db': service is 1e\+200.*time unit"),
        ({"service": [1, "2"]}, r"'db': service is '2'.*without quotes"),
        ({"service": [1, True]}, r"'db': service is True"),
        ({"service": [1, 2j]}, r"'db': service is 2j"),
        ({"service": None}, r"'web': service is missing"),
        ({"service": {"web": 1}}, r"'db': service is missing"),
        ({"service": [1, 2, 3]}, r"service has length 3.*queues is 2"),
        ({"service": np.ones((2, 2))}, r"service has shape \(2, 2\)"),
        (
            {"p_plus": [[0, 0.7], [0, 0]], "p_minus": [[0.4, 0], [0, 0]]},
            r"'web': p_plus \+ p_minus sums to 1.1\..*lower",
        ),
        ({"p_plus": [[0, 0], [1 + 1e-9, 0]]}, r"'db': p_plus sums to 1.000000001"),
        ({"p_minus": [[0, -0.1], [0, 0]]}, r"'web': p_minus to 'db' is -0.1"),
        ({"p_plus": sparse.csr_array([[0, 0], [np.nan, 0]])}, r"'db': p_plus to 'web' is nan"),
        ({"p_plus": [[0, "a"], [0, 0]]}, r"'web': p_plus to 'db' is 'a'"),
        ({"p_plus": [[0, 0], [0]]}, r"'db': its row of p_plus is \[0\]"),
        ({"p_plus": [0, 0.5]}, r"p_plus has shape \(2,\).*2 x 2"),
        ({"p_plus": 0.5}, r"p_plus has shape \(\).*2 x 2"),
        ({"p_plus": sparse.eye_array(3)}, r"p_plus has shape \(3, 3\)"),
        ({"p_plus": {"web": {"dbb": 1}}}, r"'web', p_plus: .*'dbb'. Did you mean 'db'"),
        ({"p_plus": {"web": 0.5}}, r"'web': p_plus is 0.5"),
        ({"names": ["a", "a"]}, r"Two queues are named 'a'"),
        ({"names": ["caf\u00e9", "cafe\u0301"]}, r"Two queues are named"),
        ({"names": ["a", "b\n"]}, r"name of queue 1"),
        ({"names": None, "service": {"web": 1}}, r"names=\[...\]"),
        ({"names": None, "arrival": []}, r"0 queues"),
        ({"arival": 1}, r"'arival'. Did you mean 'arrival'"),
    ],
)
def test_bad_models_are_explained(changes, message):
    with pytest.raises(gq.ModelError, match=message):
        pair(**changes)
