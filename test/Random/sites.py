"""Writes the part of a random program that runs along a long axis of sites.

Most such programs can run in tiles. Some are too short for that, and some do what forbids it.
"""

from scopes import BELOW, SAME, NodeName, Scope
from tensor_expressions import BINARY, REDUCTIONS, UNARY, reduced
from tree_expressions import ExpressionWriter
from trees import real_field, real_type

LENGTHS = [509, 512, 521, 1031, 1031]
# What a loss may do with a sum over the sites. The last two need all of it before they go on.
TOTALS = ["{}", "({} * {s})", "({s} - {})", "({} / (2 + sin({s})) + {s})", "tanh({})", "({} ** 2)"]


class SiteWriter:
    def __init__(self, writer: ExpressionWriter) -> None:
        self.writer, self.pick, self.chance = writer, writer.pick, writer.chance
        self.length, self.states = self.pick(*LENGTHS), self.pick(2, 3, 4, 4, 8)
        self.shape = (self.length, self.states)

    def common(self, scope: Scope, *shape: int) -> str:
        """A value that is the same for all sites."""
        return self.writer.real(scope, shape, self.pick(0, 0, 1))

    def value(self, scope: Scope, known: list[str], depth: int) -> str:
        """A value for each site and state, made of some that are known."""
        if depth == 0:
            return self.pick(known[-1], *known)
        x, other = self.value(scope, known, depth - 1), self.value(scope, known, 0)
        roll, states = self.writer.random.random(), self.states
        if roll < 0.15:
            return self.pick(*(form for form in UNARY if "dropout" not in form)).format(x)
        if roll < 0.3:
            return self.pick(*BINARY).format(x, other)
        if roll < 0.45:
            return self.pick(*BINARY).format(x, self.common(scope, *self.pick((), (states,))))
        if roll < 0.5:
            ramp = f"(arange({self.length}) / {self.length})"
            return self.pick(f"transpose(transpose({x}) * {ramp})", f"where({x} > 0.3, {other}, 1)")
        if roll < 0.7:
            matrix = self.pick(self.common, self.writer.weight)(scope, states, states)
            spread = f"reshape({x}, [{self.length}, 1, {states}])"
            in_log_space = f"(logsumexp({spread} + {matrix}, axis = 2) / 2)"
            return in_log_space if self.chance(0.2) else f"({x} @ {matrix} / 2)"
        if roll < 0.8:
            each = reduced(self.pick(*REDUCTIONS), other, ", axis = 1, keepdims = true", states)
            return self.pick(f"({x} * {each})", f"softmax({x})")
        if roll < 0.86:
            return f"concat({x}[:, 1:], {other}[:, :1])"
        if roll < 0.97:
            return f"(if {self.writer.boolean(scope, 1)} {{ {x} }} else {{ {other} }})"
        return self.pick(f"({x} - mean({other}, axis = 0))", f"({x} * {other}[3])")

    def total(self, scope: Scope, known: list[str]) -> str:
        x = self.value(scope, known, 1)
        mean = self.pick(
            f"mean({x})",
            f"dot(mean({x}, axis = 0), {self.common(scope, self.states)})",
            f'(einsum("sk,sk->", {x}, {self.pick(*known)}) / {self.length})',
        )
        return self.pick(*TOTALS[:4] * 4, *TOTALS[4:]).format(mean, s=self.common(scope))

    def write(self, outer: Scope) -> tuple[str, str]:
        """A function of the first tree, and a term of the loss. It adds their fields."""
        writer, tree = self.writer, outer.roots[0].tree
        scope = Scope((NodeName("n", tree, SAME),), roots=(NodeName("root(n)", tree),))
        child = scope.nodes[0].step(writer.fresh("k"), BELOW)
        writer.reduced_shapes[child.text] = self.shape
        message = self.value(scope.in_loop().with_node(child), [f"along({child.text})"], 1)
        name = self.pick("prod", *REDUCTIONS)
        below = reduced(name, message, f" for {child.text} in children(n)", 3)
        function = f"""fn along(n: {tree.name}) -> {real_type(self.shape)} {{
  let below = {below}
  tanh(below + {self.value(scope, ["n.sites", "below"], 2)} * {writer.parameter()} + n.sites)
}}"""
        term = self.total(outer, ["observed", "along(t)"])
        if self.chance(0.5):
            member = NodeName(writer.fresh("m"), tree)
            writer.reduced_shapes[member.text] = ()
            each = self.total(outer.in_loop().with_node(member), [f"along({member.text})"])
            term += " + " + reduced("sum", each, f" for {member.text} in nodes(t)", 3)
        tree.fields.append(real_field("sites", self.shape))
        writer.fields.append(real_field("observed", self.shape))
        return function, term
