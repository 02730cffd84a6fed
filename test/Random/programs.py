"""Makes a whole random case from a seed: a well-typed program, its weights and its data."""

import json
import math
import re
import struct
from dataclasses import dataclass, replace
from random import Random

from attention import ATTENTION_SEEDS, AttentionWriter
from interpreter import Interpreter
from mathematics import MATHEMATICS_SEEDS, add_mathematics
from narrow import NARROW_SEEDS, NarrowWriter
from orders import OrderWriter
from repeats import REPEAT_SEEDS, RepeatWriter
from reuse import REUSE_SEEDS, ReuseWriter
from scopes import ABOVE, BELOW, SAME, Function, NodeName, Scope
from sites import SiteWriter
from tensor_expressions import HELPERS
from tensors import Tensor, make
from tree_expressions import ExpressionWriter
from trees import (
    CLASSES,
    OPS,
    TAGS,
    WORDS,
    Field,
    Grower,
    random_tree_type,
    real_field,
    real_type,
    to_record,
    twin_of,
)

SCALE = 0.625
FIRST_LARGE_SEED = 1_000_000
ORDER_SEEDS = range(500_000, 600_000)
FIRST_SITE_SEED = 9_000_000
# Residual blocks. The product's input is the block's own in some, and so in a buffer anyway.
BLOCKS = [
    "{x} + 0.3 * tanh({W} @ {x})",
    "{x} + {scale} * ({W} @ tanh({x}))",
    "0.8 * {x} + 0.3 * ({W} @ dropout(squash({x}), 0.25))",
    "squash({x} - 0.5 * mean({x}) + {W} @ sin({x}))",
    "if {test} {{ {x} + 0.3 * ({W} @ tanh({x})) }} else {{ 0.9 * {x} }}",
]


