"""Learners: separately compiled models, composed and trained as one network.

`f >> g` runs one after the other, and `f | g` runs them side by side. The steps are the C API's.
"""

from __future__ import annotations

import contextlib
import ctypes
import operator
import os
from collections.abc import Sized
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_void_p
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from espalier._capi import Error, Handle, Library, Lock, Tensor, compiler, encode
from espalier._data import Readable
from espalier._model import Model

__all__ = [
    "Learner",
    "activation",
    "add",
    "bias",
    "copy",
    "discard",
    "identity",
    "scale",
    "swap",
    "zero",
]

_Array: TypeAlias = NDArray[np.float64]
_ERRORS = ("quadratic", "cross_entropy")


class _Options(ctypes.Structure):
    """espalier_learner_options."""

    _fields_ = (("step", c_double), ("error", c_int32), ("average", c_int32), ("name", c_char_p))


class _Rows(ctypes.Structure):
    """espalier_rows."""

    _fields_ = (("count", c_int64), ("width", c_int64), ("values", c_void_p))

    def copy(self) -> _Array:
        array = np.empty((self.count, self.width))
        ctypes.memmove(array.ctypes.data, self.values, array.nbytes)
        return array


class _PartData(ctypes.Structure):
    """espalier_part_data."""

    _fields_ = (("part", c_void_p), ("data", c_void_p))


class _Batch(ctypes.Structure):
    """espalier_batch."""

    _fields_ = (("examples", c_int64), ("context", ctypes.POINTER(_PartData)), ("count", c_int32))


class _Header(ctypes.Structure):
    """espalier_learner, as far as the fields of its signature that matter here."""

    _fields_ = (
        ("abi", c_int32),
        ("methods", c_void_p),
        ("origin", c_void_p),
        ("name", c_char_p),
        ("inputs", c_int64),
        ("outputs", c_int64),
        ("targets", c_int64),
        ("error", c_int32),
        ("average", c_int32),
        ("reads_context", c_int32),
    )


def _options(step: float, error: str, average: bool, name: str | None) -> Any:
    if error not in _ERRORS:
        raise Error(f"error: there is no error {error!r}; expected quadratic or cross_entropy")
    label = None if name is None else encode(name)
    return byref(_Options(step, _ERRORS.index(error), bool(average), label))


def _rows_of(array: _Array | None) -> Any:
    return None if array is None else byref(_Rows(*array.shape, array.ctypes.data))


