"""Examples that a model has read, and the things that it can read them from."""

from __future__ import annotations

import json
import os
import pathlib
import re
import stat
import uuid
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from ctypes import c_size_t, c_void_p
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from espalier._capi import Error, Handle, texts

if TYPE_CHECKING:
    from espalier._model import Model

Path: TypeAlias = str | os.PathLike[str]
Readable: TypeAlias = "Data | Path | Iterable[Mapping[str, Any] | Path | Data]"


# No tree ends in an extension, or is one word with a slash in it.
_FILE_NAME = re.compile(r"[^\n\t]*\.[A-Za-z]\w*|(?=..)[^\s()\[\]{};]*/[^\s()\[\]{};]*")


def _are_paths(items: Sequence[Any]) -> bool:
    """One path makes paths of all, so that a mistyped one is an error and not a tree of one word.

    Beside a tree with brackets, a plain word is a tree even if a file has its name.
    """
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return False
    if any(not isinstance(item, str) or _FILE_NAME.fullmatch(item) for item in items):
        return True
    texts = (item for item in items if not os.path.exists(item))
    return any(map(os.path.exists, items)) and not any(re.search(r"[(\[{;\t]", t) for t in texts)


def paths_of(what: Data | list[Any] | None) -> list[str]:
    """The files and folders that it names, or that it was read from."""
    if isinstance(what, Data):
        return [os.path.join(what._source.folder, path) for path in what._source.paths]
    return [os.fspath(path) for path in what] if what and _are_paths(what) else []


def passing_over(paths: Iterable[Path], folders: Iterable[str]) -> list[str]:
    """The options that keep a search of the folders away from those of the paths that they hold."""
    roots = {os.path.realpath(folder) for folder in folders if os.path.isdir(folder)}
    held = (pathlib.Path(path).absolute() for path in paths)
    return [
        f"without={path}"
        for path in held
        if any(
            os.path.realpath(above) in roots for above in (*path.parents, *path.resolve().parents)
        )
    ]


