"""Ordinary input from pandas, NumPy and SciPy is read as it was meant, or refused."""

import datetime
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import gqsim as gq

NAMES = ["web", "db"]
ROUTES = np.array([[0.1, 0.4], [0.3, 0]])


def pair(**changes):
    return gq.Network(**{"arrival": [1, 0.5], "service": 4, "names": NAMES} | changes)


SPANS = {
    "numpy": np.array([1, 2], "timedelta64[s]"),
    "nanoseconds": np.array([1, 2], "timedelta64[ns]"),
    "numpy list": [np.timedelta64(1, "ns"), np.timedelta64(2, "ns")],
    "python": [datetime.timedelta(seconds=1)] * 2,
    "series": pd.Series(pd.to_timedelta([1, 2], "s")),
    "labelled": pd.Series(pd.to_timedelta([1, 2], "s"), NAMES),
    "index": pd.to_timedelta([1, 2], "s"),
    "dates": np.array(["2020-01-01", "2020-01-02"], "datetime64[ns]"),
    "zoned dates": pd.Series(pd.date_range("2020", periods=2, tz="UTC")),
}


@pytest.mark.parametrize("kind", SPANS)
def test_spans_of_time_are_never_read_as_clock_ticks(kind):
    spans = SPANS[kind]
    one = next(iter(spans))
    for call in (
        lambda: gq.Trace(spans),
        lambda: gq.Deterministic(one),
        lambda: pair(service=spans),
        lambda: pair(service=one),
        lambda: pair(service=stats.expon(scale=one)),
        lambda: pair(p_plus=[list(spans)] * 2),
        lambda: gq.solve_loads(pair(), arrival=[list(spans)]),
    ):
        with pytest.raises(gq.ModelError, match="no unit of time"):
            call()
    for call in (
        lambda: pair(servers=one),
        lambda: pair(batch=one),
        lambda: pair().index(one),
        lambda: gq.simulate(pair(), one),
        lambda: gq.simulate(pair(), 10, warmup=one),
        lambda: gq.simulate(pair(), 10, seed=one),
        lambda: gq.transient(pair(), spans, replications=2),
    ):
        with pytest.raises(gq.ModelError):
            call()


def test_masked_entries_are_not_read_through_their_mask():
    for call in (gq.Trace, lambda values: pair(arrival=values)):
        with pytest.raises(gq.ModelError, match="masked"):
            call(np.ma.array([1.0, 99.0], mask=[False, True]))


@pytest.mark.parametrize("names", [NAMES, None])
def test_a_series_labelled_by_position_is_read_by_its_labels(names):
    def backwards(first, second):
        return pd.Series([second, first], [1, 0])

    net = pair(names=names, arrival=backwards(1, 0.5), servers=backwards(2, 3), victim=backwards("oldest", "random"))
    assert net == pair(names=names, servers=[2, 3], victim=["oldest", "random"])
    assert_allclose(gq.solve_loads(pair(names=names), arrival=backwards(1, 2)), [[0.25, 0.5]])
    assert gq.solve(net).probability(backwards(0, 2)) == gq.solve(net).probability([0, 2])


def test_the_columns_of_a_sorted_or_filtered_frame_stay_together():
    frame = pd.DataFrame({"name": ["db", "idle", "web"], "arrival": [0.5, 0, 1], "service": [3, 1, 2]})
    for rows in (frame.iloc[[2, 0]], frame.iloc[[2, 0]].set_axis([1, 0])):
        net = gq.Network(names=rows.name, arrival=rows.arrival, service=rows.service.sort_index())
        assert net == pair(service=[2, 3]) == net.replace(arrival=rows.arrival)


def test_a_series_of_some_queues_is_like_a_dict():
    assert pair().replace(arrival=pd.Series({"db": 2})) == pair(arrival=[1, 2])
    assert gq.solve(pair()).probability(pd.Series({"db": 1})) == gq.solve(pair()).probability({"db": 1})


def test_a_frame_is_read_by_its_labels():
    for frame in (
        pd.DataFrame(ROUTES),
        pd.DataFrame(ROUTES, columns=NAMES),
        pd.DataFrame(ROUTES, index=NAMES),
        pd.DataFrame(ROUTES).iloc[::-1],
        pd.DataFrame(ROUTES).iloc[::-1, ::-1],
        pd.DataFrame(ROUTES, NAMES, NAMES).iloc[:, ::-1].astype("Float64"),
        [row for _, row in pd.DataFrame(ROUTES, NAMES, NAMES).iloc[:, ::-1].iterrows()],
    ):
        assert pair(p_plus=frame) == pair(p_plus=ROUTES)
    rates = pd.DataFrame({"db": [2.0], "web": [1.0]})
    assert_allclose(gq.solve_loads(pair(), arrival=rates), [[0.25, 0.5]])


def test_a_frame_from_a_csv_file():
    frame = pd.read_csv(io.StringIO(",2,1\n2,0,0.3\n1,0.4,0.1"), index_col=0)  # its index is numbers, its header text
    assert pair(names=["1", "2"], p_plus=frame) == pair(names=["1", "2"], p_plus=ROUTES)
    frame = pd.read_csv(io.StringIO(pd.DataFrame(ROUTES).to_csv()), index_col=0)
    assert pair(p_plus=frame) == pair(p_plus=ROUTES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"p_plus": pd.DataFrame(ROUTES, columns=NAMES[::-1])}, "columns named 'db', 'web'.*rows have no names"),
        ({"p_plus": pd.DataFrame(ROUTES, index=NAMES[::-1])}, "rows named 'db', 'web'.*columns have no names"),
        ({"p_plus": pd.DataFrame(ROUTES, columns=["web", "disk"])}, "no queue named 'disk'"),
        ({"arrival": pd.Series([1, 2], [3, 7])}, r"labelled 3, 7.*to_numpy"),
        ({"arrival": pd.Series([1, 2], ["db", "db"])}, "'db' twice"),
        ({"arrival": {"db": 1, 1: 2}}, "'db': arrival is given twice"),
        ({"p_plus": {"db": {"web": 0.1, 0: 0.2}}}, "given twice"),
        ({"p_plus": sparse.csr_array(ROUTES * 1j)}, "real numbers"),
        ({"batch": {1: 3}}, "not by queue position.*a list, or a dict by the queues' names"),
        ({"batch": {0: 2, 1: 3}}, "not by queue position"),
    ],
)
def test_what_could_mean_two_things_is_refused(changes, message):
    with pytest.raises(gq.ModelError, match=message):
        pair(**changes)


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("layout", ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"])
def test_every_sparse_format(layout, kind):
    matrix = getattr(sparse, f"{layout}_{kind}")(ROUTES)
    expected = gq.Network(service=1, p_plus=ROUTES)
    assert gq.Network(service=1, p_plus=matrix) == expected
    assert expected.replace(p_plus=np.eye(2)).replace(p_plus=matrix) == expected
    assert gq.Network.from_weights(w_plus=matrix, rate=1) == expected


@pytest.mark.parametrize("layout", ["coo", "dok"])
def test_a_sparse_vector_of_rates(layout):
    assert pair(arrival=getattr(sparse, f"{layout}_array")(np.array([1, 0.5]))) == pair()
