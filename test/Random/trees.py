"""Random tree declarations, and random data that fits them."""

import math
from dataclasses import dataclass, field

from tensors import Tensor, nested

OPS = ["add", "mul", "neg"]
TAGS = ["<unk>", "a", "b", "c"]
WORDS = ["<unk>", *(f"w{i}" for i in range(6))]
VOCABULARIES = {"Op": OPS, "Tag": TAGS, "Word": WORDS}
CLASSES = 3

# A child field's name fixes whether it is fixed (T), optional (T?) or a list ([T]).
CHILD_TYPES = {"left": "{}", "right": "{}", "spare": "{}?", "items": "[{}]", "more": "[{}]"}
LEAF_CHILDREN = [[], [], [], ["items"], ["spare"]]
INNER_CHILDREN = [
    ["left", "right"],
    ["left", "right"],
    ["items"],
    ["items"],
    ["left"],
    ["left", "spare"],
    ["items", "left"],
    ["spare", "items", "more"],
]


def real_type(shape):
    return f"real[{', '.join(map(str, shape))}]" if shape else "real"


@dataclass
class Field:
    name: str
    type: str
    shape: tuple | None = None  # Of a real field.
    optional: bool = False
    default: float | None = None

    def declaration(self):
        default = "" if self.default is None else f" = {self.default}"
        return f"{self.name}: {self.type}{'?' * self.optional}{default}"

    def draw(self, random):
        """A value, and what stands for it in JSON."""
        if (self.optional or self.default is not None) and random.random() < 0.4:
            return self.default, None
        if self.shape is not None:
            # Away from 0, so that a field's sign is safe to branch on.
            sizes = (random.uniform(0.2, 1.2) for _ in range(math.prod(self.shape)))
            numbers = tuple(round(random.choice([1, 1, -1]) * size, 6) for size in sizes)
            value = Tensor(self.shape, numbers) if self.shape else numbers[0]
            return value, nested(value)
        if texts := VOCABULARIES.get(self.type):
            number = random.randrange(len(texts))
            return number, texts[number].replace("<unk>", "unseen")
        choices = {"int": range(-4, 6), "bool": [False, True]}.get(self.type, range(CLASSES))
        value = random.choice(choices)
        return value, value


def real_field(name, shape, **options):
    return Field(name, real_type(shape), shape, **options)


@dataclass
class Constructor:
    name: str
    children: list
    fields: list  # Besides those that the whole tree has.


@dataclass
class TreeType:
    name: str
    fields: list
    constructors: list  # The first needs no children.

    def declaration(self):
        lines = [f"tree {self.name} {{"]
        for kind in self.constructors:
            fields = [f.declaration() for f in self.fields + kind.fields]
            fields += [f"{name}: {CHILD_TYPES[name].format(self.name)}" for name in kind.children]
            lines.append(f'  {kind.name}({", ".join(fields)}) when kind == "{kind.name}"')
        return "\n".join([*lines, "}"])


def random_tree_type(random, name, draw_shape):
    fields = [
        real_field("s", ()),
        real_field("x", draw_shape(1)),
        real_field("maybe", draw_shape(random.randrange(2)), optional=True),
        real_field("usual", (), default=0.5),
        Field("c", f"class[{CLASSES}]"),
        Field("i", "int"),
        Field("b", "bool"),
        *(Field(vocabulary.lower(), vocabulary) for vocabulary in VOCABULARIES),
    ]
    layouts = [["items"]]
    if random.random() < 0.75:
        inner = random.choices(INNER_CHILDREN, k=random.choice([1, 1, 2, 3]))
        layouts = [random.choice(LEAF_CHILDREN), *inner]
    constructors = [
        Constructor(f"{name}{i}", children, [real_field(f"own{name}{i}", draw_shape())])
        for i, children in enumerate(layouts)
    ]
    return TreeType(name, fields, constructors)


@dataclass(eq=False)
class Node:
    kind: Constructor
    values: dict = field(default_factory=dict)  # By field, children included.
    record: dict = field(default_factory=dict)  # The data fields, as in JSON.
    children: list = field(default_factory=list)
    parent: "Node | None" = None
    root: "Node | None" = None


class Grower:
    """Grows one tree in one of several awkward forms."""

    def __init__(self, random, tree, sharing):
        self.random, self.tree, self.sharing = random, tree, sharing
        self.form = random.choice(["single", "chain", "wide", "bushy", "bushy", "bushy"])
        self.budget = {"single": 0, "chain": 9, "wide": 6, "bushy": 14}[self.form]
        self.finished = []

    def grow(self, parent=None, stop=False):
        random, kinds = self.random, self.tree.constructors
        if self.sharing and self.finished and random.random() < 0.3:
            return random.choice(self.finished)
        stop = stop or self.budget <= 0
        stop = stop or (self.form != "chain" and parent is not None and random.random() < 0.4)
        self.budget -= not stop or self.form != "chain"
        node = Node(kinds[0] if stop else random.choice(kinds[1:] or kinds), parent=parent)
        node.root = parent.root if parent else node
        for datum in self.tree.fields + node.kind.fields:
            node.values[datum.name], node.record[datum.name] = datum.draw(random)
        for name in node.kind.children:
            self.add_children(node, name, stop)
        self.finished.append(node)
        return node

    def add_children(self, node, name, stop):
        listed = CHILD_TYPES[name] == "[{}]"
        if CHILD_TYPES[name] == "{}":
            count = 1
        elif stop:
            count = 0
        elif self.form == "chain":
            count = int(not node.children)
        elif listed and self.form == "wide" and not node.parent:
            count = self.random.choice([9, 17, 17, 33])
        else:
            count = self.random.choice([0, 1, 2, 2, 3, 4] if listed else [0, 1])
        taken = []
        for _ in range(count):
            taken.append(self.grow(node, stop=self.form == "chain" and bool(node.children)))
            node.children.append(taken[-1])
        node.values[name] = taken if listed else next(iter(taken), None)


def twin_of(node, tree, random, twins, parent=None):
    """A tree that differs in real fields alone. `twins` keeps shared subtrees shared."""
    if node is None or node in twins:
        return twins.get(node)
    twin = twins[node] = Node(node.kind, dict(node.values), dict(node.record), parent=parent)
    twin.root = parent.root if parent else twin
    for datum in tree.fields + node.kind.fields:
        if datum.shape is not None:
            twin.values[datum.name], twin.record[datum.name] = datum.draw(random)
    twin.children = [twin_of(child, tree, random, twins, twin) for child in node.children]
    for name in node.kind.children:
        held = node.values[name]
        twin.values[name] = [twins[k] for k in held] if isinstance(held, list) else twins.get(held)
    return twin


def to_record(node, ids):
    """The node as JSON. One that `ids` holds has been written before, and is referred to."""
    if node in ids:
        return {"$ref": ids[node]}
    ids[node] = f"n{len(ids)}"
    record = {"$id": ids[node], "kind": node.kind.name}
    record |= {name: value for name, value in node.record.items() if value is not None}
    for name in node.kind.children:
        if isinstance(held := node.values[name], list):
            record[name] = [to_record(child, ids) for child in held]
        elif held:
            record[name] = to_record(held, ids)
    return record
