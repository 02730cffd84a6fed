"""Makes a writer's recursions narrow, with weights around the size at which lanes defer them."""

import re

from scopes import Function, NodeName, Scope
from trees import real_type

NARROW_SEEDS = range(300_000, 350_000)
REAL_FIELD = re.compile(r"\.(s|x|maybe|usual|own\w+)\b|\by\b")


class NarrowWriter:
    def __init__(self, random, large):
        super().__init__(random, large)
        self.sizes = [self.pick(7, 8, 8, 9), self.pick(7, 8)]
        # Only a model that reads no real field has its gradients deferred.
        self.discrete = self.chance(0.8)

    def real(self, scope, shape, depth):
        text = super().real(scope, shape, min(depth, 1))
        if self.discrete and REAL_FIELD.search(text):
            return self.weight(scope, *shape)
        return text

    def function_group(self):
        tree, outputs, inputs = self.pick(*self.trees), self.size(), self.size()
        name, member = self.fresh("f"), self.fresh("k")
        scope = Scope(nodes=(NodeName("n", tree),), roots=(NodeName("root(n)", tree),))
        self.reduced_shapes[member] = (outputs,)
        near = f"mean({name}({member}) for {member} in children(n))"
        if not self.sharing and self.chance(0.3):
            near = f"(if let up = parent(n) {{ {name}(up) }} else {{ ones({outputs}) }})"
        near = self.convert(scope, near, (outputs,), (inputs,))
        x = f"({near} + {self.real(scope, (inputs,), 0)})"
        body = f"tanh({self.linear(scope, x, inputs, outputs)})"
        if self.chance(0.4):
            other = self.real(scope, (outputs,), 0)
            body = f"if n.b {{ {body} }} else {{ tanh({other}) }}"
        self.functions.append(Function(name, tree, [(outputs,)]))
        return [f"fn {name}(n: {tree.name}) -> {real_type((outputs,))} {{ {body} }}"]
