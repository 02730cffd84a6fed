"""A model, its parameters, and the commands as methods."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path as FilePath
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from espalier._capi import (
    ABI,
    Call,
    Error,
    Handle,
    Library,
    Tensor,
    compiler,
    emitted,
    encode,
    tensors,
    texts,
)
from espalier._data import Data, Path, Readable, Source, gather, passing_over, paths_of
from espalier._options import NEEDS, READING, spell

_OUTPUTS = "output", "log", "plot"


class Holder(Protocol):
    """Whatever holds a model's parameters in its place, as its PyTorch modules do."""

    def lend(self, writes: bool) -> contextlib.AbstractContextManager[None]:
        """Gives the model the values for one call, and takes what the call `writes`."""

    def follow(self) -> None:
        """Takes the model's values after its vocabularies have changed."""


class Model:
    """From `compile` or `load`. Keywords are the command line's flags, with `_` for `-`.

    Every method that takes data takes whatever `read` does. Threads may share a model.
    """

    __module__ = "espalier"

    def __init__(self, library: Library, handle: Handle, file: Path | None = None) -> None:
        self._library, self._handle = library, handle
        self._file = file  # That of an emitted library.
        self._description = self.describe()  # As it was when the vocabularies last changed.
        self._dtype = np.float32 if self._description["precision"] == "f32" else np.float64
        self._idle: dict[int, list[Handle]] = {}  # Contexts, by their number of threads.
        self._holder: Holder | None = None
        self._settler = ""  # The token of the source that the vocabularies came from.
        self._numbering = 0  # How often vocabularies that had texts were replaced.
        self._edits = 0  # How often this object changed the parameters.

    def __reduce__(self) -> str:
        raise TypeError("a compiled model cannot be pickled or copied; save its weights")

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
        for key in spell(flags):
            if (key := key.partition("=")[0]) not in READING:
                known = ", ".join(sorted(READING))
                raise Error(f"error: '{key}' is not an option of 'read', which takes {known}")
        what = gather(data)
        if isinstance(what, Data):
            _refuse_reading_flags(flags)
            return what
        return self._read(what, flags)

    def train(
        self, data: Readable, *, dev: Readable | None = None, **flags: Any
    ) -> list[dict[str, Any]]:
        """Trains with a new optimiser, and returns a record for each epoch.

        Ctrl-C stops it between two steps, and the model keeps the weights that it had reached.
        """
        what, held = gather(data), None if dev is None else gather(dev)
        if isinstance(what, Data) and flags.get("vocab"):
            _refuse_reading_flags({"vocab": flags["vocab"]})
        reading = {key: flags[key] for key in flags.keys() & READING - {"vocab"}}
        options = _without(READING, flags)
        if held is None and "dev" in self._description["options"]:
            options |= reading  # The library reads that data by itself.
        elif isinstance(what, Data) and not isinstance(held, list):
            _refuse_reading_flags(flags)

        for key in _OUTPUTS:
            self._check_output(flags.get(key))
        paths, dev_paths = paths_of(what), paths_of(held)
        if isinstance(what, Data):
            self._check_held_out(what, passing_over(dev_paths, paths))
            if not self._is_settled_by(what):
                what._source.read(self, "settle")
        else:
            vectors = [pair.split("=", 2)[-1] for pair in spell({"vectors": flags.get("vectors")})]
            without = passing_over([*dev_paths, *vectors], paths)
            what = self._read(what, flags, "for=train", "settle", *without)
        examples, scored = what._handle_for(self), None
        if held is not None:
            scored = self._examples(held, reading, "for=eval", *passing_over(paths, dev_paths))
        stop = ctypes.c_int()
        arguments = (examples, scored, _raw(options), ctypes.byref(stop))
        # Python handles signals only between its own instructions, so this thread just waits.
        with self._current(writes=True), ThreadPoolExecutor(1) as worker:
            try:
                run = worker.submit(self._run, "train", *arguments)
                while not wait([run], timeout=0.1).done:
                    pass
            finally:
                stop.value = 1
        return run.result()

    def eval(self, data: Readable, **flags: Any) -> dict[str, Any]:
        """The loss and the metrics."""
        return self._score("eval", data, flags)

    def grad(self, data: Readable, **flags: Any) -> dict[str, Any]:
        """The loss and its gradient; with `wrt`, `by_node` or `check`, those results too."""
        return self._score("grad", data, flags)

    def predict(self, data: Readable, **flags: Any) -> list[dict[str, Any]]:
        """The outputs of each example."""
        threads = int(flags.pop("threads", None) or 0)
        examples, options = self._prepare("predict", data, flags)
        with self._current(), self._context(threads) as context:
            return self._library.lines("predict", context, examples, options, dtype=self._dtype)

    def value_and_grad(
        self, data: Readable, /, **fields: ArrayLike
    ) -> tuple[float, dict[str, NDArray[Any]]]:
        """The mean loss with these `real` fields in place of the data's, and its gradient for each.

        A field has a row for each example, or for each node that has it, in pre-order.
        """
        examples = self._examples(gather(data), {}, "settle=false")
        supplied = [Tensor.of(name, values) for name, values in fields.items()]
        call = Call(b"loss", tensors(supplied), len(supplied), backward=True)
        call.wrt, call.freeze = texts(list(fields)), texts(list(self.parameters))
        with self._current(), self._context(0) as context:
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
        self._check_output(path)
        with self._current():
            self._library.call("save_weights", self._handle, encode(path))

    def load_weights(self, path: Path) -> None:
        """Replaces the parameters and vocabularies. A file that does not fit changes nothing."""
        try:
            with self._current(writes=True):
                self._library.call("load_weights", self._handle, encode(path))
        finally:
            self._observe()

    @property
    def _fixed(self) -> bool:
        """Whether the vocabularies were last seen to be beyond the reach of any data."""
        return all(words["fixed"] for words in self._description["vocabularies"].values())

    def _observe(self) -> bool:
        """Notices whether the last call changed the vocabularies."""
        before, self._description = self._description, self.describe()
        if before["numbering"] == self._description["numbering"]:
            return False
        self._numbering += all(words["settled"] for words in before["vocabularies"].values())
        self._settler = ""
        if self._holder:
            self._holder.follow()
        return True

    def _is_settled_by(self, data: Data) -> bool:
        """Or else by something that no training data can overrule."""
        self._observe()
        return self._fixed or data._source.token == self._settler

    def _check_held_out(self, data: Data, without: list[str]) -> None:
        """The data must have as many examples when its folders are read `without` that of `dev`."""
        try:
            if without:
                data._source.read(self, "settle=false", *without)
        except Error as error:
            raise Error(
                f"{without[0].partition('=')[2]}: error: the training data was read from a folder "
                "that includes this development data; give `train` the folder's path instead"
            ) from error

    def _check_output(self, path: Path | None) -> None:
        """The library guards its other inputs, but not its own file: it was loaded from a copy."""
        with contextlib.suppress(OSError, ValueError):
            if path and self._file and os.path.samefile(path, self._file):
                raise Error(
                    f"{os.fspath(path)}: error: this file is also an input, and would be lost; "
                    "write to another"
                )

    def _new_context(self, threads: int) -> Handle:
        return self._library.create("context", "context_new", self._handle, threads)

    @contextlib.contextmanager
    def _context(self, threads: int) -> Iterator[Handle]:
        """One that no other thread is using."""
        idle = self._idle.setdefault(threads, [])
        try:
            context = idle.pop()
        except IndexError:
            context = self._new_context(threads)
        try:
            yield context
        finally:
            idle.append(context)

    def _current(self, writes: bool = False) -> contextlib.AbstractContextManager[None]:
        """Every call that reads the parameters, or `writes` them, is made under this."""
        self._edits += writes
        return self._holder.lend(writes) if self._holder else contextlib.nullcontext()

    def _read(self, items: list[Any], flags: Mapping[str, Any], *more: str) -> Data:
        skips = flags.get("skip_invalid", "skip_invalid" in self._description["options"])
        source = Source.of(
            items, spell({key: flags[key] for key in flags if key in READING}), skips
        )
        source.read(self, *more, *spell({key: flags[key] for key in flags if key in NEEDS}))
        return Data(source)

    def _examples(self, what: Data | list[Any], flags: Mapping[str, Any], *more: str) -> Handle:
        data = what if isinstance(what, Data) else self._read(what, flags, *more)
        return data._handle_for(self)

    def _prepare(self, command: str, data: Readable, flags: dict[str, Any]) -> tuple[Handle, Any]:
        """The data, and the options of the call."""
        if isinstance(what := gather(data), Data):
            _refuse_reading_flags(flags)
        return self._examples(what, flags, f"for={command}"), _raw(_without(READING, flags))

    def _score(self, command: str, data: Readable, flags: dict[str, Any]) -> dict[str, Any]:
        arguments = self._prepare(command, data, flags)
        with self._current():
            result: dict[str, Any] = self._run(command, *arguments)[0]
        return result

    def _run(self, command: str, *arguments: object) -> list[Any]:
        return self._library.lines(command, self._handle, *arguments, dtype=self._dtype)

    def _memory(self, name: str) -> NDArray[Any]:
        tensor = Tensor()
        self._library.call("parameter", self._handle, encode(name), ctypes.byref(tensor))
        return tensor.view(owner=self._handle)


