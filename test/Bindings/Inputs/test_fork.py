"""A forked child gets right results, whatever the parent's other threads were doing."""

import contextlib
import os
import threading

import numpy as np
import pytest
import torch
from common import LSTM, SAMPLE, SMALL, in_child
from torch.utils.data import DataLoader

import espalier
from espalier.learn import Learner
from espalier.torch import Module

LINES = SAMPLE.read_text().splitlines()
pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker)")
torch.set_num_threads(1)  # OpenMP's own threads do not survive a fork.


@pytest.fixture
def lstm():
    model = espalier.compile(LSTM, defines=SMALL, threads=2)
    model.train(SAMPLE, epochs=1)
    return model


@contextlib.contextmanager
def repeating(*calls):
    """Makes each call again and again, on a thread of its own."""
    ended, started = threading.Event(), threading.Barrier(len(calls) + 1)

    def repeat(call):
        call()
        started.wait()
        while not ended.is_set():
            call()

    threads = [threading.Thread(target=repeat, args=[call], daemon=True) for call in calls]
    for thread in threads:
        thread.start()
    started.wait(120)
    try:
        yield
    finally:
        ended.set()
        for thread in threads:
            thread.join()


def test_with_idle_threads(lstm):
    data, module = lstm.read(SAMPLE), Module(lstm).eval()
    learner, losses = Learner(lstm, step=0), module(data)

    def everything():
        [gradient] = torch.autograd.grad(losses.sum(), module.U, retain_graph=True)
        return lstm.predict(data), learner.implement(context=data).tolist(), gradient.tolist()

    assert everything() == in_child(everything) == in_child(lambda: in_child(everything))


def test_during_training(lstm, tmp_path):
    """The run holds the model all along, and a prediction waits for it."""
    data, log = lstm.read(SAMPLE), tmp_path / "log"

    def child():
        lstm.save(tmp_path / "weights")
        saved = espalier.compile(LSTM, SMALL, weights=tmp_path / "weights", threads=2)
        return lstm.eval(data) == saved.eval(data) and len(lstm.train(data, epochs=1)) == 1

    def scenario():
        flags = {"epochs": 10**9, "log": log}
        threading.Thread(target=lambda: lstm.train(data, **flags), daemon=True).start()
        while not (log.exists() and log.stat().st_size):
            os.sched_yield()
        threading.Thread(target=lambda: lstm.predict(data), daemon=True).start()
        return [in_child(child) for _ in range(5)]

    assert in_child(scenario) == [True] * 5


def test_during_other_calls(lstm, tmp_path, monkeypatch):
    monkeypatch.setenv("ESPALIER_CACHE_DIR", str(tmp_path))
    data, module = lstm.read(SAMPLE), Module(lstm).eval().double()
    learner, sizes = Learner(lstm, step=0), iter(range(7, 10**6))
    (source := tmp_path / "m.esp").write_text("const N = 1\noutput y(x: real) { N * x }")

    def compiled(n):
        return espalier.compile(source, {"N": n}).predict([{"x": 1}])[0]["y"]

    def results():
        return lstm.eval(SAMPLE), module(data).tolist(), learner.implement(context=data).tolist()

    want = results()
    with repeating(lambda: compiled(next(sizes)), results):
        for n in range(-4, 0):
            assert in_child(lambda n=n: (compiled(n), results())) == (n, want)


def test_during_a_read_that_waits_for_the_child(tmp_path):
    model, read = espalier.compile(LSTM, defines=SMALL), []
    os.mkfifo(fifo := tmp_path / "trees.txt")
    reader = threading.Thread(target=lambda: read.append(model.read(fifo)))
    reader.start()
    with open(fifo, "w") as pipe:
        assert in_child(lambda: print(LINES[0], file=pipe, flush=True)) is None
        assert in_child(lambda: len(model.read(SAMPLE))) == 50
    reader.join()
    assert len(read[0]) == 1


@pytest.mark.parametrize("kind", ["data", "lines", "text", "spawn"])
def test_data_loader_workers(lstm, kind):
    dataset = {"lines": LINES, "text": lstm.read(LINES)}.get(kind) or lstm.read(SAMPLE)
    loader = DataLoader(
        dataset,
        batch_size=20,
        num_workers=1 if kind == "spawn" else 2,
        timeout=120,
        collate_fn=espalier.Data.join if kind == "spawn" else lstm.read,
        multiprocessing_context="spawn" if kind == "spawn" else "fork",
    )
    module = Module(lstm).eval()
    got = torch.cat([module(batch) for batch in loader])
    np.testing.assert_allclose(got.detach(), module(SAMPLE).detach(), rtol=1e-5)
