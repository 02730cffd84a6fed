"""A model's entry point as a PyTorch module, with Espalier's gradient behind autograd."""

from __future__ import annotations

import ctypes
import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd.function import once_differentiable

from espalier import _capi
from espalier._capi import Error, Handle, Tensor, encode, texts
from espalier._data import Readable
from espalier._model import Model

__all__ = ["Module"]

# So many forward passes may wait for their backward pass with their state kept. Older ones run
# forward again, which bounds the memory.
_MOST_CONTEXTS = 4


@dataclass(eq=False)
class _Run:
    """One call of a module: all that it takes to run it again."""

    engine: _Engine
    data: Handle
    fields: list[str]
    wrt: list[str]
    freeze: list[str]
    backward: bool
    dropout_key: int | None
    edits: int


@dataclass(eq=False)
class _Slot:
    """A context, and the run whose state it holds."""

    context: Handle
    threads: int
    run: weakref.ref[_Run] | None = None

    def holder(self) -> _Run | None:
        return self.run() if self.run else None


def _leaves(kind: Any) -> Iterator[dict[str, Any]]:
    if isinstance(kind, list):
        for part in kind:
            yield from _leaves(part)
    else:
        yield kind


def _nest(kind: Any, values: Iterator[torch.Tensor]) -> Any:
    return tuple(_nest(part, values) for part in kind) if isinstance(kind, list) else next(values)


def _lend(name: str, tensor: torch.Tensor) -> Tensor:
    tensor = tensor.detach().cpu()
    return Tensor.of(name, (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy())


class _Engine:
    """Runs one entry point. Copies of a module share it, since each call brings its parameters."""

    def __init__(self, model: Model, entry: str, sparse: bool) -> None:
        description = model.describe()
        if entry not in description["entries"]:
            known = ", ".join(description["entries"]) or "none"
            raise Error(f"error: the model has no entry point '{entry}'; it has {known}")
        self.model, self.entry = model, entry
        self.type = description["entries"][entry]["type"]
        self.real = [leaf["kind"] == "real" for leaf in _leaves(self.type)]
        self.parameters: dict[str, dict[str, Any]] = description["parameters"]
        self.sparse = {name for name, p in self.parameters.items() if sparse and "table" in p}
        for name, parameter in self.parameters.items():
            words = parameter.get("table")
            if words and not description["vocabularies"][words]["settled"]:
                raise Error(
                    f"error: the vocabulary {words} has no texts yet, so {name} has no size; "
                    "read the training data, or load weights, before making a Module"
                )
        self.memory = {name: torch.from_numpy(model._memory(name)) for name in self.parameters}
        self.numbering = model._numbering
        model._shared = True
        self.slots: list[_Slot] = []  # The latest is last.
        self.lock = threading.Lock()

    def __deepcopy__(self, memo: object) -> _Engine:
        return self

    def take_slot(self) -> _Slot:
        threads = self.model._threads or torch.get_num_threads()
        self.slots = [
            slot
            for slot in self.slots
            if slot.context.process == os.getpid() and slot.threads == threads
        ]
        slot = next((slot for slot in reversed(self.slots) if not slot.holder()), None)
        if slot is None and len(self.slots) < _MOST_CONTEXTS:
            slot = _Slot(self.model._new_context(threads), threads)
        else:
            slot = slot or self.slots[0]
            self.slots.remove(slot)
        self.slots.append(slot)
        slot.run = None
        return slot

    def is_own(self, name: str, tensor: torch.Tensor) -> bool:
        """Whether the tensor is the model's memory, so that nothing need be copied."""
        own = self.memory[name]
        return (
            tensor.data_ptr() == own.data_ptr()
            and (tensor.dtype, tensor.shape) == (own.dtype, own.shape)
            and tensor.is_contiguous()
        )

    def forward(self, run: _Run, inputs: Sequence[torch.Tensor]) -> _Slot:
        """`inputs` are the parameters, then the supplied fields."""
        others = [
            _lend(name, tensor)
            for name, tensor in zip(self.parameters, inputs, strict=False)
            if not self.is_own(name, tensor)
        ]
        supplied = zip(run.fields, inputs[len(self.parameters) :], strict=True)
        fields = [_lend(name, tensor) for name, tensor in supplied]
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
        self.model._refresh()
        self.model._library.call("forward", slot.context, run.data, ctypes.byref(call))
        slot.run = weakref.ref(run) if run.backward else None
        return slot

    def fetch(self, slot: _Slot, call: str, which: int | bytes, *more: object) -> torch.Tensor:
        return torch.from_numpy(self.model._library.fetch(call, slot.context, which, *more))

    def parameter_gradient(self, slot: _Slot, name: str) -> torch.Tensor:
        if name not in self.sparse:
            return self.fetch(slot, "parameter_gradient", encode(name), None)
        rows = Tensor()
        values = self.fetch(slot, "parameter_gradient", encode(name), ctypes.byref(rows))
        indices = torch.from_numpy(rows.view().copy())[None]
        return torch.sparse_coo_tensor(
            indices, values, self.memory[name].shape, check_invariants=False, is_coalesced=True
        )

    def backward(
        self, run: _Run, inputs: Sequence[torch.Tensor], adjoints: Sequence[torch.Tensor | None]
    ) -> list[torch.Tensor | None]:
        if run.edits != self.model._edits:
            raise Error("error: the model's parameters have changed since the forward pass")
        slot = next((slot for slot in self.slots if slot.holder() is run), None)
        slot = slot or self.forward(run, inputs)
        slot.run = None
        seeds = [Tensor() if seed is None else _lend("seed", seed) for seed in adjoints]
        self.model._library.call("backward", slot.context, _capi.tensors(seeds), len(seeds))
        gradients = [
            None if name in run.freeze else self.parameter_gradient(slot, name)
            for name in self.parameters
        ] + [
            self.fetch(slot, "field_gradient", encode(name)) if name in run.wrt else None
            for name in run.fields
        ]
        return [
            None if gradient is None else gradient.to(tensor.device, tensor.dtype)
            for gradient, tensor in zip(gradients, inputs, strict=True)
        ]


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: _Run, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        engine = run.engine
        with engine.lock:
            slot = engine.forward(run, inputs)
            values = [engine.fetch(slot, "output", v) for v in range(len(engine.real))]
        if inputs:
            values = [value.to(inputs[-1].device) for value in values]
        ctx.run = run
        # Saving them also makes PyTorch refuse a backward pass after they change in place.
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(v for v in values if not v.is_floating_point()))
        return tuple(values)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *adjoints: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        with ctx.run.engine.lock:
            return (None, *ctx.run.engine.backward(ctx.run, ctx.saved_tensors, adjoints))


