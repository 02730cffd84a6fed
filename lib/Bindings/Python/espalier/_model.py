"""A model, its parameters, and the commands as methods."""

from __future__ import annotations

import contextlib
import ctypes
import os
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path as FilePath
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from espalier import _data
from espalier._capi import (
    ABI,
    Call,
    Error,
    Handle,
    Library,
    Tensor,
    compiler,
    encode,
    tensors,
    texts,
)
from espalier._data import Data, Path, Readable
from espalier._options import spell


class Model:
    """From `compile` or `load`. Keywords are the command line's flags, with `_` for `-`.

    Every method that takes data takes whatever `read` does. Threads may share a model.
    """

    __module__ = "espalier"

    def __init__(self, library: Library, handle: Handle, threads: int | None) -> None:
        self._library, self._handle, self._threads = library, handle, threads
        self._dtype = np.float32 if self.describe()["precision"] == "f32" else np.float64
        self._idle: dict[int, list[Handle]] = {}  # Contexts, by their number of threads.
        self._lock = threading.Lock()
        self._shared = False  # Whether someone else can write to the parameters' memory.
        self._numbering = 0  # How often the vocabularies were replaced.
        self._edits = 0  # How often this object changed the parameters.

    @property
    def parameters(self) -> Parameters:
        """By name. Reading gives a copy; assigning to a key sets the parameter."""
        return Parameters(self)

    def describe(self) -> dict[str, Any]:
        """The precision, parameters, vocabularies, constructors and entry points."""
        description: dict[str, Any] = self._library.lines("describe", self._handle)[0]
        return description

    def vocabulary(self, name: str) -> list[str]:
        """A vocabulary's texts, by number."""
        found: list[str] = self._library.lines("vocabulary", self._handle, encode(name))[0]
        return found

    def read(self, data: Readable, **flags: Any) -> Data:
        """Reads a path or paths, or a list of records: dicts, or trees as text.

        A field that the data lacks is an error only in a call that needs it.
        """
        return _data.read(self, data, spell(flags))

    def train(
        self, data: Readable, *, dev: Readable | None = None, **flags: Any
    ) -> list[dict[str, Any]]:
        """Trains with a new optimiser, and returns a record for each epoch.

        Ctrl-C stops it between two steps, and the model keeps the weights that it had reached.
        """
        examples, options = self._prepare("train", data, flags)
        held = None
        if dev is not None:
            reading = {key: value for key, value in flags.items() if key in _READING_FLAGS}
            held = self._prepare("eval", dev, reading)[0]
        stop = ctypes.c_int()
        self._edits += 1
        # Python handles signals only between its own instructions, so this thread just waits.
        with ThreadPoolExecutor(1) as worker:
            try:
                run = worker.submit(self._run, "train", examples, held, options, ctypes.byref(stop))
                while not wait([run], timeout=0.1).done:
                    pass
            finally:
                stop.value = 1
        return run.result()

    def eval(self, data: Readable, **flags: Any) -> dict[str, Any]:
        """The loss and the metrics."""
        result: dict[str, Any] = self._run("eval", *self._prepare("eval", data, flags))[0]
        return result

    def grad(self, data: Readable, **flags: Any) -> dict[str, Any]:
        """The loss and its gradient; with `wrt`, `by_node` or `check`, those results too."""
        result: dict[str, Any] = self._run("grad", *self._prepare("grad", data, flags))[0]
        return result

    def predict(self, data: Readable, **flags: Any) -> list[dict[str, Any]]:
        """The outputs of each example."""
        examples, options = self._prepare("predict", data, flags)
        with self._context(int(flags.get("threads") or 0)) as context:
            return self._library.lines("predict", context, examples, options, dtype=self._dtype)

    def value_and_grad(
        self, data: Readable, /, **fields: ArrayLike
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """The mean loss with these `real` fields in place of the data's, and its gradient for each.

        A field has a row for each example, or for each node that has it, in pre-order.
        """
        examples = self.read(data)._handle_for(self)
        supplied = [Tensor.of(name, values) for name, values in fields.items()]
        call = Call(b"loss", tensors(supplied), len(supplied), backward=True)
        call.wrt, call.freeze = texts(list(fields)), texts(list(self.parameters))
        self._refresh()
        with self._context(0) as context:
            self._library.call("forward", context, examples, ctypes.byref(call))
            losses = self._library.fetch("output", context, 0)
            seed = Tensor.of("seed", np.full(len(losses), 1 / len(losses)))
            self._library.call("backward", context, ctypes.byref(seed), 1)
            return float(losses.mean(dtype=np.float64)), {
                name: self._library.fetch("field_gradient", context, encode(name))
                for name in fields
            }

    def save(self, path: Path) -> None:
        """Writes the parameters, vocabularies and constants as safetensors."""
        self._library.call("save_weights", self._handle, encode(path))

    def load_weights(self, path: Path) -> None:
        """Replaces the parameters and vocabularies. A file that does not fit changes nothing."""
        before = self._vocabularies()
        self._library.call("load_weights", self._handle, encode(path))
        self._edits += 1
        self._numbering += before != self._vocabularies()

    def _vocabularies(self) -> list[list[str]]:
        return [self.vocabulary(name) for name in self.describe()["vocabularies"]]

    def _new_context(self, threads: int) -> Handle:
        return self._library.create("context", "context_new", self._handle, threads)

    @contextlib.contextmanager
    def _context(self, threads: int) -> Iterator[Handle]:
        """One that no other thread is using."""
        with self._lock:
            idle = self._idle.setdefault(threads, [])
            context = idle.pop() if idle else None
        if context is None or context.process != os.getpid():
            context = self._new_context(threads)
        try:
            yield context
        finally:
            idle.append(context)

    def _refresh(self) -> None:
        if self._shared:
            self._library.call("parameters_changed", self._handle)

    def _prepare(self, command: str, data: Readable, flags: dict[str, Any]) -> tuple[Handle, Any]:
        """The data, and the options of the call."""
        options = spell(flags)
        if isinstance(data, Data) and flags.get("vocab"):
            raise Error("error: the data is read already; give 'vocab' to the first read")
        examples = _data.read(self, data, [f"for={command}", *options])._handle_for(self)
        self._refresh()
        return examples, texts(["raw_tensors", *options])

    def _run(self, command: str, *arguments: object) -> list[Any]:
        return self._library.lines(command, self._handle, *arguments, dtype=self._dtype)

    def _memory(self, name: str) -> NDArray[Any]:
        tensor = Tensor()
        self._library.call("parameter", self._handle, encode(name), ctypes.byref(tensor))
        return tensor.view(owner=self._handle)


# What `train` passes on when it reads `dev`.
_READING_FLAGS = {"format", "tree_format", "attach", "skip_invalid", "binarize", "collapse_unary"}


class UnknownParameter(Error, KeyError):
    """Both what a mapping raises and what Espalier does."""

    __str__ = Exception.__str__


class Parameters(Mapping[str, NDArray[Any]]):
    """A model's parameters, by name."""

    __module__ = "espalier"

    def __init__(self, model: Model) -> None:
        self._model = model
        self._names = list(model.describe()["parameters"])

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __getitem__(self, name: str) -> NDArray[Any]:
        try:
            return self._model._memory(name).copy()
        except Error as error:
            raise (error if name in self else UnknownParameter(str(error))) from None

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        model, tensor = self._model, Tensor.of(name, values)
        try:
            model._library.call("set_parameter", model._handle, ctypes.byref(tensor))
        except Error as error:
            raise (error if name in self else UnknownParameter(str(error))) from None
        model._edits += 1

    def update(self, values: Mapping[str, ArrayLike]) -> None:
        """Sets each of these."""
        for name, array in values.items():
            self[name] = array


def compile(
    path: Path,
    defines: Mapping[str, Any] | None = None,
    precision: str | None = None,
    weights: Path | None = None,
    **flags: Any,
) -> Model:
    """Compiles a .esp file. Further flags, such as `seed` or `threads`, hold for every call."""
    options = spell({"define": defines, "precision": precision, "weights": weights, **flags})
    library = compiler()
    handle = library.create("model", "compile", ABI, encode(path), texts(options))
    return Model(library, handle, flags.get("threads"))


def load(path: Path, weights: Path | None = None, **flags: Any) -> Model:
    """Opens a library from `espalier build --emit lib`. It needs no compiler and no LLVM."""
    try:
        library = Library(FilePath(path).absolute())
        library.function("open")
    except (OSError, AttributeError) as error:
        raise Error(
            f"{os.fspath(path)}: error: expected a library from 'build --emit lib': {error}"
        ) from None
    model = Model(library, library.create("model", "open", ABI), flags.get("threads"))
    library.call("configure", model._handle, texts(spell(flags)))
    if weights is not None:
        model.load_weights(weights)
    return model
