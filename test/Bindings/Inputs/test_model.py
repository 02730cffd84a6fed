"""The Python package against the command line, and against values worked out by hand."""

import os
import re
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from common import EXAMPLES, INPUTS, LSTM, SAMPLE, SMALL, lstm_command, results, run

import espalier

SUMS = INPUTS / "sums.esp"
TREE = {"left": {"left": {"x": 3}, "right": {"x": 1}}, "right": {"x": np.float32(4)}}


@pytest.fixture
def lstm():
    return espalier.compile(LSTM, defines=SMALL)


def same(got, want):
    if isinstance(want, dict):
        return got.keys() == want.keys() and all(same(got[key], want[key]) for key in want)
    if isinstance(got, np.ndarray):
        return np.array_equal(got, np.array(want, got.dtype))
    if isinstance(want, list):
        return len(got) == len(want) and all(map(same, got, want))
    return got == want


def untimed(records):
    return [{k: v for k, v in record.items() if "second" not in k} for record in records]


def test_results_are_the_command_lines(lstm, tmp_path, capfd):
    weights = tmp_path / "weights"
    flags = ["--epochs", 2, "--seed", 5, "--lr", 0.1, "--dev", SAMPLE, "-o", weights]
    records = lstm.train(SAMPLE, epochs=2, seed=5, lr=0.1, dev=SAMPLE)
    assert untimed(records) == untimed(lstm_command("train", SAMPLE, *flags))
    data = lstm.read(SAMPLE)
    for command in "eval", "grad":
        want = lstm_command(command, SAMPLE, "--weights", weights)[0]
        assert same(getattr(lstm, command)(data), want)
    assert lstm.predict(data) == lstm_command("predict", SAMPLE, "--weights", weights)
    assert capfd.readouterr() == ("", "")


def test_records_and_arrays():
    model = espalier.compile(SUMS, precision="f64")
    [result] = model.predict([TREE])
    assert same(result, {"y": 3, "joins": [[[3, 6], 2], [[2, 4], 1]]})
    assert result["joins"][0][0].dtype == np.float64
    example = [{"t": TREE, "target": 5}]
    gradient = model.grad(example, wrt=["x"], by_node=True, check=True)
    assert gradient["inputs"] == {"x": [[None, None, -0.5, -0.5, -1]]}
    assert gradient["contributions"]["w"] == [[-12, -4, 0, 0, 0]]
    assert gradient["check"]["passed"]
    loss, gradients = model.value_and_grad([TREE, TREE], x=[3, 1, 4, 0, 0, 0], target=[5, 1])
    assert loss == (2 + 0.5) / 2
    assert gradients["x"].tolist() == [-0.25, -0.25, -0.5, -0.125, -0.125, -0.25]
    assert gradients["target"].tolist() == [1, 0.5]


def test_indexing_data(lstm):
    data, lines = lstm.read(SAMPLE), SAMPLE.read_text().splitlines()
    assert len(data) == len(lines) == len(list(data))
    for part, numbers in [
        (data[3:9:2], [3, 5, 7]),
        (data[-1], [49]),
        (data[[7, 7, 0]], [7, 7, 0]),
        (data[10:][np.arange(40) < 2], [10, 11]),
        ([data[4], data[:2]], [4, 0, 1]),
    ]:
        assert same(lstm.grad(part), lstm.grad([lines[i] for i in numbers]))
    with pytest.raises(IndexError):
        data[50]
    with pytest.raises(espalier.Error, match="no examples"):
        lstm.eval(data[:0])


def test_a_missing_field_matters_only_where_it_is_needed(lstm):
    data = lstm.read(["( ( a film ) ends )"], format="parens")
    assert len(lstm.predict(data)) == 1
    with pytest.raises(espalier.Error, match=r"<text>:1:\d+: error: this Pair node has no 'label'"):
        lstm.train(data)


def test_the_first_data_settles_the_vocabulary(lstm):
    lstm.parameters["by"] = np.arange(5)
    with pytest.raises(espalier.Error):
        lstm.read(["(2 (2 lost) (9 words))"])
    lstm.read(["(2 (2 a) (2 (2 b) (2 b)))"])
    lstm.read(SAMPLE)
    assert lstm.vocabulary("Word") == ["<unk>", "b", "a"]
    assert lstm.parameters["embedding"].shape == (3, 6)
    assert lstm.parameters["by"].tolist() == [0, 1, 2, 3, 4]


def test_vocabulary_and_vectors_from_files(lstm, tmp_path):
    (words := tmp_path / "words").write_text("film\nscore\n")
    (vectors := tmp_path / "vectors").write_text("score 1 2 3 4 5 6\n")
    flags = {"vocab": {"Word": words}, "vectors": {"embedding": vectors}}
    with pytest.warns(UserWarning, match="vectors for 1 of 2 texts"):
        lstm.train(SAMPLE, epochs=1, freeze=["embedding"], **flags)
    assert lstm.parameters["embedding"][2].tolist() == [1, 2, 3, 4, 5, 6]


