"""The function of a load node."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve

from sdax_hamilton_ir import Node, tables, types

from ..checking import TableCheck
from ..errors import SchemaError
from ..frames import Frame
from ..transforms.predicates import keep_rows, widened_for
from .footers import Piece, Survey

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

    def preflight(self, supplied: Mapping[str, Any]) -> None:
        """Check the footers, unless the path is one that a node has yet to work out."""
        if self._key is None or self._key in supplied:
            self._survey(self._scan.path or "" if self._key is None else supplied[self._key])

    def __call__(self, path: Location | None = None, **needs: Any) -> Any:
        location = self._scan.path or "" if path is None else path
        schema, pieces = self._survey(location)  # Again, since the files may have changed.
        schema = self._schema or schema
        # Constraints wait for the whole table, as `unique` must.
        bare = tuple(evolve(column, constraints=()) for column in schema.columns)
        shape = evolve(schema, columns=bare, checks=())
        parts = [self._read(piece, shape, needs) for piece in pieces]
        # To pandas, a NaN that was read is a null.
        known = None if self._adapter.lenient else shape
        whole = TableCheck(schema, f"The source {os.fspath(location)!r}", "supplied", known)
        return whole(self._adapter.join(parts, schema))

    def _read(self, piece: Piece, shape: tables.Schema, needs: Mapping[str, Any]) -> Any:
        first, *others = piece.part.files
        subject = f"The file {first!r}" + (f", or one of the next {len(others)}," if others else "")
        # On an eager frame, counting nulls costs nothing.
        check = TableCheck(shape, subject, "argument", piece.proven if self._adapter.lazy else None)
        try:
            with _naming(subject):
                frame = self._adapter.read(piece.part, self._scan, **needs)
                if self._scan.filter and not self._adapter.filters:
                    frame = keep_rows(frame, self._scan.filter)
                return check(frame)
        except Exception:
            for file in piece.part.files if others else ():  # To say which one is at fault.
                self._read(evolve(piece, part=evolve(piece.part, files=(file,))), shape, needs)
            raise


@contextlib.contextmanager
def _naming(subject: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if not isinstance(error, SchemaError):
            error.add_note(f"{subject} could not be read.")
        raise
