"""Uses the mock CUDA driver, which runs no kernel, on both sides of a fork."""

from common import INPUTS, in_child

import espalier

model = espalier.compile(INPUTS / "sums.esp", target="cuda")
data = model.read([{"x": 1}])
model.predict(data)
print("child:", in_child(lambda: model.predict(data)))
print("parent:", len(model.predict(data)), "result")
