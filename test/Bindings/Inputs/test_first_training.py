"""Whatever a program does before its first `train`, that run is the command line's."""

import contextlib
import os

import numpy as np
import pytest
from common import LSTM, SAMPLE, SMALL, lstm_command

import espalier
from espalier.learn import Learner

DEV = ["(1 (1 Unheard) (0 film))", "(1 (1 Unheard) (0 film))"]


def fresh(source=LSTM, **flags):
    return espalier.compile(source, defines=SMALL, **flags)


def failing(call):
    with pytest.raises(espalier.Error):
        call()


BEFORE = {
    "eval": lambda model: model.eval(DEV),
    "eval of more": lambda model: model.eval([*DEV, *SAMPLE.read_text().splitlines()]),
    "predict": lambda model: model.predict(DEV, seed=9),
    "check": lambda model: model.grad(DEV, check=True),
    "read": lambda model: model.read(DEV),
    "read and eval": lambda model: model.eval(model.read(DEV)),
    "a look": lambda model: (model.eval(SAMPLE), dict(model.parameters)),
    "a failed read": lambda model: failing(lambda: model.read(["(2 a) (2 b)"])),
    "a failed train": lambda model: failing(lambda: model.train(DEV, keep_best="nothing")),
}


@pytest.fixture(scope="module")
def command_line():
    flags = "--epochs", 2, "--seed", 5, "--precision", "f64"
    return [record["loss"] for record in lstm_command("train", SAMPLE, *flags)]


@pytest.mark.parametrize("reads", [False, True])
@pytest.mark.parametrize("before", BEFORE)
def test_the_first_run(before, reads, command_line):
    model = fresh(precision="f64")
    BEFORE[before](model)
    records = model.train(model.read(SAMPLE) if reads else SAMPLE, epochs=2, seed=5)
    assert [record["loss"] for record in records] == command_line


@pytest.mark.parametrize("declaration", ["Word", "Word(min_count = 2)", "Word(size = 20)"])
@pytest.mark.parametrize("reads", [False, True])
def test_data_that_was_read_earlier_follows(declaration, reads, tmp_path):
    source = tmp_path / "model.esp"
    source.write_text(LSTM.read_text().replace("vocab Word", f"vocab {declaration}"))
    model, plain = fresh(source), fresh(source)
    dev = model.read(DEV)[1:]
    got = model.train(model.read(SAMPLE) if reads else SAMPLE, dev=dev)
    assert got[-1]["dev"] == plain.train(SAMPLE, dev=DEV[1:])[-1]["dev"] == model.eval(dev)
    assert model.vocabulary("Word") == plain.vocabulary("Word")


def test_a_failed_read_or_an_evaluation_gives_way_to_a_read():
    for before in "a failed read", "eval", "a failed train":
        model = fresh()
        BEFORE[before](model)
        model.read(["(2 (2 c) (2 d))"])
        assert model.vocabulary("Word") == ["<unk>", "c", "d"]


def test_a_read_that_has_all_the_training_texts_stands():
    model = fresh()
    data = model.read([*DEV, *SAMPLE.read_text().splitlines()])
    words = model.vocabulary("Word")
    with contextlib.suppress(espalier.Error):
        model.train(SAMPLE, lr="fast")
    model.train(SAMPLE, epochs=1)
    assert model.vocabulary("Word") == words and "Unheard" in words
    assert len(model.predict(data)) == 52


def test_what_was_set_or_trained_stays():
    model, seeded = fresh(), fresh(seed=5)
    model.eval(DEV)
    model.parameters["Y"] = np.ones((5, 4))
    model.train(SAMPLE, epochs=1, seed=5, freeze=["Y", "U"])
    seeded.read(SAMPLE)
    assert (model.parameters["Y"] == 1).all()
    assert np.array_equal(model.parameters["U"], seeded.parameters["U"])
    words, table = model.vocabulary("Word"), model.parameters["embedding"]
    model.train(DEV, epochs=1, seed=6, freeze="embedding")
    assert model.vocabulary("Word") == words
    assert np.array_equal(model.parameters["embedding"], table)

    for change in [
        lambda model: model.parameters.update({"embedding": np.ones((3, 6))}),
        lambda model: Learner(model).update(context=DEV),
    ]:
        model = fresh()
        model.eval(DEV)
        change(model)
        table = model.parameters["embedding"]
        model.train(SAMPLE, epochs=1, seed=5, freeze="embedding")
        assert np.array_equal(model.parameters["embedding"], table)


def test_vectors_follow_the_vocabulary(tmp_path):
    (vectors := tmp_path / "vectors").write_text("score 1 2 3 4 5 6\nfilm 1 1 1 1 1 1\n")
    given = {"vectors": {"embedding": vectors}, "quiet": True}
    for at_compile, at_train in (given, {}), ({}, given):
        model = fresh(**at_compile)
        model.eval(DEV)
        model.train(SAMPLE, epochs=1, freeze="embedding", **at_train)
        row = model.vocabulary("Word").index("score")
        assert model.parameters["embedding"][row].tolist() == [1, 2, 3, 4, 5, 6]
    with pytest.raises(espalier.Error, match="'embedding' has its values already"):
        model.train(SAMPLE, **given)


def test_data_is_never_read_again_from_a_file_that_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    for name in "kept.txt", "changed.txt", "folder/trees.txt":
        (tmp_path / name).write_text(DEV[0])
    model = fresh()
    kept, changed = model.read("kept.txt"), model.read("changed.txt")
    folder = model.read("folder")
    for name in "changed.txt", "folder/trees.txt":
        (tmp_path / name).write_text("(4 (4 fine) (2 film))")
    os.chdir("/")
    model.train(SAMPLE, epochs=1)
    assert model.eval(kept) == model.eval(DEV[:1])
    for data in changed, folder:
        with pytest.raises(espalier.Error, match=r"\.txt: error: .* no longer holds"):
            model.eval(data)
