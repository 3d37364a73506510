"""Results are the same to the bit, however they are run."""

import _thread
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import gqsim as gq

NET = gq.example("recurrent")
GAMMA = NET.replace(service=stats.gamma(2, scale=0.2))
VARIANTS = [*(NET.replace(service=rate) for rate in np.linspace(2, 3, 40)), GAMMA]
JOBS = {
    "replications": lambda **how: gq.simulate(NET, 500, replications=37, seed=1, **how),
    "customers": lambda **how: gq.simulate(GAMMA, 500, replications=5, sojourn=True, seed=1, **how),
    "no horizon": lambda **how: gq.simulate(NET, replications=4, seed=1, **how),
    "sweep": lambda **how: gq.sweep(VARIANTS, 1e4, seed=1, **how),
    "transient": lambda **how: gq.transient(NET, [1, 2], replications=200, initial=3, seed=1, **how),
}
jobs = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


@pytest.fixture(scope="module")
def processes():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        yield executor


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.slow
@jobs
def test_threads_processes_and_a_cluster(job, processes, client):
    expected = job().to_frame()
    for how in ({"workers": 3}, {"workers": -1}, {"executor": processes}, {"executor": client.get_executor()}):
        assert job(**how).to_frame().equals(expected), how


@pytest.mark.slow
def test_a_worker_killed_in_mid_run_loses_nothing(client):
    def kill_a_busy_worker():
        while not (busy := [address for address, tasks in client.processing().items() if tasks]):
            time.sleep(0.01)
        os.kill(pids[busy[0]], signal.SIGKILL)
        killed.append(time.monotonic())

    pids, killed = client.run(os.getpid), []
    threading.Thread(target=kill_a_busy_worker, daemon=True).start()
    found = gq.simulate(NET, 3e6, replications=24, seed=1, executor=client)
    assert killed
    expected = gq.simulate(NET, 3e6, replications=24, seed=1, workers=2)
    assert (found.events, found.final_state.tolist()) == (expected.events, expected.final_state.tolist())
    assert found.to_frame().equals(expected.to_frame())


@pytest.mark.slow
@pytest.mark.parametrize(
    "endless",
    [
        lambda **how: gq.simulate(NET, 1e13, replications=6, **how),
        lambda **how: gq.sweep(VARIANTS, 1e13, **how),
        lambda **how: gq.transient(NET, [1e12], replications=6, **how),
    ],
    ids=["replications", "sweep", "transient"],
)
def test_ctrl_c_stops_every_thread(endless):
    with ThreadPoolExecutor(2) as theirs:  # leaving this waits for its threads
        for how in ({"workers": 2}, {"executor": theirs}):
            threading.Timer(0.3, _thread.interrupt_main).start()
            with pytest.raises(KeyboardInterrupt):
                endless(**how)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gqsim")]


@pytest.mark.parametrize("replications", [6, 600])
def test_a_run_ends_if_its_executor_cancels_its_tasks(replications):
    with ThreadPoolExecutor(1) as executor:
        threading.Timer(0.2, lambda: executor.shutdown(cancel_futures=True)).start()
        with pytest.raises(CancelledError, match="shut down"):
            gq.simulate(NET, 1e11, replications=replications, executor=executor)


@pytest.mark.slow
def test_errors_come_back_from_workers(processes):
    for how in ({"workers": 2}, {"executor": processes}):
        with pytest.raises(gq.ModelError, match="ran out"):
            gq.simulate(gq.Network(arrival=1, service=gq.Trace([1])), 100, replications=4, **how)
    for how in ({"workers": 0}, {"executor": 4}, {"workers": 2, "executor": processes}):
        with pytest.raises(gq.ModelError, match=r"workers|executor"):
            gq.simulate(NET, 1, **how)
