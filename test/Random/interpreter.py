"""Evaluates a random program by plain recursion, sharing nothing with the compiler.

The tuned path and -O0 have one front end, so comparing the two cannot show a fault in it.
"""

import functools
import math
import operator
import re
import sys

import matrices
import tensors
from syntax import definitions
from tensors import elementwise
from trees import CLASSES, VOCABULARIES, Node

# A recurrence along an order takes dozens of frames for each node.
sys.setrecursionlimit(10_000)


def equal(value, other):
    if not isinstance(other, str):
        return value == other
    if isinstance(value, Node):
        return other == value.kind.name
    # No text of the generator is in two vocabularies.
    return any(other in texts and texts.index(other) == value for texts in VOCABULARIES.values())


PREFIXES = {"not": elementwise(operator.not_), "-": elementwise(operator.neg)}
OPERATORS = {
    "or": elementwise(lambda a, b: bool(a or b)),
    "and": elementwise(lambda a, b: bool(a and b)),
    "==": elementwise(equal),
    "!=": elementwise(lambda a, b: not equal(a, b)),
    "<": elementwise(operator.lt),
    "<=": elementwise(operator.le),
    ">": elementwise(operator.gt),
    ">=": elementwise(operator.ge),
    "+": elementwise(operator.add),
    "-": elementwise(operator.sub),
    "*": elementwise(operator.mul),
    "/": elementwise(operator.truediv),
    "**": elementwise(operator.pow),
    "//": operator.floordiv,
    "%": operator.mod,
    "@": tensors.matmul,
}


def nodes(root):
    return list(dict.fromkeys([root, *(n for child in root.children for n in nodes(child))]))


def siblings(node):
    return node.parent.children if node.parent else [node]


def depth(node):
    return 1 + depth(node.parent) if node.parent else 0


def height(node):
    return max((1 + height(child) for child in node.children), default=0)


def in_order(node, order):
    kinds, by = order
    listed = [n for n in nodes(node.root) if n.kind.name in kinds]
    return sorted(listed, key=lambda n: n.values[by]) if by else listed


def neighbour(step, node, order=None):
    row = in_order(node, order) if order else siblings(node)
    place = row.index(node) + step if node in row else -1
    return row[place] if 0 <= place < len(row) else None


def member_at(members, position):
    return members[position] if -len(members) <= position < len(members) else None


def orders_of(source):
    found = re.findall(r"^order (\w+) = (.*?)(?: by (\w+))?$", source, re.MULTILINE)
    return {name: (kinds.split(" | "), by) for name, kinds, by in found}


BUILT_INS = tensors.BUILT_INS | matrices.BUILT_INS
BUILT_INS |= {
    "parent": lambda node: node.parent,
    "previous": functools.partial(neighbour, -1),
    "next": functools.partial(neighbour, 1),
    "first": lambda root, order: member_at(in_order(root, order), 0),
    "last": lambda root, order: member_at(in_order(root, order), -1),
    "root": lambda node: node.root,
    "children": lambda node: node.children,
    "siblings": siblings,
    "nodes": nodes,
    "count": len,
    "index": lambda node: siblings(node).index(node),
    "depth": depth,
    "height": height,
    "one_hot": lambda k: tensors.stack([i == k for i in range(CLASSES)]),
}


def words_in(expression):
    if isinstance(expression, tuple | list):
        return {word for part in expression for word in words_in(part)}
    return {expression}


