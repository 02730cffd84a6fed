"""The source of models that are too repetitive to keep as files."""

SYNTAX = """\
const H = 128
vocab Kind(size = 101)
tree Syntax { Node(kind: Kind from "type", parts: [Syntax] having "type") }
param embedding: real[Kind, H] = normal(0.5)
fn layer_norm(x) { let c = x - mean(x); c / sqrt(mean(c * c) + 1e-5) }
"""
LOSS = """\
param head: real[H] = normal(0.1)
loss(program: Syntax, buggy: bool) {
  binary_cross_entropy(dot(head, state(program)), real(buggy))
}
"""


def repeat(count: int, text: str) -> str:
    """The text for each {i} from 0, with {j} as i + 1."""
    return "".join(text.replace("{i}", str(i)).replace("{j}", str(i + 1)) for i in range(count))


def constructors(count: int) -> str:
    """A constructor, a matrix and an arm for each kind of node."""
    return (
        "const H = 128\ntree Syntax {\n"
        + repeat(count, '  K{i}(parts: [Syntax] having "type") when type == "K{i}"\n')
        + "}\n"
        + repeat(count, "param W{i}: real[H, H] = glorot()\nparam b{i}: real[H] = normal(0.3)\n")
        + "fn state(n: Syntax) -> real[H] {\n  match n {\n"
        + repeat(count, "    K{i} => tanh(W{i} @ sum(state(k) for k in n.parts) + b{i})\n")
        + "  }\n}\n"
        + LOSS
    )


def attention_layers(count: int) -> str:
    """In each layer, every node attends to its children."""
    layer = """\
param QKV{i}: real[3, H, H] = glorot()
param A{i}: real[2 * H, H] = glorot()
param B{i}: real[H, 2 * H] = glorot()
fn h{j}(n: Syntax) -> real[H] {
  let q = QKV{i}[0] @ h{i}(n)
  let total = logsumexp(dot(q, QKV{i}[1] @ h{i}(k)) for k in n.parts)
  let seen = sum(exp(dot(q, QKV{i}[1] @ h{i}(k)) - total) * (QKV{i}[2] @ h{i}(k)) for k in n.parts)
  let y = layer_norm(h{i}(n) + seen)
  layer_norm(y + B{i} @ gelu(A{i} @ y))
}
"""
    return (
        SYNTAX
        + "fn h0(n: Syntax) -> real[H] { embedding[n.kind] }\n"
        + repeat(count, layer)
        + f"fn state(t: Syntax) -> real[H] {{ mean(h{count}(n) for n in nodes(root(t))) }}\n"
        + LOSS
    )


def residual_blocks(count: int) -> str:
    """All the blocks are in one recursive node function."""
    return (
        SYNTAX
        + repeat(count, "param A{i}: real[2 * H, H] = glorot()\n")
        + repeat(count, "param B{i}: real[H, 2 * H] = glorot()\n")
        + "fn state(n: Syntax) -> real[H] {\n"
        + "  let x0 = embedding[n.kind] + sum(state(k) for k in n.parts)\n"
        + repeat(count, "  let x{j} = layer_norm(x{i} + B{i} @ gelu(A{i} @ x{i}))\n")
        + f"  x{count}\n}}\n"
        + LOSS
    )


# Each with the size that it is measured at, and then at twice that.
LARGE = {
    "constructors": (constructors, 100),
    "attention layers": (attention_layers, 8),
    "residual blocks": (residual_blocks, 32),
}