def test_weights(lstm, tmp_path):
    other = espalier.compile(LSTM, defines=SMALL)
    early = other.read(["(2 (2 dull) (2 score))"])
    lstm.train(SAMPLE, epochs=1)
    lstm.save(path := tmp_path / "weights")
    assert lstm.eval(SAMPLE) == lstm_command("eval", SAMPLE, "--weights", path)[0]
    assert espalier.compile(LSTM, weights=path).eval(SAMPLE) == lstm.eval(SAMPLE)
    other.load_weights(path)
    assert other.eval(early) == lstm.eval(early)
    before = lstm.predict(SAMPLE)
    lstm.parameters["by"] = [0, 0, 0, 0, 99]
    assert lstm.predict(SAMPLE) == [{"sentiment": 4}] * 50 != before


def test_resume_and_keep_best(lstm, tmp_path):
    whole = espalier.compile(LSTM, defines=SMALL)
    whole.train(SAMPLE, epochs=3)
    espalier.compile(LSTM, defines=SMALL).train(SAMPLE, epochs=1, output=tmp_path / "run")
    records = lstm.train(SAMPLE, epochs=3, output=tmp_path / "run", resume=True)
    assert [record["epoch"] for record in records] == [2, 3]
    assert same(dict(lstm.parameters), dict(whole.parameters))
    records = lstm.train(SAMPLE, dev=SAMPLE, keep_best="max:loss")
    assert lstm.eval(SAMPLE) == records[0]["dev"] != records[-1]["dev"]


def test_errors_are_the_command_lines(lstm, tmp_path):
    (bad := tmp_path / "bad.txt").write_text("(2 (7 a) (2 b))\n")
    (source := tmp_path / "bad.esp").write_text("loss(x: real) { y }\n")
    for call, words in [
        (lambda: lstm.eval(bad), ["eval", LSTM, bad]),
        (lambda: lstm.read(bad), ["check", LSTM, bad]),
        (lambda: lstm.train(SAMPLE, freeze="V"), ["train", LSTM, SAMPLE, "--freeze", "V"]),
        (lambda: espalier.compile(source), ["check", source]),
    ]:
        with pytest.raises(espalier.Error) as caught:
            call()
        assert f"{caught.value}\n" == run("espalier", *words).stderr


def test_bad_calls_leave_the_model_usable(lstm, tmp_path):
    before = lstm.eval(SAMPLE)
    (copy := tmp_path / "data.txt").write_text(SAMPLE.read_text())
    for call, words in [
        (lambda: lstm.parameters.update({"Y": np.zeros((4, 5))}), r"must have \[5, 4\]"),
        (lambda: lstm.parameters.update({"by": ["a"] * 5}), "real numbers"),
        (lambda: lstm.parameters["V"], "no parameter 'V'"),
        (lambda: lstm.train(SAMPLE, epoch=1), "unknown option 'epoch'"),
        (lambda: lstm.train(SAMPLE, lr="fast"), "--lr"),
        (lambda: lstm.train(copy, output=copy), "also an input"),
        (lambda: lstm.eval(SAMPLE, lr=1), "not an option"),
        (lambda: lstm.eval(SAMPLE, precision="f64"), "only when the model is compiled"),
        (lambda: lstm.eval([]), "no examples"),
        (lambda: lstm.eval(None), "expected a path"),
        (lambda: lstm.eval(["(2 a) (2 b)"]), "expected 1 examples"),
        (lambda: lstm.eval(["(2 a)", {}]), "dict and str"),
        (lambda: lstm.load_weights(SAMPLE), "error"),
        (lambda: espalier.load(SAMPLE), "expected a library"),
    ]:
        with pytest.raises(espalier.Error, match=words):
            call()
    assert lstm.eval(SAMPLE) == before


def test_warnings_are_pythons(lstm):
    with pytest.warns(UserWarning, match="1 invalid example") as caught:
        assert len(lstm.read(["(2 a)", "(9 b)"], skip_invalid=True)) == 1
    assert caught[0].filename == __file__


def test_libraries_share_a_process(lstm, tmp_path):
    lstm.train(SAMPLE, epochs=1)
    lstm.save(weights := tmp_path / "weights")
    build = ["espalier", "build", "-q", "--emit", "lib", "-o"]
    results(*build, tmp_path / "libsentiment.so", LSTM, "--weights", weights)
    results(*build, tmp_path / "libsums.so", EXAMPLES / "shared-weight/model.esp")
    sentiment = espalier.load(tmp_path / "libsentiment.so")
    sums = espalier.load(tmp_path / "libsums.so", threads=1)
    data = lstm.read(SAMPLE)
    assert sentiment.predict(data[5:]) == lstm.predict(data[5:])
    assert sums.predict([TREE]) == [{"y": 3}]
    lstm.load_weights(weights)  # Both then start from the first epoch's masks.
    got, want = (model.train(data, epochs=1, freeze="U")[0]["loss"] for model in (sentiment, lstm))
    assert got == pytest.approx(want, rel=1e-5)
    with pytest.raises(espalier.Error, match="no 'target'"):
        sums.eval([TREE])