class ProgramWriter(ExpressionWriter):
    def __init__(self, random, large):
        super().__init__(random, large)
        first = random_tree_type(random, "T", self.shape)
        self.roots = [NodeName("t", first)]
        if self.chance(0.25):
            second = random_tree_type(random, "U", self.shape) if self.chance(0.3) else first
            self.roots.append(NodeName("u", second))
        self.trees = list({root.tree.name: root.tree for root in self.roots}.values())
        self.fields = [real_field("y", self.shape()), Field("label", f"class[{CLASSES}]")]

    def program(self):
        code = [text for _ in range(self.pick(1, 1, 2, 2, 3)) for text in self.function_group()]
        code += self.entry_points()
        code += [text for name, text in HELPERS.items() if any(f"{name}(" in c for c in code)]
        head = [
            f"const SCALE = {SCALE}",
            f"vocab Op = {json.dumps(OPS)}\nvocab Tag(size = {len(TAGS)})\nvocab Word",
            *(tree.declaration() for tree in self.trees),
            "\n".join(parameter.declaration() for parameter in self.parameters),
        ]
        return "\n\n".join(head + code) + "\n"

    def function_group(self):
        """One function that does not recurse, or a cycle of one or two that do."""
        direction = self.pick(BELOW, BELOW, BELOW, None, *[ABOVE, ABOVE] * (not self.sharing))
        tree = self.pick(*self.trees)
        argument = self.shape() if self.chance(0.25) else None
        group = [
            Function(
                self.fresh("f"),
                tree,
                [self.shape() for _ in range(self.pick(1, 1, 1, 2))],
                argument,
                takes_node=not direction and self.chance(0.3),
                recursive=bool(direction),
                partial=self.chance(0.12),
            )
            for _ in range(self.pick(1, 1, 1, 2) if direction else 1)
        ]
        texts = [self.definition(group, i, direction) for i in range(len(group))]
        self.functions += group
        return texts

    def definition(self, group, position, direction):
        function = group[position]
        node = NodeName("n", function.tree, SAME)
        scope = Scope(nodes=(node,), roots=(NodeName("root(n)", function.tree),))
        arguments = f"n: {function.tree.name}"
        if function.argument is not None:
            arguments += f", q: {real_type(function.argument)}"
            scope = scope.with_value("q", function.argument)
        if function.takes_node:
            arguments += f", other: {function.tree.name}"
            scope = scope.with_node(NodeName("other", function.tree)).with_node(node)
        if direction:
            cycle = {"cycle": tuple(group), "earlier": tuple(group[:position])}
            scope = replace(scope, example_values=scope.values, direction=direction, **cycle)

        def body(inside, indent="      "):
            lines = self.body(inside, function, group[position - 1])
            return "{" + "".join(f"\n{indent}{line}" for line in lines) + f"\n{indent[2:]}}}"

        if not node.kind() and self.chance(0.7 if direction == BELOW else 0.2):
            common = body(scope) if self.chance(0.3) else None

            def arm(inside):
                return self.with_other_weights(common) if common else body(inside)

            arms = self.match_on_node(scope, node, arm, separator="\n    ")
            block = f"{{\n  match n {{\n    {arms}\n  }}\n}}"
        else:
            block = body(scope, "  ")
        types = ", ".join(map(real_type, function.results))
        result = f"({types})" if function.results[1:] else types
        return f"fn {function.name}({arguments}) -> {result} {block}"

    def with_other_weights(self, text):
        """The same code, with new parameters for most of those that are not tables."""
        twins = {}
        for old in list(self.parameters):
            used = re.search(rf"\b{old.name}\b", text)
            if used and "Word" not in old.dimensions and self.chance(0.7):
                twins[old.name] = f"p{len(self.parameters)}"
                self.parameters.append(replace(old, name=twins[old.name]))
        return re.sub(r"\bp\d+\b", lambda name: twins.get(name[0], name[0]), text)

    def body(self, scope, function, callee):
        """The lines of a function, or of one arm. Each result depends on the recursive call."""
        lines, carried = [], None
        node = next(node for node in scope.nodes if node.text == "n")
        if scope.direction and (carried := self.recursion(scope, node, callee)):
            lines.append(f"let carried = {carried[0]}")
            scope = scope.with_value("carried", carried[1])
            if len(carried[1]) == 1 and carried[1][0] <= 33 and self.chance(0.15):
                lines += self.residual_blocks(scope, *carried[1])
        if self.chance(0.4):
            line, scope = self.binding(scope, 1)
            lines.append(line)
        results = []
        for shape in function.results:
            terms = [self.real(scope, shape, self.pick(1, 2, 2) if carried or not lines else 1)]
            if carried:
                terms.append(self.convert(scope, "carried", carried[1], shape))
            if function.partial:
                terms.append(self.poisoned(scope, shape, 0, "n.s"))
            results.append(f"{self.pick('tanh', 'tanh', 'squash')}({' + '.join(terms)})")
        return [*lines, f"({', '.join(results)})" if results[1:] else results[0]]

    def residual_blocks(self, scope, size):
        """Lines that take `carried` through equal blocks, which mostly have their own weights."""
        block, test = self.pick(*BLOCKS), self.boolean(scope, 0)
        weights = [self.parameter(size, size) for _ in range(self.pick(2, 3, 5, 9))]
        return [
            "let carried = " + block.format(x="carried", W=W, test=test, scale=0.5 - i / 32)
            for i, W in enumerate(weights)
        ]

    def recursion(self, scope, node, callee):
        """A value from the next nodes along, and its shape; None where there can be none."""
        shape = self.pick(callee.results[0], self.shape(1))

        def from_innermost(inside):
            onward = [n for n in inside.nodes if n.place == scope.direction]
            text = self.call(inside, callee, onward[-1], shape)
            if self.chance(0.35):
                return f"({text} * sigmoid({self.real(inside, self.pick((), shape), 1)}))"
            return text

        def if_present(way, direction):
            bound = node.step(self.fresh("k"), direction)
            taken = from_innermost(scope.with_node(bound))
            return f"if let {bound.text} = {way} {{ {taken} }} else {{ {self.leaf(scope, shape)} }}"

        if scope.direction == ABOVE:
            return if_present("parent(n)", ABOVE), shape
        if node.kind() and not node.kind().children:
            return None
        if (fixed := node.fixed_children()) and self.chance(0.8):
            parts = [self.call(scope, callee, child, shape) for child in fixed]
            if len(shape) == 1:
                return f"concat({', '.join(parts)})", (len(parts) * shape[0],)
            return " - ".join(parts), shape
        if (optional := node.child_fields("{}?")) and self.chance(0.6):
            return if_present(optional[0], BELOW), shape
        member = node.step(self.fresh("k"), BELOW)
        return self.reduction(scope, member, self.child_set(node), shape, from_innermost), shape

    def loss_term(self, scope, function):
        root = self.pick(*(root for root in self.roots if root.tree is function.tree))

        def at_innermost(inside):
            shape = self.pick(*function.results)
            node = [n for n in inside.nodes if n.tree is function.tree][-1]
            value = self.call(inside, function, node, shape)
            return self.convert(inside, value, shape, ())

        if self.chance(0.3):
            return at_innermost(scope.with_node(root))
        return self.over_tree(scope, root, (), at_innermost)

    def entry_points(self):
        values, roots = (("y", self.fields[0].shape),), tuple(self.roots)
        scope = Scope(roots, values, roots, values, classes=("label",))
        arguments = [f"{root.text}: {root.tree.name}" for root in roots]
        arguments = ", ".join(arguments + [field.declaration() for field in self.fields])
        terms = [self.loss_term(scope, f) for f in self.functions[::-1] if not f.called]
        terms.append(self.pick(self.normalised, self.real)(scope, (), self.pick(0, 1, 2)))
        total = " +\n    ".join(terms)
        each = scope.with_node(NodeName("n", roots[0].tree))
        return [
            f"loss({arguments}) {{\n  {total}\n}}",
            f"output each({arguments}) {{ {self.real(each, self.shape(), 1)} for n in nodes(t) }}",
            f"metric typical({arguments}) {{ {self.real(each, (), 1)} for n in nodes(t) if n.b }}",
        ]

    def weight_values(self, parameter):
        shape = parameter.shape()
        spread = max(shape[-2:]) ** -0.5 if shape[1:] else 0.5
        numbers = tuple(self.random.gauss(0, spread) for _ in range(math.prod(shape)))
        return Tensor(shape, numbers)

    def example(self, like=None):
        """The values of one example's fields, and its JSON record, with trees `like` another's."""
        values, record = {}, {}
        for root in self.roots:
            if like:
                values[root.text] = twin_of(like[root.text], root.tree, self.random, {})
            else:
                values[root.text] = Grower(self.random, root.tree, self.sharing).grow()
            record[root.text] = to_record(values[root.text], {})
        for field in self.fields:
            values[field.name], record[field.name] = field.draw(self.random)
        return values, record