class Interpreter:
    def __init__(self, source, constants, shapes):
        """`shapes` gives what a reduction over nothing cannot: its shape, by its variable."""
        self.definitions = definitions(source)
        self.globals = BUILT_INS | constants | orders_of(source)
        self.shapes = shapes
        self.call = functools.cache(self.call)
        self.words, self.reductions = {}, {}

    def entry(self, name, example):
        return self.evaluate(self.definitions[name][1], example)

    def call(self, name, *values):
        arguments, body = self.definitions[name]
        return self.evaluate(body, dict(zip(arguments, values, strict=True)))

    def evaluate(self, expression, names):
        return getattr(self, f"on_{expression[0]}")(names, *expression[1:])

    def each(self, expressions, names):
        return [self.evaluate(expression, names) for expression in expressions]

    def narrow(self, test, names):
        """The names in scope where the test holds, or None if it fails."""
        for part in test:
            value = self.evaluate(part[2] if part[0] == "let" else part, names)
            if value is None or value is False:
                return None
            if part[0] == "let":
                names = names | {part[1]: value}
        return names

    def on_literal(self, names, value):
        return value

    def on_name(self, names, name):
        return names[name] if name in names else self.globals[name]

    def on_tuple(self, names, items):
        return tuple(self.each(items, names))

    def on_stack(self, names, items):
        return tensors.stack(self.each(items, names))

    def on_prefix(self, names, symbol, operand):
        return PREFIXES[symbol](self.evaluate(operand, names))

    def on_operator(self, names, symbol, left, right):
        if symbol == "is":
            return equal(self.evaluate(left, names), right[1])
        return OPERATORS[symbol](*self.each([left, right], names))

    def on_class(self, names, size, number):
        return min(max(self.evaluate(number, names), 0), self.evaluate(size, names) - 1)

    def on_field(self, names, base, name):
        value = self.evaluate(base, names)
        return value[int(name)] if name.isdigit() else value.values[name]

    def on_slice(self, names, start, stop):
        return slice(*self.each([start, stop], names))

    def on_index(self, names, base, subscripts):
        value, subscripts = self.evaluate(base, names), self.each(subscripts, names)
        if isinstance(value, list):
            return member_at(value, subscripts[0])
        return tensors.index(value, subscripts)

    def on_block(self, names, bindings, result):
        for _, pattern, expression in bindings:
            value = self.evaluate(expression, names)
            pairs = (
                [(pattern, value)] if isinstance(pattern, str) else zip(pattern, value, strict=True)
            )
            names = names | dict(pairs)
        return self.evaluate(result, names)

    def on_if(self, names, test, taken, other):
        inside = self.narrow(test, names)
        return self.evaluate(other, names) if inside is None else self.evaluate(taken, inside)

    def on_match(self, names, subject, arms):
        value = self.evaluate(subject, names)
        fitting = (arm for patterns, arm in arms for p in patterns if p == "_" or equal(value, p))
        return self.evaluate(next(fitting), names)

    def on_over(self, names, body, name, members, test):
        scopes = (self.narrow(test, names | {name: node}) for node in self.evaluate(members, names))
        return [self.evaluate(body, inside) for inside in scopes if inside is not None]

    def choose(self, names, best, body, name, members, test):
        pair = ("tuple", [body, ("name", name)])
        scored = self.on_over(names, pair, name, members, test)
        return best(scored, key=lambda both: both[0], default=(None, None))[1]

    def reduce(self, names, name, over):
        if name in ("argmax", "argmin"):
            return self.choose(names, max if name == "argmax" else min, *over[1:])
        if name in ("any", "all"):
            return (any if name == "any" else all)(self.evaluate(over, names))
        if values := self.evaluate(over, names):
            return tensors.reduce(name, tensors.stack(values), axis=0)
        neutral = {"prod": 1.0, "logsumexp": -math.inf}.get(name, 0.0)
        return tensors.filled(neutral, *self.shapes[over[2]])

    def reduce_once(self, names, name, over):
        """Nested reductions that read none of the outer members would take minutes."""
        if id(over) not in self.words:
            self.words[id(over)] = words_in(over)
        read = [value for word, value in names.items() if word in self.words[id(over)]]
        key = (id(over), *map(id, read))
        if key not in self.reductions:
            # The values are kept, so that no others get their ids.
            self.reductions[key] = self.reduce(names, name, over), read
        return self.reductions[key][0]

    def attend(self, names, query, over):
        query, pairs = self.evaluate(query, names), self.evaluate(over, names)
        if not pairs:
            return tensors.filled(0.0, *self.shapes[over[2]])
        keys, values = (tensors.stack(parts) for parts in zip(*pairs, strict=True))
        heads = "abc"[: len(query.shape) - 1]
        scores = tensors.einsum(f"{heads}d,k{heads}d->{heads}k", query, keys)
        return tensors.einsum(f"{heads}k,k{heads}e->{heads}e", BUILT_INS["softmax"](scores), values)

    def on_call(self, names, name, arguments):
        if name == "attend":
            return self.attend(names, *arguments)
        if arguments[0][0] == "over":
            return self.reduce_once(names, name, arguments[0])
        values = self.each([a for a in arguments if a[0] != "keyword"], names)
        if name in self.definitions:
            return self.call(name, *values)
        options = {a[1]: self.evaluate(a[2], names) for a in arguments if a[0] == "keyword"}
        return BUILT_INS[name](*values, **options)
