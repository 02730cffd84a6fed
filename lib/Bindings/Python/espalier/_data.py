"""Examples that a model has read, and the things that it can read them from."""

from __future__ import annotations

import json
import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from espalier._capi import Error, Handle, texts

if TYPE_CHECKING:
    from espalier._model import Model

Path: TypeAlias = str | os.PathLike[str]
Readable: TypeAlias = "Data | Path | Iterable[Mapping[str, Any] | Path | Data]"


def _plain(value: Any) -> Any:
    """What JSON lacks: NumPy's and PyTorch's values, and other mappings."""
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a {type(value).__name__} has no form in JSON")


def _json_lines(records: Sequence[Any]) -> str:
    try:
        return "\n".join(json.dumps(record, default=_plain) for record in records)
    except (TypeError, ValueError, RecursionError) as error:
        raise Error(f"error: cannot read the records: {error}") from None


def _is_path(item: object) -> bool:
    return isinstance(item, os.PathLike) or (isinstance(item, str) and os.path.exists(item))


@dataclass(eq=False)
class Source:
    """Files or text, kept so that another model, with its own vocabularies, can read them too."""

    options: list[str]
    paths: Sequence[Path] = ()
    text: bytes = b""
    name: bytes = b"<text>"
    count: int | None = None  # Of examples, where that is known.
    handles: weakref.WeakKeyDictionary[Model, tuple[int, Handle]] = field(
        default_factory=weakref.WeakKeyDictionary
    )

    @classmethod
    def of(cls, items: Sequence[Any], options: list[str]) -> Source:
        if all(map(_is_path, items)):
            return cls(options, paths=items)
        if all(isinstance(item, Mapping) for item in items):
            return cls(options, text=_json_lines(items).encode(), name=b"<records>.jsonl")
        if not all(isinstance(item, str) for item in items):
            kinds = " and ".join(sorted({type(item).__name__ for item in items}))
            raise Error(f"error: expected all dicts, all trees as text or all paths, found {kinds}")
        # A tree of several lines, as in CoNLL-U, ends at an empty one.
        gap = "\n\n" if any("\n" in item or "\t" in item for item in items) else "\n"
        skips = "skip_invalid=true" in options
        text = gap.join(items).encode(errors="surrogatepass")
        return cls(options, text=text, count=None if skips else len(items))

    def read_by(self, model: Model) -> Handle:
        loads, handle = self.handles.get(model, (-1, None))
        if handle is not None and loads == model._numbering:
            return handle
        library, options = model._library, texts(self.options)
        if self.text:
            text = (self.text, c_size_t(len(self.text)), self.name)
            handle = library.create("data", "read_text", model._handle, *text, options)
        else:
            paths = (texts(self.paths), c_size_t(len(self.paths)))
            handle = library.create("data", "read_files", model._handle, *paths, options)
        found = library.function("data_size")(handle)
        if self.count not in (None, found):
            raise Error(f"error: expected {self.count} examples, but the data holds {found}")
        self.count = found
        self.handles[model] = (model._numbering, handle)
        return handle


class Data:
    """Examples from `Model.read`. Any index, slice, list of indices or mask gives more `Data`."""

    __module__ = "espalier"

    def __init__(self, source: Source, examples: NDArray[np.int64] | None = None) -> None:
        self._source = source
        self._examples = examples

    def __len__(self) -> int:
        return (self._source.count or 0) if self._examples is None else len(self._examples)

    def __repr__(self) -> str:
        return f"<espalier.Data of {len(self)} examples>"

    def __getitem__(self, index: slice | ArrayLike) -> Data:
        size = len(self)
        if isinstance(index, slice):
            chosen = np.arange(*index.indices(size), dtype=np.int64)
        else:
            given = np.asarray(index).ravel()
            if given.dtype == np.bool_ and len(given) == size:
                given = np.flatnonzero(given)
            if given.size and given.dtype.kind not in "iu":
                raise IndexError(f"expected integers, a slice or a mask of {size}, found {index!r}")
            if np.any((given < -size) | (given >= size)):
                raise IndexError(f"the data has {size} examples, so {index!r} is out of range")
            chosen = given.astype(np.int64) % max(size, 1)
        return Data(self._source, chosen if self._examples is None else self._examples[chosen])

    def __iter__(self) -> Iterator[Data]:
        return (self[i] for i in range(len(self)))

    def _numbers(self) -> NDArray[np.int64]:
        return np.arange(len(self), dtype=np.int64) if self._examples is None else self._examples

    def _handle_for(self, model: Model) -> Handle:
        whole = self._source.read_by(model)
        if self._examples is None:
            return whole
        examples = (c_void_p(self._examples.ctypes.data), c_size_t(len(self)))
        return model._library.create("data", "data_select", whole, *examples)


def read(model: Model, what: Readable, options: list[str]) -> Data:
    if isinstance(what, Data):
        return what
    if isinstance(what, str | os.PathLike):
        source = Source(options, paths=[what])
    elif isinstance(what, Mapping) or not isinstance(what, Iterable):
        raise Error(f"error: expected a path or a list of records, found {type(what).__name__}")
    else:
        items: list[Any] = list(what)
        if items and all(isinstance(item, Data) for item in items):
            if any(item._source is not items[0]._source for item in items):
                raise Error("error: only examples of one read can be joined; read them together")
            return Data(items[0]._source, np.concatenate([item._numbers() for item in items]))
        source = Source.of(items, options)
    source.read_by(model)
    return Data(source)