class _SparseTable(torch.nn.Embedding):
    """Holds a module's table for DistributedDataParallel, which expects a sparse gradient only of
    a parameter that it first meets in an Embedding."""

    def __init__(self, name: str, table: torch.nn.Parameter) -> None:
        torch.nn.Module.__init__(self)
        self._parameters[name] = table
        vars(self).update(weight=table, sparse=True)

    def extra_repr(self) -> str:
        return ""


class Module(torch.nn.Module):
    """Runs `entry`, an output's name or "loss", on a batch.

    Its parameters are the model's own memory, under their own names, so an optimiser's steps show
    in `model.eval` and `model.save`. With `sparse`, the table of an open vocabulary gets a sparse
    gradient. Dropout acts in training mode, and draws from PyTorch's generator.
    """

    def __init__(self, model: Model, entry: str = "loss", sparse: bool = False) -> None:
        super().__init__()
        self._engine = _Engine(model, entry, sparse)
        # Sparse tables come first, as they do in `named_modules`.
        for name in sorted(self._engine.memory, key=lambda name: name not in self._engine.sparse):
            memory = self._engine.memory[name]
            if hasattr(self, name):
                raise Error(f"error: torch.nn.Module has its own '{name}'; rename the parameter")
            trained = not self._engine.parameters[name]["frozen"]
            self.register_parameter(name, torch.nn.Parameter(memory, requires_grad=trained))

    def named_modules(
        self,
        memo: set[torch.nn.Module] | None = None,
        prefix: str = "",
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, torch.nn.Module]]:
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            for name, table in self._parameters.items():
                if name in self._engine.sparse and table is not None:
                    yield prefix, _SparseTable(name, table)
        yield from super().named_modules(memo, prefix, remove_duplicate)

    def extra_repr(self) -> str:
        return f"entry={self._engine.entry!r}"

    def forward(self, data: Readable, /, **fields: Any) -> Any:
        """A tensor, or a tuple of them, with a row for each example or each selected node.

        A keyword supplies a `real` field: a row for each example, or for each node that has the
        field, in pre-order, example after example.
        """
        engine, model = self._engine, self._engine.model
        if engine.numbering != model._numbering:
            raise Error("error: the model has loaded other vocabularies; make a new Module")
        # By attribute, which is where functional_call and parametrizations put their tensors.
        parameters = {name: getattr(self, name) for name in engine.parameters}
        supplied = {
            name: value if torch.is_tensor(value) else torch.tensor(value, dtype=torch.float64)
            for name, value in fields.items()
        }
        inputs = [*parameters.values(), *supplied.values()]
        backward = (
            torch.is_grad_enabled()
            and any(engine.real)
            and any(tensor.requires_grad for tensor in inputs)
        )
        for name, tensor in parameters.items():
            if backward and tensor.requires_grad and engine.parameters[name]["frozen"]:
                raise Error(f"error: {name} is 'frozen' in the model, so it cannot require grad")
        run = _Run(
            engine,
            model.read(data)._handle_for(model),
            fields=list(supplied),
            wrt=[name for name, tensor in supplied.items() if backward and tensor.requires_grad],
            freeze=[name for name, tensor in parameters.items() if not tensor.requires_grad],
            backward=backward,
            dropout_key=int(torch.randint(1 << 62, ())) if self.training else None,
            edits=model._edits,
        )
        return _nest(engine.type, iter(_Function.apply(run, *inputs)))  # type: ignore[no-untyped-call]