def test_threads_share_a_model(lstm):
    lstm.train(data := lstm.read(SAMPLE), epochs=1)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda one: lstm.predict(one)[0], data)) == lstm.predict(data)


def test_ctrl_c_stops_training(lstm, tmp_path):
    """The watcher gets to run only because `train` releases the GIL."""
    log, ended = tmp_path / "log", threading.Event()

    def watch():
        while not ended.wait(0.01):
            if log.exists() and log.stat().st_size > 0:
                return os.kill(os.getpid(), signal.SIGINT)
        return None

    before = lstm.eval(SAMPLE)["loss"]
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=watch).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            lstm.train(SAMPLE, epochs=10**9, log=log)
    finally:
        ended.set()
    assert lstm.eval(SAMPLE)["loss"] < before


def test_a_keyword_that_a_method_does_not_use_is_an_error(lstm):
    data = lstm.read(SAMPLE)
    for key, call in [
        ("vectors", lambda: lstm.read(SAMPLE, vectors={"embedding": SAMPLE})),
        ("batch", lambda: lstm.read(SAMPLE, batch=2)),
        ("seed", lambda: lstm.read(data, seed=2)),
        ("format", lambda: lstm.read(data, format="ptb")),
        ("binarize", lambda: lstm.eval(data, binarize="left")),
        ("attach", lambda: lstm.grad([data[0]], attach=SAMPLE)),
        ("skip_invalid", lambda: lstm.train(data, dev=data, skip_invalid=True)),
        ("vocab", lambda: lstm.train(data, dev=SAMPLE, vocab={"Word": SAMPLE})),
        ("reduce", lambda: lstm.predict(data, reduce="sum")),
        ("freeze", lambda: lstm.eval(SAMPLE, freeze="U")),
        ("emit", lambda: espalier.compile(LSTM, emit="lib")),
        ("profile", lambda: espalier.compile(LSTM, profile=True)),
    ]:
        with pytest.raises(espalier.Error, match=f"'{key}'"):
            call()
    assert "dev" in lstm.train(data, dev=SAMPLE, format="ptb", epochs=1)[0]


def test_read_takes_every_flag_on_data():
    section = re.search(r"^Data:?\n(.*?)\n\n", run("espalier", "eval", "-h").stdout, re.S | re.M)
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +--([a-z-]+)", section[1], re.M)}
    assert "format" in flags and flags - espalier._options.READING == {"vectors"}


def test_a_mistyped_path_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trees").write_text("(f a b)\n")
    (tmp_path / "m.esp").write_text("""
        vocab W
        tree T { Atom(word: W), List(label: W, kids: [T]) }
        output n(t: T) { count(nodes(t)) }
    """)
    model = espalier.compile("m.esp", format="sexp")
    for paths in ["trees", "tres"], ["my trees (2).txt"], ["data/tres"], ["(f a)", "tres.txt"]:
        with pytest.raises(espalier.Error, match="No such file"):
            model.predict(paths)
    for items, sizes in [
        (["trees", tmp_path / "trees"], [3, 3]),
        (["x", "1.5", "y"], [1, 1, 1]),
        (["(f a)", "trees", "/"], [2, 1, 1]),
        (["a.b "], [1]),
    ]:
        assert [result["n"] for result in model.predict(items)] == sizes


def test_a_rebuilt_library_loads_as_new(tmp_path):
    source, library = tmp_path / "m.esp", tmp_path / "libm.so"

    def build(w, path):
        source.write_text(f"output y(x: real) {{ {w} * x }}")
        results("espalier", "build", "-q", source, "--emit", "lib", "-o", path)

    build(2, library)
    models = [espalier.load(library)]
    build(3, library)
    models.append(espalier.load(library))
    build(4, tmp_path / "libother.so")
    shutil.copyfile(tmp_path / "libother.so", library)  # In place, as cp does.
    models.append(espalier.load(library))
    assert [model.predict([{"x": 1}])[0]["y"] for model in models] == [2, 3, 4]


def test_further_runs_go_on_with_fresh_masks_and_order(lstm, tmp_path):
    whole, flags = espalier.compile(LSTM, defines=SMALL), {"optimizer": "sgd", "batch": 10}
    want = [record["loss"] for record in whole.train(SAMPLE, epochs=4, **flags)]
    got = lstm.train(SAMPLE, epochs=1, **flags) + lstm.train(SAMPLE, epochs=2, **flags)
    lstm.save(weights := tmp_path / "weights")
    got += lstm.train(SAMPLE, epochs=1, **flags)
    assert [record["loss"] for record in got] == want

    lstm.load_weights(weights)
    flags = "--weights", weights, "--epochs", 1
    assert untimed(lstm.train(SAMPLE, epochs=1)) == untimed(lstm_command("train", SAMPLE, *flags))