class Learner:
    """The learner of a model, from its `real` field `input` to its output `output`.

    With no input it takes nothing, and with no output it ends a chain with the model's loss.
    A value is a flat vector, or has a row for each example or node; one of width 0 is `None`.
    `context` is whatever `Model.read` takes, and gives each model its other fields.
    """

    _models: set[Model]
    _readers: dict[Handle, Model]  # The parts that have a use for a context.

    def __init__(
        self,
        model: Model,
        input: str | None = None,
        output: str | None = None,
        step: float = 0.1,
        error: str = "quadratic",
        average: bool = False,
        *,
        name: str | None = None,
    ) -> None:
        if not isinstance(model, Model):
            found = type(model).__name__
            raise Error(f"error: expected a model from espalier.compile or load, found {found}")
        ends = [None if end is None else encode(end) for end in (input, output)]
        options = _options(step, error, average, name)
        self._create(model._library, "of_model", model._handle, *ends, options)
        self._models = {model}
        if self._header.reads_context:
            self._readers = {self._handle: model}

    def _create(self, library: Library, kind: str, *arguments: object) -> None:
        self._library = library
        self._handle = library.create("learner", f"learner_{kind}", *arguments)
        self._header = _Header.from_address(self._handle._as_parameter_.value or 0)
        self._lock = Lock()
        self._models, self._readers = set(), {}

    @property
    def input_width(self) -> int:
        return int(self._header.inputs)

    @property
    def output_width(self) -> int:
        return int(self._header.outputs)

    @property
    def weights(self) -> _Array:
        """A copy of the weights of a `scale` or a `bias`. Assigning sets them."""
        return self._memory().copy()

    @weights.setter
    def weights(self, values: ArrayLike) -> None:
        memory, array = self._memory(), self._reals(values, "weights")
        if array.shape != memory.shape:
            raise self._fault(f"the weights have the shape {memory.shape}, not {array.shape}")
        memory[...] = array

    def __repr__(self) -> str:
        name = self._header.name.decode(errors="replace")
        return f"<espalier.learn.Learner {name} from {self.input_width} to {self.output_width}>"

    def __rshift__(self, second: Learner) -> Learner:
        if not isinstance(second, Learner):
            return NotImplemented
        return self._compose("sequence", second)

    def __or__(self, right: Learner) -> Learner:
        if not isinstance(right, Learner):
            return NotImplemented
        return self._compose("parallel", right)

    def implement(self, a: ArrayLike | None = None, *, context: Readable | None = None) -> _Array:
        """The output. That of a loss is each example's loss."""
        output = self._step("implement", context, a)[0]
        single = context is None if a is None else np.ndim(a) < 2
        return output.reshape(-1) if single and len(output) == 1 else output

    def request(
        self,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        *,
        context: Readable | None = None,
    ) -> _Array:
        """The input that it would rather have had for the target `b`, in the shape of `a`."""
        request = self._step("request", context, a, b)[0]
        return request.reshape(0 if a is None else np.shape(a))

    def update(
        self,
        a: ArrayLike | None = None,
        b: ArrayLike | None = None,
        *,
        context: Readable | None = None,
    ) -> float:
        """Updates every part, or after a fault none. Returns the mean error before the step."""
        return self._step("update", context, a, b)[1]

    def _compose(self, kind: str, other: Learner) -> Learner:
        whole = Learner.__new__(Learner)
        whole._create(self._library, kind, self._handle, other._handle)
        whole._models = self._models | other._models
        whole._readers = self._readers | other._readers
        return whole

    def _fault(self, cause: str) -> Error:
        return Error(f"error: in the learner {self._header.name.decode(errors='replace')}: {cause}")

    def _memory(self) -> _Array:
        tensor = Tensor()
        self._library.call("learner_weights", self._handle, byref(tensor))
        return tensor.view()

    def _reals(self, values: ArrayLike, what: str) -> _Array:
        try:
            array = np.asarray(values)
        except ValueError as error:
            raise self._fault(f"the {what} is no array of numbers: {error}") from None
        if array.dtype.kind not in "fiub":
            raise self._fault(f"the {what} must hold real numbers, not {array.dtype}")
        return np.require(array, np.float64, ["C", "A"])

    def _matrix(self, values: Any, width: int, what: str, examples: int) -> _Array | None:
        if values is None:
            return None
        array = self._reals(values, what)
        if array.ndim >= 2:
            return array.reshape(len(array), int(np.prod(array.shape[1:])))
        if width == 0 and array.size == 0:
            return None
        # A flat list is a column of scalars if the context or the output gives the number of rows.
        is_column = width == 1 and (examples > 0 or what == "target")
        return array.reshape((-1, 1) if is_column else (1, array.size))

    def _read(self, context: Readable | None) -> tuple[int, dict[Model, Handle]]:
        """The number of examples, and each model's own reading of them."""
        if context is None:
            return 0, {}
        handles = {}
        for model in dict.fromkeys(self._readers.values()):
            context = model.read(context)
            handles[model] = context._handle_for(model)
        if isinstance(context, str | os.PathLike) and not os.path.exists(context):
            raise self._fault(
                f"the context is the path {os.fspath(context)!r}, which does not exist"
            )
        if isinstance(context, str) or not isinstance(context, Sized):
            return 0, handles  # A file that no part reads.
        return len(context), handles

    def _step(self, call: str, context: Readable | None, *values: Any) -> tuple[_Array, float]:
        examples, handles = self._read(context)
        parts = [
            _PartData(part._as_parameter_, handles[model]._as_parameter_)
            for part, model in self._readers.items()
            if handles
        ]
        batch = _Batch(examples, (_PartData * len(parts))(*parts), len(parts))
        ends = ((self._header.inputs, "input"), (self._header.targets, "target"))
        arrays = [self._matrix(v, *end, examples) for v, end in zip(values, ends, strict=False)]
        result, error = _Rows(), c_double()
        outs = (None, byref(error)) if call == "update" else (byref(result),)
        with self._lock(), contextlib.ExitStack() as held:
            # Each model may take a lock. All learners take them in one order, so none deadlocks.
            for model in sorted(self._models, key=id):
                held.enter_context(model._current(writes=call == "update"))
            rows = map(_rows_of, arrays)
            self._library.call(f"learner_{call}", self._handle, byref(batch), *rows, *outs)
            return result.copy(), error.value


