"""What learners refuse, what they say, and that they lose nothing by it."""

import re

import numpy as np
import pytest
from common import close, compile_text

from espalier import Error
from espalier.learn import Learner, activation, add, bias, copy, identity, scale, zero

MODEL = """
tree T { Node(x: real, kids: [T]) }
param w: real = 2
output line(a: real[2]) { w * a }
output steep(a: real[2]) { w * sqrt(a) }
output kinked(a: real[2]) { a + sqrt(w - 2) }
output best(a: real[2]) { argmax(a) }
output each(t: T) { w * n.x for n in nodes(t) }
output none(t: T) { [n.x, w] for n in nodes(t) if n.x > 9 }
loss(a: real[2], y: class[2]) { cross_entropy(w * a, y) }
"""
PAIR = [{"t": {"x": 1, "kids": [{"x": 2, "kids": []}]}}]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("faults"), "m", MODEL)


def refusal(*parts):
    return pytest.raises(Error, match="(?s)" + ".*".join(map(re.escape, parts)))


def test_parts_that_do_not_compose(model):
    f = Learner(model, "a", "line")
    with refusal("m.esp(a -> line) >> add(2)", "width 2", "width 4"):
        f >> add(2)
    with refusal("m.esp(a -> line) >> identity(2)", "quadratic", "cross_entropy"):
        f >> identity(2, "cross_entropy")
    with refusal("| wire", "quadratic", "cross_entropy"):
        f | identity(2, "cross_entropy", name="wire")
    with refusal("only one of them averages"):
        f >> identity(2, average=True)
    with refusal("composes with >> only"):
        identity(1, average=True) | identity(1, average=True)
    with refusal("m.esp(a -> loss)", "nothing can follow"):
        Learner(model, "a", None) >> identity(1)
    with pytest.raises(TypeError):
        f >> 3


def test_learners_that_cannot_be_made(model):
    for make, words in [
        (lambda: Learner(model, "z", "line"), "no real field 'z'"),
        (lambda: Learner(model, "a", "lime"), "no entry point 'lime'"),
        (lambda: Learner(model, "a", "best"), "not real"),
        (lambda: Learner(model, "a", "line", step=np.nan), "the step is nan"),
        (lambda: Learner(model, "a", "line", error="hinge"), "expected quadratic or cross_entropy"),
        (lambda: Learner("m.esp"), "expected a model"),
        (lambda: copy(-1), "width -1"),
        (lambda: copy(2**64 + 1), "cannot have width"),
        (lambda: activation("swish"), "expected one of sigmoid"),
        (lambda: scale(np.ones((2, 2, 2))), "a scalar, a vector or a matrix"),
        (lambda: bias([np.inf]), "must be finite"),
        (lambda: copy(1).weights, "only a scale or a bias"),
    ]:
        with refusal(words):
            make()


def test_values_that_do_not_fit(model):
    f, each = Learner(model, "a", "line"), Learner(model, "x", "each")
    for call, words in [
        (lambda: f.implement([1, 2, 3]), "input has width 3, but must have 2"),
        (lambda: f.implement(None), "there is no input"),
        (lambda: f.implement(["1", "2"]), "must hold real numbers"),
        (lambda: f.implement(np.ones((0, 2))), "no examples"),
        (lambda: f.update([1, 2]), "there is no target"),
        (lambda: f.update(np.ones((3, 2)), [1, 2]), "target has 1 rows, but the output has 3"),
        (lambda: Learner(model, "a", None).update([1, 2]), "'y', but there is no context"),
        (lambda: each.implement([1]), "there is no context"),
        (lambda: each.implement([1, 2, 3], context=PAIR), "a row for each node"),
        (
            lambda: (Learner(model, None, "each") | f).implement([1, 2], context=PAIR),
            "as many rows",
        ),
    ]:
        with refusal(words) as caught:
            call()
        assert "learner" in str(caught.value) and "m.esp(" in str(caught.value)
    close(each.request([1, 2], [2, 5], context=PAIR), [1, 4])
    assert model.parameters["w"] == 2


def test_a_failed_step_updates_nothing(model):
    first, last = scale([1, 1], 0.5), scale([1, 1], 0.5)
    line = Learner(model, "a", "line")
    for middle, a, b, words in [
        (Learner(model, "a", "steep"), [1, 0], [5, 5], ["(a -> steep)", "element 1", "request"]),
        (Learner(model, "a", "kinked"), [1, 1], [5, 5], ["(a -> kinked)", "parameter 'w'"]),
        (Learner(model, "a", "line", 1e308), [1, 1], [50, 50], ["(a -> line)", "parameter 'w'"]),
        (scale([1, 1], 1e308, name="wild"), [1, 1], [50, 50], ["wild", "its weights"]),
        (line, [1, 1], [5, np.nan], ["scale(real[2])", "target is nan", "part 4"]),
        (line, [np.inf, 1], [5, 5], ["is inf"]),
    ]:
        with refusal(*words):
            (first >> middle >> line >> last).update(a, b)
        assert first.weights.tolist() == last.weights.tolist() == [1, 1]
        assert model.parameters["w"] == 2


def test_a_failed_step_leaves_nothing_pending(model):
    net = Learner(model, "a", "steep", 0) >> Learner(model, "a", "line", 0.1)
    with refusal("not finite"):
        net.update([1, 0], [5, 5])
    net.update([1, 1], [5, 5])
    close(model.parameters["w"], 2 + 0.1 * 2 * 2)
    model.parameters["w"] = 2


def test_cross_entropy_needs_the_open_interval(model):
    first, f = (
        scale([0.9, 0.9], 0.5, "cross_entropy"),
        Learner(model, "a", "line", 1, "cross_entropy"),
    )
    with refusal("m.esp(a -> line)", "element 1 of row 0 of the output is 1.08", "part 2"):
        (first >> f).update([0.1, 0.6], [0.5, 0.5])
    for edge in 0, 1, np.nan:
        with refusal("scale(real[2])", "input", "(0, 1)"):
            (first >> f).implement([0.1, edge])
    with refusal("zero(1)", "output is 0"):
        zero(1, "cross_entropy").implement()
    assert first.weights.tolist() == [0.9, 0.9] and model.parameters["w"] == 2
    assert np.isfinite((first >> f).request([0.1, 0.2], [-30, 30])).all()


def test_no_selected_node_is_no_fault(model):
    net = Learner(model, "x", "none") >> Learner(model, "a", "line") >> scale([1, 1])
    close(net.implement([1, 2], context=PAIR), np.empty((0, 2)))
    close(net.request([1, 2], np.empty((0, 2)), context=PAIR), [1, 2])
    assert net.update([1, 2], np.empty((0, 2)), context=PAIR) == 0
    assert model.parameters["w"] == 2
