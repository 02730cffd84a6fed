"""Runs an entry point for a PyTorch module, with Espalier's gradient behind autograd."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from espalier import _capi
from espalier._capi import Error, Handle, Lock, Tensor, encode, texts
from espalier._model import Model
from espalier._torch_weights import ModelWeights, array_of

# So many forward passes may wait for their backward pass with their state kept. Older ones run
# forward again, which bounds the memory.
_MOST_CONTEXTS = 4


@dataclass(eq=False)
class Run:
    """One call of a module: all that it takes to run it again."""

    engine: Engine
    data: Handle
    fields: list[str]
    wrt: list[str]
    freeze: list[str]
    backward: bool
    dropout_key: int | None
    edits: int
    values: list[torch.Tensor] | None = None  # Until autograd takes them.


@dataclass(eq=False)
class _Slot:
    """A context, and the run whose state it holds."""

    context: Handle
    threads: int
    run: weakref.ref[Run] | None = None

    def holder(self) -> Run | None:
        return self.run() if self.run else None


def _leaves(kind: Any) -> Iterator[dict[str, Any]]:
    if isinstance(kind, list):
        for part in kind:
            yield from _leaves(part)
    else:
        yield kind


def _nest(kind: Any, values: Iterator[torch.Tensor]) -> Any:
    return tuple(_nest(part, values) for part in kind) if isinstance(kind, list) else next(values)


class Engine:
    """Runs one entry point. Copies of a module share it, since each call brings its parameters."""

    def __init__(self, model: Model, entry: str, sparse: bool) -> None:
        description = model._description
        if entry not in description["entries"]:
            known = ", ".join(description["entries"]) or "none"
            raise Error(f"error: the model has no entry point '{entry}'; it has {known}")
        self.model, self.entry, self.weights = model, entry, ModelWeights.of(model)
        self.type = description["entries"][entry]["type"]
        self.real = [leaf["kind"] == "real" for leaf in _leaves(self.type)]
        self.parameters: dict[str, dict[str, Any]] = description["parameters"]
        self.sparse = {name for name, p in self.parameters.items() if sparse and "table" in p}
        self.has_threads = "threads" in description["options"]
        self.slots: list[_Slot] = []  # The latest is last.
        self.lock = Lock()

    def __deepcopy__(self, memo: object) -> Engine:
        return self

    def apply(self, run: Run, inputs: list[torch.Tensor]) -> Any:
        """`inputs` are the parameters, then the supplied fields."""
        with self.lock():
            slot = self.forward(run, inputs)
            run.values = self.values(slot)
            # A parameter that is no part of the graph gets None, which optimisers skip.
            for i, name in enumerate(self.parameters):
                if run.backward and name not in run.freeze and not self.reaches(slot, name):
                    inputs[i] = inputs[i].detach()
        return _nest(self.type, iter(_Forward.apply(run, *inputs)))  # type: ignore[no-untyped-call]

    def take_slot(self) -> _Slot:
        threads = 0 if self.has_threads else torch.get_num_threads()
        self.slots = [slot for slot in self.slots if slot.threads == threads]
        slot = next((slot for slot in reversed(self.slots) if not slot.holder()), None)
        if slot is None and len(self.slots) < _MOST_CONTEXTS:
            slot = _Slot(self.model._new_context(threads), threads)
        else:
            slot = slot or self.slots[0]
            self.slots.remove(slot)
        self.slots.append(slot)
        slot.run = None
        return slot

    def forward(self, run: Run, inputs: Sequence[torch.Tensor]) -> _Slot:
        others = [
            Tensor.of(name, array_of(tensor))
            for name, tensor in zip(self.parameters, inputs, strict=False)
            if not self.weights.is_own(name, tensor)
        ]
        supplied = zip(run.fields, inputs[len(self.parameters) :], strict=True)
        fields = [Tensor.of(name, array_of(tensor)) for name, tensor in supplied]
        call = _capi.Call(
            entry=encode(self.entry),
            fields=_capi.tensors(fields),
            num_fields=len(fields),
            parameters=_capi.tensors(others),
            num_parameters=len(others),
            backward=run.backward,
            wrt=texts(run.wrt),
            freeze=texts(run.freeze),
            training=run.dropout_key is not None,
            dropout_key=run.dropout_key or 0,
        )
        slot = self.take_slot()
        self.weights.touch()
        self.model._library.call("forward", slot.context, run.data, ctypes.byref(call))
        slot.run = weakref.ref(run) if run.backward else None
        return slot

    def fetch(self, slot: _Slot, call: str, which: int | bytes, *more: object) -> torch.Tensor:
        return torch.from_numpy(self.model._library.fetch(call, slot.context, which, *more))

    def values(self, slot: _Slot) -> list[torch.Tensor]:
        return [self.fetch(slot, "output", v) for v in range(len(self.real))]

    def reaches(self, slot: _Slot, name: str) -> bool:
        answer = ctypes.c_int32()
        self.model._library.call("reaches", slot.context, encode(name), ctypes.byref(answer))
        return bool(answer.value)

    def parameter_gradient(self, slot: _Slot, name: str) -> torch.Tensor:
        if name not in self.sparse:
            return self.fetch(slot, "parameter_gradient", encode(name), None)
        rows = Tensor()
        values = self.fetch(slot, "parameter_gradient", encode(name), ctypes.byref(rows))
        indices = torch.from_numpy(rows.view().copy())[None]
        shape = self.weights.memory[name].shape
        return torch.sparse_coo_tensor(
            indices, values, shape, device="cpu", check_invariants=False, is_coalesced=True
        )

    def backward(
        self,
        run: Run,
        inputs: Sequence[torch.Tensor],
        wanted: Sequence[bool],
        adjoints: Sequence[torch.Tensor | None],
    ) -> list[torch.Tensor | None]:
        if run.edits != self.model._edits:
            raise Error("error: the model's parameters have changed since the forward pass")
        seeds = [Tensor() if a is None else Tensor.of("seed", array_of(a)) for a in adjoints]
        gradients: list[torch.Tensor | None] = [None] * len(inputs)
        with self.lock():
            slot = next((slot for slot in self.slots if slot.holder() is run), None)
            slot = slot or self.forward(run, inputs)
            slot.run = None
            self.model._library.call("backward", slot.context, _capi.tensors(seeds), len(seeds))
            for i, name in enumerate([*self.parameters, *run.fields]):
                if wanted[i]:
                    gradient = (
                        self.parameter_gradient(slot, name)
                        if i < len(self.parameters)
                        else self.fetch(slot, "field_gradient", encode(name))
                    )
                    gradients[i] = gradient.to(inputs[i].device, inputs[i].dtype)
        return gradients


class _Forward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Run, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        values, run.values = run.values, None
        if values is None:  # A trace is being replayed, with other inputs.
            with run.engine.lock():
                values = run.engine.values(run.engine.forward(run, inputs))
        if inputs:
            values = [value.to(inputs[-1].device) for value in values]
        ctx.run = run
        # Saving them also makes PyTorch refuse a backward pass after they change in place.
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(v for v in values if not v.is_floating_point()))
        return tuple(values)

    @staticmethod
    def backward(ctx: Any, *adjoints: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        inputs = ctx.saved_tensors  # Under checkpointing, this calls the module again.
        gradients = ctx.run.engine.backward(ctx.run, inputs, ctx.needs_input_grad[1:], adjoints)
        if torch.is_grad_enabled():
            gradients = _Gradient.apply(gradients, *inputs, *adjoints)  # type: ignore[no-untyped-call]
        return (None, *gradients)


class _Gradient(torch.autograd.Function):
    """Ties the gradients to all that they depend on, so that a second derivative gets here."""

    @staticmethod
    def forward(ctx: Any, gradients: list[torch.Tensor | None], *sources: Any) -> Any:
        return tuple(gradients)

    @staticmethod
    def backward(ctx: Any, *adjoints: Any) -> Any:
        raise Error(
            "error: a Module has no second derivatives; detach its gradient to hold that constant"
        )