def _basic(kind: str, *arguments: object) -> Learner:
    """Every library has the basic learners, so they need no compiler once a model is loaded."""
    learner = Learner.__new__(Learner)
    learner._create(Library.latest or compiler(), kind, *arguments)
    return learner


def _width(n: int) -> c_int64:
    if abs(operator.index(n)) >= 2**63:
        raise Error(f"error: a learner cannot have width {n}")
    return c_int64(n)


def _wiring(kind: str, n: int, error: str, average: bool, name: str | None) -> Learner:
    return _basic("wiring", encode(kind), _width(n), _options(0, error, average, name))


def identity(
    n: int, error: str = "quadratic", average: bool = False, *, name: str | None = None
) -> Learner:
    """The unit of `>>`."""
    return _wiring("identity", n, error, average, name)


def copy(
    n: int, error: str = "quadratic", average: bool = False, *, name: str | None = None
) -> Learner:
    """From a to (a, a)."""
    return _wiring("copy", n, error, average, name)


def add(
    n: int, error: str = "quadratic", average: bool = False, *, name: str | None = None
) -> Learner:
    """From (a1, a2) to a1 + a2."""
    return _wiring("add", n, error, average, name)


def zero(
    n: int, error: str = "quadratic", average: bool = False, *, name: str | None = None
) -> Learner:
    """From nothing to n zeros: the unit of `add`."""
    return _wiring("zero", n, error, average, name)


def discard(
    n: int, error: str = "quadratic", average: bool = False, *, name: str | None = None
) -> Learner:
    """From a to nothing: the unit of `copy`."""
    return _wiring("discard", n, error, average, name)


def swap(
    m: int, n: int, error: str = "quadratic", average: bool = False, *, name: str | None = None
) -> Learner:
    """From (a1, a2), of widths m and n, to (a2, a1)."""
    return _basic("swap", _width(m), _width(n), _options(0, error, average, name))


def activation(name: str, n: int = 1, error: str = "quadratic", average: bool = False) -> Learner:
    """An element-wise built-in, such as "tanh", on n elements."""
    return _basic("activation", encode(name), _width(n), _options(0, error, average, None))


def scale(
    w: ArrayLike,
    step: float = 0.1,
    error: str = "quadratic",
    average: bool = False,
    *,
    name: str | None = None,
) -> Learner:
    """From a to w a: element by element for a scalar or a vector, or a matrix's product."""
    return _basic("scale", byref(Tensor.of("w", w)), _options(step, error, average, name))


def bias(
    w: ArrayLike,
    step: float = 0.1,
    error: str = "quadratic",
    average: bool = False,
    *,
    name: str | None = None,
) -> Learner:
    """From nothing to w, a scalar or a vector."""
    return _basic("bias", byref(Tensor.of("w", w)), _options(step, error, average, name))
