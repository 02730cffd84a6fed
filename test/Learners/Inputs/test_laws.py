"""The functor's law, and those of composition, over seeded random models."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from common import ERRORS, assign, close, compile_text, parameters_of

from espalier.learn import Learner, activation, add, bias, copy, identity, scale, swap

STEP = 0.3
BODIES = [
    "{act}(W @ x + c)",
    "{act}(W @ x) * sigmoid(V @ x + c)",
    "W @ (x * {act}(transpose(W) @ (V @ x + c)))",
    "softmax(W @ x + c) * norm(x) - {act}(V @ x)",
]


def random_layer(random, name, inputs, outputs):
    """A helper with parameters of its own, whose values suit both errors."""
    body = random.choice(BODIES).format(act=random.choice(["tanh", "gelu", "sin", "softplus"]))
    text = f"param W: real[{outputs}, {inputs}] = zeros()\nparam c: real[{outputs}] = zeros()\n"
    if "V" in body:
        text += f"param V: real[{outputs}, {inputs}] = zeros()\n"
    text += f"fn {name}(x) {{ sigmoid({body}) }}\n"
    for old, new in ("W", f"W{name}"), ("V", f"V{name}"), (" c:", f" c{name}:"):
        text = text.replace(old, new)
    return text.replace("+ c)", f"+ c{name})")


def randomize(random, *models):
    values = {k: random.normal(0, 0.6, v.shape) for k, v in parameters_of(*models).items()}
    assign(values, *models)
    return values


def inside(random, *shape):
    return random.uniform(0.05, 0.95, shape)


def outcome(net, models, start, a, b, context=None):
    """All that a learner does from these parameters."""
    assign(start, *models)
    found = {"output": net.implement(a, context=context)}
    found["request"] = net.request(a, b, context=context)
    assert all(np.array_equal(v, start[k]) for k, v in parameters_of(*models).items())
    found["error"] = net.update(a, b, context=context)
    after = parameters_of(*models)
    assert not models or any(not np.array_equal(v, start[k]) for k, v in after.items())
    return found | after


def assert_same(random, left, left_models, right, right_models, a, b, context=None):
    start = randomize(random, *left_models, *right_models)
    got = outcome(left, left_models, start, a, b, context)
    want = outcome(right, right_models, start, a, b, context)
    assert got.keys() == want.keys()
    for key in want:
        close(got[key], want[key])


@pytest.fixture(scope="module", params=range(3))
def flat(request, tmp_path_factory):
    """f from k to m, g from m to n, and the models that are their composites."""
    random, folder = np.random.default_rng(request.param), tmp_path_factory.mktemp("flat")
    k, m, n = map(int, random.choice(range(1, 8), 3, replace=False))
    f, g = random_layer(random, "f", k, m), random_layer(random, "g", m, n)
    texts = {
        "f": f"{f}output b(a: real[{k}]) {{ f(a) }}\n"
        f"loss(a: real[{k}], y: real[{m}]) {{ squared_error(f(a), y) }}\n",
        "g": f"{g}output b(a: real[{m}]) {{ g(a) }}\n",
        "whole": f"{f}{g}output chain(a: real[{k}]) {{ g(f(a)) }}\n"
        f"output both(x: real[{k + m}]) {{ (f(x[:{k}]), g(x[{k}:])) }}\n",
    }
    models = {name: compile_text(folder, name, text) for name, text in texts.items()}
    return SimpleNamespace(k=k, m=m, n=n, random=random, **models)


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("average", [False, True])
def test_sequence_is_the_composed_model(flat, error, average):
    rule, random = (STEP, error, average), flat.random
    net = Learner(flat.f, "a", "b", *rule) >> Learner(flat.g, "a", "b", *rule)
    whole = Learner(flat.whole, "a", "chain", *rule)
    for rows in (), (1,), (5,), (), (70,):
        a, b = inside(random, *rows, flat.k), random.normal(size=(*rows, flat.n))
        assert_same(random, net, [flat.f, flat.g], whole, [flat.whole], a, b)


@pytest.mark.parametrize("error", ERRORS)
def test_parallel_is_the_composed_model(flat, error):
    random = flat.random
    net = Learner(flat.f, "a", "b", STEP, error) | Learner(flat.g, "a", "b", STEP, error)
    whole = Learner(flat.whole, "x", "both", STEP, error)
    for rows in (), (4,), ():
        a, b = inside(random, *rows, flat.k + flat.m), random.normal(size=(*rows, flat.m + flat.n))
        assert_same(random, net, [flat.f, flat.g], whole, [flat.whole], a, b)


@pytest.mark.parametrize("error", ERRORS)
def test_sequence_is_the_papers_formula(flat, error):
    """Each part is asked on its own, and recomputes."""
    f, g = Learner(flat.f, "a", "b", STEP, error), Learner(flat.g, "a", "b", 2 * STEP, error)
    start = randomize(flat.random, flat.f, flat.g)
    a, c = inside(flat.random, flat.k), inside(flat.random, flat.n)
    got = outcome(f >> g, [flat.f, flat.g], start, a, c)
    assign(start, flat.f, flat.g)
    b = f.implement(a)
    wish = g.request(b, c)
    close(got["request"], f.request(a, wish))
    f.update(a, wish)
    g.update(b, c)
    for name, values in parameters_of(flat.f, flat.g).items():
        close(got[name], values)


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("average", [False, True])
def test_associativity_and_units(flat, error, average):
    rule, random, models = (STEP, error, average), flat.random, [flat.f, flat.g]
    f, g = Learner(flat.f, "a", "b", *rule), Learner(flat.g, "a", "b", *rule)
    h = activation("sin", flat.n, error, average)
    a, b = inside(random, 3, flat.k), random.normal(size=(3, flat.n))
    assert_same(random, (f >> g) >> h, models, f >> (g >> h), models, a, b)
    before, between, after = (identity(n, error, average) for n in (flat.k, flat.m, flat.n))
    assert_same(random, before >> f >> between >> g >> after, models, f >> g, models, a, b)


@pytest.mark.parametrize("error", ERRORS)
def test_parallel_laws(flat, error):
    random, models, (k, m, n) = flat.random, [flat.f, flat.g], (flat.k, flat.m, flat.n)
    f, g = Learner(flat.f, "a", "b", STEP, error), Learner(flat.g, "a", "b", STEP, error)
    a, b = inside(random, 2 * k + m), random.normal(size=2 * m + n)
    assert_same(random, (f | g) | f, models, f | (g | f), models, a, b)
    a, b = a[: k + m], b[: m + n]
    assert_same(
        random, swap(k, m, error) >> (g | f) >> swap(n, m, error), models, f | g, models, a, b
    )
    staggered = (f | identity(m, error)) >> (identity(m, error) | g)
    assert_same(random, staggered, models, f | g, models, a, b)
    twice = swap(k, m, error) >> swap(m, k, error)
    assert_same(random, twice, [], identity(k + m, error), [], a, random.normal(size=k + m))


def test_quadratic_request_and_update_are_gradients(flat):
    start = randomize(flat.random, flat.f)
    a, b = flat.random.normal(size=(4, flat.k)), flat.random.normal(size=(4, flat.m))
    want = flat.f.grad([{"a": x, "y": y} for x, y in zip(a, b, strict=True)], wrt=["a"])
    got = outcome(Learner(flat.f, "a", "b", STEP), [flat.f], start, a, b)
    close(got["request"], a - len(a) * np.array(want["inputs"]["a"]))
    close(got["error"], want["loss"])
    for name, gradient in want["gradients"].items():
        close(got[name], start[name] - STEP * gradient)


def slopes(function, at):
    nudges = np.eye(at.size).reshape(-1, *at.shape) * 1e-6
    return np.reshape([function(at + d) - function(at - d) for d in nudges], at.shape) / 2e-6


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("average", [False, True])
def test_against_central_differences(flat, error, average):
    f = Learner(flat.f, "a", "b", STEP, error, average)
    start = randomize(flat.random, flat.f)
    a, b = inside(flat.random, flat.k), flat.random.normal(size=flat.m)
    got = outcome(f, [flat.f], start, a, b)

    def total(a, weights):
        assign(start | {"Wf": weights}, flat.f)
        x = f.implement(a)
        terms = (
            (x - b) ** 2 / 2 if error == "quadratic" else -b * np.log(x) - (1 - b) * np.log(1 - x)
        )
        return terms.mean() if average else terms.sum()

    g = slopes(lambda x: total(x, start["Wf"]), a) * (flat.k if average else 1)
    close(got["error"], total(a, start["Wf"]))
    close(got["request"], a - g * (1 if error == "quadratic" else a * (1 - a)), 1e-7)
    close(got["Wf"], start["Wf"] - STEP * slopes(lambda w: total(a, w), start["Wf"]), 1e-7)


def test_a_model_used_twice_gets_the_sum(tmp_path):
    random = np.random.default_rng(7)
    text = random_layer(random, "f", 3, 3) + "output once(a: real[3]) { f(a) }\n"
    model = compile_text(tmp_path, "f", text + "output twice(a: real[3]) { f(f(a) + a) }\n")
    f, whole = Learner(model, "a", "once", STEP), Learner(model, "a", "twice", STEP)
    a, b = random.normal(size=(2, 4, 3))
    for second in f, Learner(model, "a", "once", STEP):
        net = copy(3) >> (f | identity(3)) >> add(3) >> second
        assert_same(random, net, [model], whole, [model], a, b)


def test_requests_keep_a_small_gradient_in_f32(tmp_path):
    text = "param w: real = 0\noutput b(a: real) { w + a }\noutput faint(a: real) { 1e-9 * a }"
    model = compile_text(tmp_path, "f", text, "f32")
    (Learner(model, "a", "b", 1) >> Learner(model, "a", "faint", 0)).update([1], [1])
    assert model.parameters["w"] == pytest.approx(1e-9, rel=1e-5)


def test_only_the_step_decides_the_update(tmp_path):
    text = """
    param w: real = 2 with { optimizer = adam, lr = 5, decay = 1 }
    frozen c: real = 1
    output b(a: real, gain: real = 3, n: int = 2, shift: real?) {
      dropout(w * a * gain + c * n, 0.5) + if let s = shift { s } else { 0.0 }
    }"""
    model = compile_text(tmp_path, "f", text)
    f = Learner(model, "a", "b", 0.1)
    close(f.implement([1]), [8])
    close(f.implement([1], context=[{"gain": 1, "shift": 0.5}]), [4.5])
    f.update([1], [7])
    close([model.parameters["w"], model.parameters["c"]], [1.7, 1])


def random_tree(random, size):
    cuts = sorted({0, size - 1, *random.integers(0, size, 2).tolist()})
    kids = [random_tree(random, end - begin) for begin, end in itertools.pairwise(cuts)]
    return {"word": str(random.choice(list("abcdefg"))), "kids": kids}


@pytest.fixture(scope="module", params=range(2))
def trees(request, tmp_path_factory):
    """An encoder of nodes, a model that pools them, a head with a loss, and their composites."""
    random, folder = np.random.default_rng(10 + request.param), tmp_path_factory.mktemp("trees")
    k, m, n = map(int, random.choice(range(2, 7), 3, replace=False))
    words = f"vocab Word\ntree T {{ Node(word: Word, x: real[{k}], kids: [T]) }}\n"
    encoder = f"""{words}param table: real[Word, {m}] = zeros()
    {random_layer(random, "f", k + m, m)}
    fn up(n: T) -> real[{m}] {{ f(concat(n.x, table[n.word] + sum(up(c) for c in n.kids))) }}
    """
    pool = f"""{random_layer(random, "g", m + n, n)}
    fn pool(n: T) -> real[{n}] {{ g(concat(STATE, mean(pool(c) for c in n.kids))) }}
    output pooled(t: T) {{ pool(t) }}
    """
    head = f"""param Y: real[3, {n}] = zeros()
    loss(ARGUMENT, y: class[3]) {{ cross_entropy(Y @ VALUE, y) }}
    """
    texts = {
        "encoder": encoder + "output states(t: T) { up(n) for n in nodes(t) }",
        "pool": f"tree T {{ Node(h: real[{m}], kids: [T]) }}\n" + pool.replace("STATE", "n.h"),
        "head": head.replace("ARGUMENT", f"h: real[{n}]").replace("VALUE", "h"),
        "whole": encoder
        + pool.replace("STATE", "up(n)")
        + head.replace("ARGUMENT", "t: T").replace("VALUE", "pool(t)"),
    }
    models = {name: compile_text(folder, name, text) for name, text in texts.items()}
    sizes = random.integers(1, 12, 9)
    records = [{"t": random_tree(random, size), "y": int(size % 3)} for size in sizes]
    data = models["encoder"].read(records)
    models["whole"].read(records)
    return SimpleNamespace(
        k=k, m=m, n=n, random=random, records=records, data=data, sizes=sizes, **models
    )


@pytest.mark.parametrize("error", ERRORS)
@pytest.mark.parametrize("average", [False, True])
def test_trees_and_a_final_loss(trees, error, average):
    rule, random = (STEP, error, average), trees.random
    parts = [trees.encoder, trees.pool, trees.head]
    net = Learner(trees.encoder, "x", "states", *rule) >> Learner(trees.pool, "h", "pooled", *rule)
    ended = net >> Learner(trees.head, "h", None, *rule)
    for chosen, context in (slice(None), trees.records), ([7, 2, 2], trees.data[[7, 2, 2]]):
        a = inside(random, trees.sizes[chosen].sum(), trees.k)
        b = random.normal(size=(len(context), trees.n))
        for left, output, target in (net, "pooled", b), (ended, None, None):
            right = Learner(trees.whole, "x", output, *rule)
            assert_same(random, left, parts, right, [trees.whole], a, target, context)


def test_a_final_loss_is_a_step_of_sgd(trees):
    def fill(node):
        x = trees.random.normal(size=trees.k)
        return {"word": node["word"], "x": x, "kids": list(map(fill, node["kids"]))}

    records = [record | {"t": fill(record["t"])} for record in trees.records]
    parts = [trees.encoder, trees.pool, trees.head]
    randomize(trees.random, trees.whole, *parts)
    net = Learner(trees.encoder, None, "states", STEP) >> Learner(trees.pool, "h", "pooled", STEP)
    net >>= Learner(trees.head, "h", None, STEP)
    epoch = trees.whole.train(records, optimizer="sgd", lr=STEP, steps=1)[0]
    close(net.implement(context=records).mean(), epoch["loss"])
    close(net.update(context=records), epoch["loss"])
    for name, values in parameters_of(*parts).items():
        close(values, trees.whole.parameters[name])


def test_layers_over_nodes_take_the_mean_over_examples(trees, tmp_path):
    random, m, rows = trees.random, trees.m, trees.sizes.sum()
    text = f"param A: real[2, {m}] = normal(1)\noutput b(a: real[{m}]) {{ A @ a }}"
    layer = compile_text(tmp_path, "layer", text)
    w, c = layer.parameters["A"], random.normal(size=2)
    encode, offset = Learner(trees.encoder, "x", "states", 0), bias(c, STEP)
    a, b = random.normal(size=(rows, trees.k)), random.normal(size=(rows, 2))
    h = encode.implement(a, context=trees.data)
    miss = (h @ w.T + c - b) / len(trees.data)
    matrix = scale(w, STEP)
    for linear in Learner(layer, "a", "b", STEP), matrix:
        offset.weights = c
        ((offset | encode >> linear) >> add(2)).update(a, b, context=trees.data)
        close(offset.weights, c - STEP * miss.sum(axis=0))
    close(layer.parameters["A"], w - STEP * miss.T @ h)
    close(matrix.weights, w - STEP * miss.T @ h)


def test_two_losses_side_by_side_add_up(trees):
    head = Learner(trees.head, "h", None, STEP)
    randomize(trees.random, trees.head)
    a = trees.random.normal(size=(len(trees.data), trees.n))
    both = (copy(trees.n) >> (head | head)).request(a, context=trees.data)
    close(a - both, 2 * (a - head.request(a, context=trees.data)))
