"""Writes random expressions of a wanted shape from the tensor built-ins.

Values stay near 1 in size and away from poles, so that central differences can be trusted. Every
text that is returned can take a postfix operator, or stand beside any other, as it is.
"""

import math
from dataclasses import dataclass

from trees import CLASSES, OPS, TAGS, WORDS, real_type

SIZES = [1, 1, 2, 3, 3, 4, 5, 7, 8, 16, 17, 17, 33, 33, 83]
NAMED_SIZES = {"Op": len(OPS), "Tag": len(TAGS), "Word": len(WORDS)}
MOST_ELEMENTS = 150  # Of a value that is not a vector.
# Tensors that have a long axis, are not stored or cleared, or are worth deriving from the weights.
LARGE_SIZES, MOST_LARGE_ELEMENTS = [2, 3, 4, 4, 17, 20, 33, 70, 131, 261], 1100
DERIVATIONS = ["tanh({})", "(2 * softmax({}))", "(0.1 * exp({}))", "({} / (1 + norm({})))"]
# Matrices on both sides of the size from which a key's products are batched.
KEYED_SHAPES = [(15, 17), (16, 16), (17, 16), (9, 35), (21, 18), (3, 4)]
LAGS = [1, 2, 3, 4, 4, 8, 8, 16]
REDUCTIONS = ["sum", "sum", "mean", "prod", "max", "min", "logsumexp"]

UNARY = [
    *(f"{name}({{}})" for name in ["tanh", "tanh", "sigmoid", "relu", "softplus", "gelu", "abs"]),
    "sin({})",
    "cos(pi / 4 * {})",
    "exp(tanh({}))",
    "expm1(tanh({}))",
    "log(2 + sin({}))",
    "log1p(sigmoid({}))",
    "sqrt(1 + {} ** 2)",
    "(tanh({}) ** 3)",
    "((1 + sigmoid({})) ** -0.5)",
    "leaky_relu({}, 0.1)",
    "clamp({}, -0.43, 0.61)",
    "(-{})",
    "(SCALE * {})",
    "dropout({}, 0.25)",
    "dropout({}, 0.5)",
    "squash({})",
]
BINARY = [
    *["({} + {})", "({} * {})"] * 3,
    "({} - {})",
    "({} / (2 + sin({})))",
    "((1 + sigmoid({})) ** tanh({}))",
    "maximum({}, {})",
    "minimum({}, {})",
    "({} * stop_gradient({}))",
    "mix({}, {})",
]
HELPERS = {
    "squash": "fn squash(x) { x / sqrt(1 + x * x) }",
    "mix": "fn mix(a, b) {\n  let gate = sigmoid(a)\n  gate * b + (1 - gate) * a\n}",
    "dense": "fn dense(W, b, x) { tanh(W @ x + b) }",
}


@dataclass
class Parameter:
    name: str
    dimensions: tuple  # Sizes, or the names of vocabularies.
    frozen: bool

    def shape(self):
        return tuple(NAMED_SIZES.get(size, size) for size in self.dimensions)

    def declaration(self):
        keyword = "frozen" if self.frozen else "param"
        return f"{keyword} {self.name}: {real_type(self.dimensions)} = normal(0.5)"


def listed(items):
    return f"[{', '.join(map(str, items))}]"


def reduced(name, body, tail, count):
    """A reduction of about `count` terms, kept near 1 in size. `tail` follows the body."""
    if name == "prod":
        # The second form has factors that are exactly 0.
        near_one = f"1 + {min(0.2, 2 / count):.2g} * tanh({body})"
        factor = near_one if len(body) % 3 else f"relu(tanh({body}) + 0.3)"
        return f"prod({factor}{tail})"
    if name == "logsumexp":
        return f"tanh(0.3 * logsumexp({body}{tail}))"
    if name == "sum" and count > 2:
        return f"({1 / count:.2g} * sum({body}{tail}))"
    return f"{name}({body}{tail})"


