"""Files that releases have written. Between them they use every class and field of their format.

Never edit or regenerate one: a new format gets new files, and the old ones must still open.
"""

import json
from pathlib import Path

import pytest

from sdax_hamilton_ir import dumps, loads, tooling


@pytest.mark.parametrize("name", ["graph-1.json", "plan-1.json"])
def test_a_saved_file_opens_whole(name):
    path = Path(__file__).with_name("fixtures") / name
    saved = loads(path.read_bytes())
    assert json.loads(dumps(saved)) == json.loads(path.read_bytes())
    assert tooling.diff(saved, loads(dumps(saved))) == ()
    assert "timeout 2.5 s, 3 retries" in tooling.to_dot(saved)
    assert tooling.upstream_columns(saved, "ids", "id") == (tooling.ColumnRef("rows", "id"),)
