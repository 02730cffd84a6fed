"""Calls that would lose a file, leak data or give a doubtful result are refused, or warn."""

import warnings

import numpy as np
import pytest
import torch
from common import LSTM, SAMPLE, SMALL, results

import espalier
from espalier.learn import identity
from espalier.torch import Module

LINES = SAMPLE.read_text().splitlines()


def lstm(source=LSTM, **flags):
    return espalier.compile(source, SMALL, **flags)


def write(path, lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines) + "\n")
    return path


def warnings_of(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        call()
    return " ".join(str(warning.message) for warning in caught)


@pytest.mark.parametrize("reads_dev", [False, True])
def test_a_training_folder_leaves_out_its_companions(reads_dev, tmp_path):
    folder, log = tmp_path / "data", tmp_path / "data" / "log.jsonl"
    train, dev = write(folder / "a.txt", LINES[:40]), write(folder / "b.txt", LINES[40:])
    vectors = {"embedding": write(folder / "c.txt", ["film 1 2 3 4 5 6"])}
    want = lstm().train(train, dev=dev, vectors=vectors, quiet=True)[-1]
    for _ in range(2):  # The second run finds the first one's log there.
        model = lstm(quiet=True)
        got = model.train(
            folder, dev=model.read(dev) if reads_dev else dev, vectors=vectors, log=log
        )
        assert (got[-1]["loss"], got[-1]["dev"]) == (want["loss"], want["dev"])


def test_data_from_a_folder_that_includes_the_development_data(tmp_path):
    write(tmp_path / "a.txt", LINES[:40])
    dev, hidden = write(tmp_path / "b.txt", LINES[40:]), write(tmp_path / ".c.txt", LINES[40:])
    model = lstm()
    data = model.read(tmp_path)
    with pytest.raises(espalier.Error, match=r"b\.txt: error: .* includes this development data"):
        model.train(data, dev=dev)
    assert model.train(data, dev=hidden, epochs=1)[0]["dev"]["examples"] == 10
    assert model.train(data[:45], dev=data[45:], epochs=1)[0]["dev"]["examples"] == 5


def test_no_output_replaces_an_input(tmp_path):
    source = write(tmp_path / "model.esp", [LSTM.read_text()])
    data, other = write(tmp_path / "data" / "a.txt", LINES), write(tmp_path / "b.txt", LINES)
    library, link = tmp_path / "liblstm.so", tmp_path / "link"
    results("espalier", "build", "-q", source, "-DE=6", "-DH=4", "--emit", "lib", "-o", library)
    link.symlink_to(other)
    for model, own in (lstm(source), source), (espalier.load(library), library):
        model.read(data.parent)
        model.eval(other)
        for path in own, data, link:
            before = path.read_bytes()
            with pytest.raises(espalier.Error, match="also an input"):
                model.save(path)
            for key in "output", "log", "plot":
                with pytest.raises(espalier.Error, match="also an input"):
                    model.train(LINES, **{key: path})
            assert path.read_bytes() == before
    model.train(LINES, epochs=1, output=(weights := tmp_path / "weights"))
    model.load_weights(weights)
    model.save(weights)


def test_untrained_parameters_say_so():
    model = lstm()
    data = model.read(SAMPLE)
    module = Module(model).eval()
    for call in model.eval, model.predict, model.grad, torch.no_grad()(module):
        assert "never trained" in warnings_of(lambda call=call: call(data))
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    assert not warnings_of(lambda: Module(model)(data).sum().backward())
    optimizer.step()
    assert not warnings_of(lambda: model.eval(data))


def test_unknown_words_say_so():
    model = lstm()
    model.train(SAMPLE, epochs=1)
    assert "Word lacks 2 of the 2" in warnings_of(lambda: model.read(["(2 (2 Xx) (2 Yy))"]))


def test_a_nan_decides_nothing():
    model = lstm()
    model.train(SAMPLE, epochs=1)
    model.parameters["by"] = np.full(5, np.nan)
    with pytest.warns(UserWarning, match="<text>:1"):
        assert model.predict(LINES[:1]) == [{"sentiment": None}]
    with pytest.warns(UserWarning, match="<text>:1"):
        assert model.eval(LINES[:1])["metrics"]["root_accuracy"] is None
    with pytest.raises(espalier.Error, match="NaN"):
        Module(model, "sentiment")(LINES[:1])


def test_weights_for_another_model_are_refused(tmp_path):
    lstm().train(SAMPLE, epochs=1, output=(weights := tmp_path / "weights"))
    espalier.compile(LSTM, {**SMALL, "DROPOUT": 0.1}).train(SAMPLE, output=tmp_path / "other")
    with pytest.raises(espalier.Error, match="DROPOUT"):
        lstm().load_weights(tmp_path / "other")

    model = lstm()
    model.train(SAMPLE, epochs=1, seed=1)
    before = model.eval(SAMPLE)
    for data, flags, cause in (SAMPLE, {"lr": 0.5}, "lr"), (LINES[:30], {}, "data"):
        with pytest.raises(espalier.Error, match=cause):
            model.train(data, epochs=2, output=weights, resume=True, **flags)
    assert model.eval(SAMPLE) == before


def test_a_further_run_resumes_as_if_unbroken(tmp_path):
    whole, broken, resumed = lstm(), lstm(), lstm()
    for model in whole, broken:
        model.train(SAMPLE, epochs=2)
    whole.train(SAMPLE, epochs=2)
    broken.train(SAMPLE, epochs=1, output=tmp_path / "run")
    resumed.train(SAMPLE, epochs=2, output=tmp_path / "run", resume=True)
    assert resumed.eval(SAMPLE) == whole.eval(SAMPLE)
    assert resumed.train(SAMPLE, epochs=1)[0]["loss"] == whole.train(SAMPLE, epochs=1)[0]["loss"]


@pytest.mark.parametrize(
    ("saved", "loading", "cause"),
    [
        ('["a", "b"]', '["b", "a"]', "'a' as text 0"),
        ("(lowercase = true)", "(lowercase = false)", "lowercase"),
    ],
)
def test_a_state_dict_for_other_rows_is_refused(saved, loading, cause, tmp_path):
    def module(vocabulary):
        declaration = f"vocab V = {vocabulary}" if "[" in vocabulary else f"vocab V{vocabulary}"
        rest = "param w: real[V] = normal(1)", "output y(v: V) { w[v] }"
        model = espalier.compile(write(tmp_path / "model.esp", [declaration, *rest]))
        model.read([{"v": "a"}])
        return Module(model, "y")

    state = module(saved).state_dict()
    with pytest.raises(espalier.Error, match=cause):
        module(loading).load_state_dict(state)


def test_a_mistyped_context_is_an_error_even_if_no_part_reads_it():
    with pytest.raises(espalier.Error, match=r"'tres\.txt', which does not exist"):
        identity(1).implement([1], context="tres.txt")