class TensorWriter:
    """A subclass supplies `real`, and `selector` for the values that choose a weight."""

    def __init__(self, random, large):
        self.random, self.large = random, large
        self.sizes = random.sample(LARGE_SIZES if large else SIZES, random.choice([1, 2, 2, 3]))
        self.most_elements = MOST_LARGE_ELEMENTS if large else MOST_ELEMENTS
        self.parameters = []

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *choices):
        return self.random.choice(choices)

    def size(self):
        return self.random.choice(self.sizes)

    def shape(self, rank=None):
        rank = self.pick(0, 0, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3) if rank is None else rank
        shape = [self.size() for _ in range(rank)]
        while rank > 1 and math.prod(shape) > self.most_elements:
            shape[self.random.randrange(rank)] = self.pick(2, 3)
        return tuple(shape)

    def parameter(self, *dimensions):
        """Often one that is already in use elsewhere."""
        alike = [p for p in self.parameters if p.dimensions == dimensions]
        if alike and self.chance(0.5):
            return self.random.choice(alike).name
        frozen = bool(self.parameters) and self.chance(0.08)
        self.parameters.append(Parameter(f"p{len(self.parameters)}", dimensions, frozen))
        return self.parameters[-1].name

    def weight(self, scope, *shape):
        """A parameter, a part of one or a function of some, of this shape."""
        if self.large and shape and self.chance(0.4):
            return self.derived(scope, shape)
        roll = self.random.random()
        if roll < 0.25:
            index, dimension = self.selector(scope)
            return f"{self.parameter(dimension, *shape)}[{index}]"
        if roll < 0.3:
            return f"{self.parameter(2, *shape)}[{self.pick(0, 1, -1)}]"
        if len(shape) == 2 and roll < 0.35:
            return f"transpose({self.parameter(*shape[::-1])})"
        if len(shape) == 2 and roll < 0.4:
            rows, columns = shape[0] + self.pick(0, 3), shape[1] + 2
            return f"{self.parameter(rows, columns)}[{rows - shape[0]}:, 1:{columns - 1}]"
        if roll < 0.44:
            return f"({self.parameter(*shape)} * {self.parameter()})"
        return self.parameter(*shape)

    def derived(self, scope, shape):
        roll = self.random.random()
        if len(shape) == 2 and roll < 0.25:
            return f"({self.parameter(shape[0], 3)} @ {self.parameter(3, shape[1])})"
        if roll < 0.5:
            index, dimension = self.selector(scope)
            if dimension != "Word":  # A table is read a row at a time.
                return f"tanh({self.parameter(dimension, *shape)})[{index}]"
        return self.pick(*DERIVATIONS).replace("{}", self.parameter(*shape))

    def linear(self, scope, x, inputs, outputs):
        """A vector times a weight, in one of the ways to write that."""
        roll = self.random.random()
        if roll < 0.6:
            return f"({self.weight(scope, outputs, inputs)} @ {x})"
        if roll < 0.75:
            return f"({x} @ {self.weight(scope, inputs, outputs)})"
        if roll < 0.85:
            return f'einsum("j,ij->i", {x}, {self.weight(scope, outputs, inputs)})'
        return f"dense({self.weight(scope, outputs, inputs)}, {self.parameter(outputs)}, {x})"

    def convert(self, scope, x, have, want):
        """Makes a value of one shape from all of a value of another."""
        if have == want and (len(have) != 1 or self.chance(0.5)):
            return x
        if not have:
            return f"({x} * {self.weight(scope, *want)})"
        if not want:
            if len(have) == 1 and self.chance(0.5):
                return f"(0.5 * dot({x}, {self.parameter(1, *have)}[0]))"
            return reduced(self.pick(*REDUCTIONS), x, "", math.prod(have))
        if len(have) == len(want) == 1:
            return self.linear(scope, x, have[0], want[0])
        if len(have) == len(want) == 2:
            left, right = self.weight(scope, want[0], have[0]), self.weight(scope, want[1], have[1])
            return f"({left} @ {x} @ transpose({right}))"
        if len(have) > 1:
            if self.chance(0.3):
                count = math.prod(have)
                return self.convert(scope, f"reshape({x}, [{count}])", (count,), want)
            return self.convert(scope, f"({x} @ {self.weight(scope, have[-1])})", have[:-1], want)
        row = self.convert(scope, x, have, want[-1:])
        return f"({row} * {self.weight(scope, *want[:-1], self.pick(1, want[-1]))})"

    def constant(self, shape):
        sizes = ", ".join(map(str, shape))
        if not shape:
            return self.pick("0.0", "0.75", "(-1.25)", "SCALE")
        if len(shape) == 2 and shape[0] == shape[1]:
            return f"eye({shape[0]})"
        if len(shape) == 1 and shape[0] <= 5:
            return listed(round(self.random.uniform(-1, 1), 3) for _ in range(shape[0]))
        return self.pick(f"zeros({sizes})", f"ones({sizes})")

    # The productions. Each takes a scope, the shape to make, and the depth left for its operands.

    def unary(self, scope, shape, depth):
        return self.pick(*UNARY).format(self.real(scope, shape, depth))

    def binary(self, scope, shape, depth):
        other = shape
        if self.chance(0.35):
            kept = shape[self.random.randint(0, len(shape)) :]
            other = tuple(self.pick(size, size, 1) for size in kept)
        operands = [self.real(scope, shape, depth), self.real(scope, other, depth)]
        self.random.shuffle(operands)
        return self.pick(*BINARY).format(*operands)

    def stepped(self, scope, shape, depth):
        step = f"{self.pick('floor', 'round', 'sign')}({self.real(scope, shape, 0)} + 0.3713)"
        return f"({self.real(scope, shape, depth)} + 0.25 * stop_gradient({step}))"

    def converted(self, scope, shape, depth):
        have = self.shape()
        return self.convert(scope, self.real(scope, have, depth), have, shape)

    def joined(self, scope, shape, depth):
        """`concat`, or a stack."""
        if shape and shape[0] <= 3 and self.chance(0.5):
            return listed(self.real(scope, shape[1:], depth - 1) for _ in range(shape[0]))
        lead = shape[:-1]
        parts = [(*lead, self.size()) for _ in range(self.pick(2, 2, 3))]
        if not lead and self.chance(0.3):
            parts[self.random.randrange(len(parts))] = ()
        text = f"concat({', '.join(self.real(scope, part, depth - 1) for part in parts)})"
        width = sum(part[-1] if part else 1 for part in parts)
        if lead:
            return f"({text} @ {self.weight(scope, width, shape[-1])})"
        return self.convert(scope, text, (width,), shape)

    def indexed(self, scope, shape, depth):
        """A slice, a constant index or a computed one, on any axis."""
        axis = self.random.randint(0, len(shape))
        if axis < len(shape) and self.chance(0.6):
            before, after = self.pick(0, 1, 3), self.pick(0, 2)
            index = f"{before or ''}:{before + shape[axis] if after else ''}"
            whole = (*shape[:axis], before + shape[axis] + after, *shape[axis + 1 :])
        else:
            index = self.pick(0, 2, -1) if self.chance(0.4) else self.class_value(scope, depth - 1)
            whole = (*shape[:axis], CLASSES, *shape[axis:])
        return f"{self.real(scope, whole, depth)}[{':, ' * axis}{index}]"

    def along_axis(self, scope, shape, depth):
        name, count = self.pick(*REDUCTIONS), self.pick(1, 2, 3) if shape[1:] else self.size()
        if 1 in shape and self.chance(0.7):
            axis = shape.index(1)
            whole, keep = (*shape[:axis], count, *shape[axis + 1 :]), ", keepdims = true"
        else:
            axis = self.random.randint(0, len(shape))
            whole, keep = (*shape[:axis], count, *shape[axis:]), ""
        axis -= self.pick(0, len(whole))
        return reduced(name, self.real(scope, whole, depth), f", axis = {axis}{keep}", count)

    def accumulated(self, scope, shape, depth):
        x = self.real(scope, shape, depth)
        return f"(cumsum({x}) / {shape[-1]})" if shape else x

    def rearranged(self, scope, shape, depth):
        if len(shape) < 2:
            return self.converted(scope, shape, depth)
        if self.chance(0.5):
            return f"transpose({self.real(scope, (*shape[:-2], shape[-1], shape[-2]), depth)})"
        have = self.pick(shape[::-1], (math.prod(shape),))
        return f"reshape({self.real(scope, have, depth)}, {listed(shape)})"

    def product(self, scope, shape, depth):
        """A product in which neither side need be a weight."""
        k = self.size() if math.prod(shape) < 9 else self.pick(1, 2, 3)
        if not shape:
            forms = [("dot({}, {})", (k,), (k,)), ("({} @ {})", (k,), (k,))]
            forms.append(('einsum("ij,ji->", {}, {})', (k, 2), (2, k)))
        elif len(shape) == 1:
            forms = [("({} @ {})", (*shape, k), (k,)), ("({} @ {})", (k,), (k, *shape))]
            forms.append(('einsum("ij,ij->i", {}, {})', (*shape, k), (*shape, k)))
        else:
            *lead, m, n = shape
            forms = [("({} @ {})", (*lead, m, k), self.pick((k, n), (*lead, k, n)))]
            if not lead:
                forms.append(("outer({}, {})", (m,), (n,)))
                forms.append(('einsum("kj,ik->ij", {}, {})', (k, n), (m, k)))
        form, a, b = self.pick(*forms)
        text = form.format(self.real(scope, a, depth), self.real(scope, b, depth - 1))
        return f"({text} / {k})"

    def bilinear(self, scope, shape, depth):
        k, i, j = self.shape(3)
        x, y = self.real(scope, (i,), depth), self.real(scope, (j,), depth - 1)
        text = f'tanh(einsum("kij,i,j->k", {self.weight(scope, k, i, j)}, {x}, {y}) / 2)'
        return self.convert(scope, text, (k,), shape)

    def keyed_matrix(self, scope, shape):
        """A matrix that a key chooses, or a function of one."""
        index, dimension = self.selector(scope)
        form = self.pick("{}", "{}", *DERIVATIONS)
        return form.replace("{}", f"{self.parameter(dimension, *shape)}[{index}]")

    def keyed(self, scope, shape, depth):
        m, k = self.pick(*KEYED_SHAPES)
        x = self.real(scope, (k,), depth)
        if self.chance(0.5):
            text = f"({self.keyed_matrix(scope, (m, k))} @ {x})"
        else:
            text = f"({x} @ {self.keyed_matrix(scope, (k, m))})"
        return self.convert(scope, f"tanh({text})", (m,), shape)

    def log_product(self, scope, shape, depth):
        """A product in log space, at times with a mask, or with a sum that underflows."""
        m, k = self.pick(*KEYED_SHAPES)
        x = self.real(scope, (k,), depth)
        if self.chance(0.3):
            x = f"({x} + concat(-inf, zeros({k - 1})))"
        axis, lift = self.pick(0, 1), f"concat({self.pick(0, 0, 400)}, zeros({m - 1}))"
        size = (m, k) if axis else (k, m)
        matrix = self.keyed_matrix(scope, size) if self.chance(0.6) else self.weight(scope, *size)
        if self.chance(0.3):
            matrix = f"log_softmax({matrix})"
            terms = f"{matrix} + {x}" if axis else f"reshape({x}, [{k}, 1]) + {matrix}"
            lift = "0.0"
        elif axis:
            terms = f"{matrix} - reshape({lift}, [{m}, 1]) + {x}"
        else:
            terms = f"reshape({x}, [{k}, 1]) + ({matrix} - {lift})"
        text = f"tanh(0.3 * (logsumexp({terms}, axis = {axis}) + {lift}))"
        return self.convert(scope, text, (m,), shape)

    def normalised(self, scope, shape, depth):
        """The softmax family, `norm` and the losses."""
        if shape:
            form = self.pick("softmax({})", "(0.3 * log_softmax({}))")
            if len(shape) == 1 and self.chance(0.3):
                form = "softmax(concat(-inf, {}))[1:]"
            return form.format(self.real(scope, shape, depth))
        roll, some = self.random.random(), self.shape(1)
        if roll < 0.3:
            logits = self.real(scope, (CLASSES,), depth)
            return f"cross_entropy({logits}, {self.class_value(scope, 0)})"
        x = self.real(scope, some, depth)
        if roll < 0.5:
            return f"(norm({x}) / {math.isqrt(some[0])})"
        form = self.pick(
            "squared_error({}, {})",
            "cross_entropy({}, softmax({}))",
            "binary_cross_entropy({}, sigmoid({}))",
        )
        return f"({form.format(x, self.real(scope, some, depth - 1))} / {some[0]})"