class AttentionProgramWriter(AttentionWriter, ProgramWriter):
    """It attends, and its nodes and examples have lists of data."""


class SiteProgramWriter(ProgramWriter):
    """Its loss has one more term, which runs along a long axis."""

    def __init__(self, random, large):
        super().__init__(random, large=False)

    def entry_points(self):
        loss, *others = super().entry_points()
        roots = tuple(self.roots)
        function, term = SiteWriter(self).write(Scope(roots, roots=roots))
        more = f", {self.fields[-1].declaration()}) {{\n  {term} +\n"
        return [function, loss.replace(") {\n", more, 1), *others]


class NarrowProgramWriter(NarrowWriter, ProgramWriter):
    """Its recursions are narrow, and most read no real field."""


class ReuseProgramWriter(ReuseWriter, ProgramWriter):
    """Its functions also recurse on const arguments."""


class RepeatProgramWriter(RepeatWriter, ProgramWriter):
    """Its first recursion is wide, and its leaves repeat."""


class OrderProgramWriter(OrderWriter, ProgramWriter):
    """Its cycles also move along siblings and orders."""


@dataclass
class Case:
    source: str
    weights: dict
    examples: list
    records: list
    real_fields: list  # Those that the program may read.
    interpreter: Interpreter

    def write(self, folder):
        (folder / "model.esp").write_text(self.source)
        (folder / "data.jsonl").write_text("".join(json.dumps(r) + "\n" for r in self.records))
        (folder / "weights.safetensors").write_bytes(safetensors(self.weights))


def safetensors(weights):
    header = {"__metadata__": {"vocab.Word": json.dumps(WORDS), "vocab.Tag": json.dumps(TAGS)}}
    body = b""
    for name, tensor in weights.items():
        start, body = len(body), body + struct.pack(f"<{len(tensor.data)}d", *tensor.data)
        header[name] = {"dtype": "F64", "shape": tensor.shape, "data_offsets": [start, len(body)]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return struct.pack("<Q", len(text)) + text + body


def make_case(seed):
    family = seed - FIRST_SITE_SEED if seed >= FIRST_SITE_SEED else seed
    kind = ProgramWriter
    if family % FIRST_LARGE_SEED in ORDER_SEEDS:
        kind = OrderProgramWriter
    if family in ATTENTION_SEEDS:
        kind = AttentionProgramWriter
    if family in REUSE_SEEDS:
        kind = ReuseProgramWriter
    if family % FIRST_LARGE_SEED in REPEAT_SEEDS:
        kind = RepeatProgramWriter
    if family in NARROW_SEEDS:
        kind = NarrowProgramWriter
    if seed >= FIRST_SITE_SEED:
        kind = type("WithSites", (SiteProgramWriter, kind), {})
    writer = kind(Random(seed), large=seed >= FIRST_LARGE_SEED)
    if seed % FIRST_LARGE_SEED in MATHEMATICS_SEEDS:
        add_mathematics(writer)
    source = writer.program()
    weights = {parameter.name: writer.weight_values(parameter) for parameter in writer.parameters}
    drawn = [writer.example() for _ in range(writer.pick(1, 3, 4, 7))]
    if seed < FIRST_LARGE_SEED:
        # Eight or more that are alike share a schedule.
        drawn += [writer.example(drawn[-1][0]) for _ in range(writer.pick(0, 0, 6, 7, 10, 17))]
    examples, records = zip(*drawn, strict=True)
    read = [name for name in ("s", "x", "maybe", "usual") if f".{name}" in source]
    read += [name for name in ("readings", "series") if re.search(rf"\b{name}\b(?!:)", source)]
    constants = {name: make(*tensor) for name, tensor in weights.items()} | {"SCALE": SCALE}
    interpreter = Interpreter(source, constants, writer.reduced_shapes)
    return Case(source, weights, examples, records, [*read, "y"], interpreter)