def _without(keys: set[str], flags: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in flags.items() if key not in keys}


def _raw(flags: Mapping[str, Any]) -> Any:
    """The options of a call whose tensors are to come as arrays."""
    return texts(["raw_tensors", *spell(flags)])


def _refuse_reading_flags(flags: Mapping[str, Any]) -> None:
    for key, value in flags.items():
        if key in READING and spell({key: value}):
            raise Error(f"error: the data is read already; give '{key}' to the first read")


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
            with self._model._current():
                return self._model._memory(name).copy()
        except Error as error:
            raise (error if name in self else UnknownParameter(str(error))) from None

    def __setitem__(self, name: str, values: ArrayLike) -> None:
        model, tensor = self._model, Tensor.of(name, values)
        try:
            with model._current(writes=True):
                model._library.call("set_parameter", model._handle, ctypes.byref(tensor))
        except Error as error:
            raise (error if name in self else UnknownParameter(str(error))) from None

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
    return Model(library, handle)


def load(path: Path, weights: Path | None = None, **flags: Any) -> Model:
    """Opens a library from `espalier build --emit lib`. It needs no compiler and no LLVM."""
    try:
        library = emitted(FilePath(path))
        library.function("open")
    except (OSError, AttributeError) as error:
        raise Error(
            f"{os.fspath(path)}: error: expected a library from 'build --emit lib': {error}"
        ) from None
    handle = library.create("model", "open", ABI)
    library.call("configure", handle, texts(spell(flags)))
    model = Model(library, handle, FilePath(path).absolute())
    for key in _OUTPUTS:
        model._check_output(flags.get(key))
    if weights is not None:
        model.load_weights(weights)
    return model
