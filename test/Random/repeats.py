"""Adds a wide recursion whose leaves follow from a key, to a writer of programs."""

from scopes import BELOW, Function, NodeName, Scope
from trees import CLASSES, real_type

REPEAT_SEEDS = range(850_000, 900_000)
# A child's width, and a product's outputs: on both sides of the sizes from which leaves that
# repeat share their products.
WIDTHS = [(256, 256), (257, 259), (255, 257), (64, 1025), (63, 1041), (131, 501), (1025, 64)]
# On both sides of the size up to which they do. Such a program takes the tester about a minute.
LARGE_WIDTHS = [(1024, 1024), (1024, 1025)]
KEYS = [("Word", "word"), ("Word", "word"), ("Tag", "tag"), ("Op", "op"), (CLASSES, "c")]
OF_CHILD = ["{}", "{}", "{}", "tanh({})", "(0.5 * {})", "stop_gradient({})", "dropout({}, 0.25)"]


class RepeatWriter:
    def __init__(self, random, large):
        super().__init__(random, large=False)
        while len(self.trees[0].constructors) == 1:
            super().__init__(random, large=False)
        self.width, self.outputs = self.pick(*(LARGE_WIDTHS if large else WIDTHS))
        # Each large matrix takes the tester seconds, so products take slices of one.
        self.upright = self.chance(0.8)
        sizes = (self.outputs, self.width + 7)
        self.matrix = self.parameter(*(sizes if self.upright else sizes[::-1]))
        self.wide = None

    def function_group(self):
        return super().function_group() if self.wide else self.wide_recursion()

    def wide_recursion(self):
        tree, shape, name = self.trees[0], self.shape(), self.fresh("f")
        self.wide = self.fresh("f")
        node = NodeName("n", tree)
        scope = Scope(nodes=(node,), roots=(NodeName("root(n)", tree),))
        arms = self.match_on_node(scope, node, self.state, separator="\n    ")

        def summary(inside):
            """A function that does not recurse may take such products too."""
            value = self.composed(inside) if self.chance(0.2) else None
            value = value or f"{self.wide}(n)"
            return self.convert(inside, f"({self.parameter(3, self.width)} @ {value})", (3,), shape)

        summaries = self.match_on_node(scope, node, summary, separator="\n    ")
        self.functions.append(Function(name, tree, [shape]))
        return [
            f"fn {own}(n: {tree.name}) -> {real_type(result)} {{\n"
            f"  match n {{\n    {text}\n  }}\n}}"
            for own, result, text in [(self.wide, (self.width,), arms), (name, shape, summaries)]
        ]

    def state(self, scope):
        kind = scope.nodes[-1].kind()
        is_leaf = kind is scope.nodes[-1].tree.constructors[0] and self.chance(0.9)
        return (not is_leaf and self.composed(scope)) or self.of_keys(scope)

    def of_keys(self, scope):
        """Mostly a function of one key."""
        dimension, field = self.pick(*KEYS)
        row = f"{self.parameter(dimension, self.width)}[n.{field}]"
        narrow = f"{self.parameter(dimension, 5)}[n.{field}]"
        costly = f"tanh({self.parameter(self.width, 5)} @ {narrow})"
        other = self.pick("n.s", f"{self.parameter('Tag')}[n.tag]", "dropout(0.5, 0.25)")
        return self.pick(row, row, costly, costly, f"({row} * sin({costly}))", f"({row} * {other})")

    def times(self, parts):
        """The product of the matrix with some values of the children's width."""
        if len(parts) > 1 or self.chance(0.3):
            narrow = [f"{self.parameter(2)} * n.s", self.parameter(3)][: self.pick(0, 0, 1, 2)]
            width = len(parts) * self.width + [0, 2, 5][len(narrow)]
            place = self.random.randint(0, len(parts))
            joined = f"concat({', '.join(parts[:place] + narrow + parts[place:])})"
            return f"({self.parameter(self.outputs, width)} @ {joined})"
        start = self.pick(0, 7)
        columns = f"{start}:{start + self.width}"
        if self.upright:
            return f"({self.matrix}[:, {columns}] @ {parts[0]})"
        return f"({parts[0]} @ {self.matrix}[{columns}, :])"

    def composed(self, scope):
        """A function of products with the children's values; None where there are no children."""
        node = scope.nodes[-1]
        if node.kind() and not node.kind().children:
            return None

        def of_child(child):
            return self.pick(*OF_CHILD).format(f"{self.wide}({child.text})")

        if parts := [of_child(child) for child in node.fixed_children()]:
            parts += parts[:1] * self.chance(0.1)
            total = self.times(parts)
            if self.chance(0.3):
                total = f"({total} * sigmoid({self.times(parts[-1:])}))"
        else:
            member = node.step(self.fresh("k"), BELOW)
            self.reduced_shapes[member.text] = (self.outputs,)
            term = self.pick("{}", "tanh({})").format(self.times([of_child(member)]))
            total = f"mean({term} for {member.text} in {self.child_set(node)})"
        if self.chance(0.3):
            # Nothing is sent back to the product at some nodes.
            otherwise = self.parameter(self.outputs)
            total = f"({{ let y = {total}; if n.b {{ y }} else {{ {otherwise} }} }})"
        if self.outputs >= self.width:
            return f"tanh({total}[{self.outputs - self.width}:])"
        up, down = self.parameter(self.width, 2), self.parameter(2, self.outputs)
        return f"tanh({up} @ ({down} @ {total}))"