def _stamp(path: Path) -> tuple[int, ...] | None:
    """What changes when a file does. A pipe, which gives its data only once, has no stamp."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns) if is_file else None


def _files_under(path: Path) -> list[str]:
    """Of a folder, all but those that a run may write while the data stays the same."""
    if not os.path.isdir(path):
        return [os.fspath(path)]
    files = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    return [
        file
        for file in files
        if _stamp(file) and not file.endswith((".safetensors", ".svg", ".log", ".lock"))
    ]


_sources: weakref.WeakValueDictionary[str, Source] = weakref.WeakValueDictionary()


@dataclass(eq=False)
class Source:
    """Files or text, kept so that they can be read again with other vocabularies."""

    options: list[str]
    paths: Sequence[Path] = ()
    text: bytes = b""
    name: bytes = b"<text>"
    count: int | None = None  # Of examples, where that is known.
    detached: bool = False  # Whether a record held a tensor that requires grad.
    stamps: dict[str, tuple[int, ...] | None] | None = None  # By file, at the first read.
    folder: str = ""  # The working directory then.
    token: str = field(default_factory=lambda: uuid.uuid4().hex)  # The same in every process.

    def __post_init__(self) -> None:
        self.handles: weakref.WeakKeyDictionary[Model, tuple[int, Handle]]
        self.handles = weakref.WeakKeyDictionary()
        self.process = os.getpid()
        _sources[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        """A forked worker does not send its parent's text back with every batch."""
        inherited = self.text and self.process != os.getpid()
        return _unpickle, (
            self.token,
            None if inherited else [getattr(self, f.name) for f in fields(self)],
        )

    @classmethod
    def of(cls, items: Sequence[Any], options: list[str], skips: bool) -> Source:
        if _are_paths(items):
            return cls(options, paths=items)
        if all(isinstance(item, Mapping) for item in items):
            source = cls(options, name=b"<records>.jsonl")
            try:
                lines = [json.dumps(record, default=source._plain) for record in items]
            except (TypeError, ValueError, RecursionError) as error:
                raise Error(f"error: cannot read the records: {error}") from None
            source.text = "\n".join(lines).encode()
            return source
        if not all(isinstance(item, str) for item in items):
            kinds = " and ".join(sorted({type(item).__name__ for item in items}))
            raise Error(f"error: expected all dicts, all trees as text or all paths, found {kinds}")
        # A tree of several lines, as in CoNLL-U, ends at an empty one.
        gap = "\n\n" if any("\n" in item or "\t" in item for item in items) else "\n"
        text = gap.join(items).encode(errors="surrogatepass")
        return cls(options, text=text, count=None if skips else len(items))

    def _plain(self, value: Any) -> Any:
        """What JSON lacks: NumPy's and PyTorch's values, and other mappings."""
        if isinstance(value, Mapping):
            return dict(value)
        if not hasattr(value, "tolist"):
            raise TypeError(f"a {type(value).__name__} has no form in JSON")
        self.detached |= getattr(value, "requires_grad", False)
        return value.tolist()

    def _unchanged_paths(self) -> Sequence[Path]:
        """The paths, which must still hold what they did at the first read."""
        if self.stamps is None:
            self.stamps = {file: _stamp(file) for path in self.paths for file in _files_under(path)}
            self.folder = os.path.realpath(".")
            return self.paths
        for file, stamp in self.stamps.items():
            if stamp is None or stamp != _stamp(os.path.join(self.folder, file)):
                raise Error(
                    f"{file}: error: the data must be read again, with other vocabularies, but "
                    "this no longer holds what was read; read it anew"
                )
        moved = self.folder != os.path.realpath(".")
        return [os.path.join(self.folder, path) if moved else path for path in self.paths]

    def read(self, model: Model, *more: str) -> Handle:
        """`more` are options for this read alone."""
        count = [] if self.count is None else [f"examples={self.count}"]
        library, options = model._library, texts([*self.options, *more, *count])
        if self.text:
            # The mark keeps `encoding`, which is for files, from applying to a str.
            marked = "\ufeff".encode() + self.text
            text = (marked, c_size_t(len(marked)), self.name)
            handle = library.create("data", "read_text", model._handle, *text, options)
        else:
            paths = (texts(self._unchanged_paths()), c_size_t(len(self.paths)))
            handle = library.create("data", "read_files", model._handle, *paths, options)
        self.count = library.function("data_size")(handle)
        if not model._fixed and model._observe():
            model._settler = self.token
        self.handles[model] = (model._numbering, handle)
        return handle

    def handle_for(self, model: Model) -> Handle:
        numbering, handle = self.handles.get(model, (-1, None))
        if handle is not None and numbering == model._numbering:
            return handle
        return self.read(model, "settle=false")


def _unpickle(token: str, values: list[Any] | None) -> Source:
    if source := _sources.get(token):
        return source
    if values is None:
        raise Error("error: the examples are part of data that this process has not read")
    return Source(*values)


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

    @staticmethod
    def join(parts: Sequence[Data]) -> Data:
        """The batch of these parts of one read: a `collate_fn` that needs no model."""
        if not parts:
            raise Error("error: the data has no examples")
        if any(part._source is not parts[0]._source for part in parts):
            raise Error("error: only examples of one read can be joined; read them together")
        return Data(parts[0]._source, np.concatenate([part._numbers() for part in parts]))

    def _numbers(self) -> NDArray[np.int64]:
        return np.arange(len(self), dtype=np.int64) if self._examples is None else self._examples

    def _handle_for(self, model: Model) -> Handle:
        whole = self._source.handle_for(model)
        if self._examples is None:
            return whole
        examples = (c_void_p(self._examples.ctypes.data), c_size_t(len(self)))
        return model._library.create("data", "data_select", whole, *examples)


def gather(what: Readable) -> Data | list[Any]:
    """The data, if it has been read; or else its paths or records."""
    if isinstance(what, Data):
        return what
    if isinstance(what, str):
        return [_Named(what)]
    if isinstance(what, os.PathLike):
        return [what]
    if isinstance(what, Mapping) or not isinstance(what, Iterable):
        raise Error(f"error: expected a path or a list of records, found {type(what).__name__}")
    items: list[Any] = list(what)
    return Data.join(items) if items and all(isinstance(item, Data) for item in items) else items


@dataclass(frozen=True)
class _Named:
    """A string that is surely a path. pathlib would respell it."""

    name: str

    def __fspath__(self) -> str:
        return self.name
