"""Files that releases have written. Between them they use every class and field of their format.

Never edit or regenerate one: a new format gets new files, and the old ones must still open.
"""

import json
import typing
from pathlib import Path

import attrs
import pytest

from sdax_hamilton_ir import Plan, dumps, loads, tooling

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.mark.parametrize("name", ["graph-1.json", "plan-1.json"])
def test_a_saved_file_opens_whole(name):
    path = FIXTURES / name
    saved = loads(path.read_bytes())
    assert json.loads(dumps(saved)) == json.loads(path.read_bytes())
    assert tooling.diff(saved, loads(dumps(saved))) == ()
    assert "timeout 2.5 s, 3 retries" in tooling.to_dot(saved)
    assert tooling.upstream_columns(saved, "ids", "id") == (tooling.ColumnRef("rows", "id"),)


def declared(annotation, found):
    if isinstance(annotation, type) and attrs.has(annotation):
        if (annotation, None) not in found:
            found.add((annotation, None))
            for field in saved_fields(attrs.resolve_types(annotation)):
                found.add((annotation, field.name))
                declared(field.type, found)
    else:
        for part in typing.get_args(annotation):
            declared(part, found)
    return found


def saved_fields(cls):
    return [field for field in attrs.fields(cls) if not field.metadata.get("live")]


def used(value):
    if attrs.has(cls := type(value)):
        yield cls, None
        for field in saved_fields(cls):
            part = getattr(value, field.name)
            if part != field.default and part != {}:
                yield cls, field.name
            yield from used(part)
    elif isinstance(value, tuple | dict):
        for part in value.values() if isinstance(value, dict) else value:
            yield from used(part)


def test_the_saved_files_use_every_class_and_field():
    documents = tuple(loads(path.read_bytes()) for path in FIXTURES.glob("*.json"))
    assert declared(Plan, set()) - set(used(documents)) == set()
