"""The function of a load node."""

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import Node, tables, types

from ..checking import TableCheck
from ..errors import SchemaError
from ..frames import Frame
from ..rules import NoNulls, Rule
from ..transforms.predicates import keep_rows, widened_for
from .footers import Found, Piece, Survey

Location = str | os.PathLike[str]


class SourceReader:
    """Reads the table that `node` stands for, as a frame of `adapter`'s engine."""

    def __init__(self, node: Node, table: types.Table, adapter: type[Frame]) -> None:
        assert table.scan
        self._scan = table.scan
        self._adapter = adapter
        self._schema = stored = table.schema
        if stored and table.scan.filter:
            stored = widened_for(stored, table.scan.filter)
        self._survey = Survey(node.name, node.span, stored, filtered=bool(table.scan.filter))
        self._key = None if table.scan.path_from is None else node.dependencies[0]
        self._latest: tuple[Found, Callable[..., Any]] | None = None

    def preflight(self, supplied: Mapping[str, Any]) -> None:
        """Check the footers, unless the path is one that a node has yet to work out."""
        if self._key is None or self._key in supplied:
            self._survey(self._scan.path or "" if self._key is None else supplied[self._key])

    def __call__(self, path: Location | None = None, **needs: Any) -> Any:
        location = self._scan.path or "" if path is None else path
        found = self._survey(location)  # Again, since the files may have changed.
        if (latest := self._latest) is None or latest[0] is not found:
            latest = self._latest = found, self._prepared(found, location)
        return latest[1](**needs)

    def _prepared(self, found: Found, location: Location) -> Callable[..., Any]:
        schema, adapter = self._schema or found.schema, self._adapter
        # Constraints wait for the whole table, as `unique` must.
        bare = tuple(evolve(column, constraints=()) for column in schema.columns)
        shape = evolve(schema, columns=bare, checks=())
        readers = [_PieceReader(adapter, self._scan, p, shape) for p in found.pieces]
        # To pandas, a NaN that was read is a null.
        floats = {c.name for c in bare if c.type in (*tables.FLOATS, tables.ANY) and not c.nullable}
        doubted = floats if adapter.lenient else set()
        tested = {name for check in schema.checks for name in check.predicate.columns} | doubted
        left = tuple(c for c in schema.columns if c.constraints or c.name in tested)
        known = evolve(shape, columns=tuple(c for c in bare if c.name not in doubted))
        subject = f"The source {os.fspath(location)!r}"
        whole = TableCheck(evolve(schema, columns=left), subject, "supplied", known)

        def read(**needs: Any) -> Any:
            frame = adapter.join([reader(needs) for reader in readers], schema)
            return whole(frame) if left else frame

        return functools.cache(read) if adapter.reusable else read


class _PieceReader:
    """Reads one piece, and holds it to the types and nullability of `shape`."""

    def __init__(
        self, adapter: type[Frame], scan: tables.Scan, piece: Piece, shape: tables.Schema
    ) -> None:
        self._adapter, self._scan, self._piece, self._shape = adapter, scan, piece, shape
        first, *others = piece.part.files
        subject = f"The file {first!r}" + (f", or one of the next {len(others)}," if others else "")
        # On an eager frame, counting nulls costs nothing.
        self._check = TableCheck(shape, subject, "argument", piece.proven if adapter.lazy else None)
        trusted = (c for c in shape.columns if not (c.nullable or piece.proven[c.name].nullable))
        self._trusted = [Rule(column, NoNulls()) for column in trusted] if adapter.lazy else []

    def __call__(self, needs: Mapping[str, Any]) -> Any:
        adapter, scan, part = self._adapter, self._scan, self._piece.part
        try:
            frame = adapter.read(part, scan, **needs)
            if scan.filter and not adapter.filters:
                frame = keep_rows(frame, scan.filter)
            frame = self._check(frame)
        except Exception as error:
            for file in part.files if part.files[1:] else ():  # To say which one is at fault.
                piece = evolve(self._piece, part=evolve(part, files=(file,)))
                _PieceReader(adapter, scan, piece, self._shape)(needs)
            if not isinstance(error, SchemaError):
                error.add_note(f"{self._check.subject} could not be read.")
            raise
        return adapter(frame).reassure(self._trusted, self._check.error) if self._trusted else frame
