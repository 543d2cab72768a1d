import asyncio
import sys

import pytest

from sdax_hamilton import Driver, GraphError
from sdax_hamilton_dataframe import Table, col, portable
from sdax_hamilton_ir import read_allowlist
from sdax_hamilton_ir.transforms import installed_compilers, load_compiler

ACME = """
import asyncio
from sdax_hamilton_ir import tables
from sdax_hamilton_ir.transforms import *

class Rows(list): ...

class Acme(TransformCompiler):
    info = CompilerInfo(
        name="acme", version="1.2", engine="acme", protocol={protocol},
        capabilities=Capabilities(profiles=[KERNEL], eager=True),
    )
    def owns(self, frame): return isinstance(frame, Rows)
    def schema(self, frame): return tables.Schema("", (tables.Column("n", tables.INT64),))
    def compile(self, program): return Compiled(str(program), program)
    async def execute(self, compiled, *, inputs, parameters):
        await asyncio.sleep(0.001)
        return {{"": Rows(n for n in inputs["t"] if n > parameters["floor"])}}
"""
ALLOWED = ["acme>=1,<2", "aaa-broken==1.2"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(name, source):
        module = name.replace("-", "_")
        (tmp_path / f"{module}.py").write_text(source)
        (info := tmp_path / f"{module}-1.2.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.2\n")
        points = f"[sdax_hamilton.transform_compilers]\n{name} = {module}:Acme\n"
        (info / "entry_points.txt").write_text(points)
        monkeypatch.syspath_prepend(tmp_path)

    yield install
    for module in ("acme", "aaa_broken"):
        sys.modules.pop(module, None)


@portable(plugin_allowlist=ALLOWED)
def above(t: Table, floor: int) -> Table:
    return t.filter(col("n") > floor)


@pytest.mark.parametrize("allowlist", [None, ["acme>=2"], ["other==1.2"]])
def test_a_compiler_is_listed_but_not_imported_unless_allowed(install, module_of, allowlist):
    install("acme", ACME.format(protocol=1))
    assert {"acme", "pandas", "polars"} <= {plugin.name for plugin in installed_compilers()}
    with pytest.raises(GraphError, match="plugin-not-allowed"):
        Driver(module_of(above), engine="acme", plugin_allowlist=allowlist)
    assert "acme" not in sys.modules


async def test_an_engine_that_awaits_works_beside_a_broken_one(install, module_of):
    install("acme", ACME.format(protocol=1))
    install("aaa-broken", "raise OSError('no licence')")
    with pytest.raises(GraphError, match=r"aaa-broken 1\.2 is broken: OSError: no licence"):
        load_compiler("aaa-broken", read_allowlist(ALLOWED))
    rows = __import__("acme").Rows([1, 2, 3])
    plan = Driver(module_of(above), plugin_allowlist=ALLOWED).prepare("above")
    assert await plan.execute(inputs={"t": rows, "floor": 1}) == {"above": [2, 3]}
    assert asyncio.get_running_loop() and above(rows, 2) == [3]

    @portable(plugin_allowlist=ALLOWED)
    def ordered(t: Table) -> Table:
        return t.sort("n").select(col("n").abs())

    with pytest.raises(GraphError, match=r"(?s)does not support sort.*does not support abs"):
        ordered(rows)


def test_an_engine_that_fails_on_anothers_frame_is_passed_over(install, module_of, caplog):
    source = ACME.format(protocol=1)
    install("acme", source)
    broken = source.replace('"acme"', '"aaa-broken"').replace("isinstance(frame, Rows)", "frame.x")
    install("aaa-broken", broken)
    plan = Driver(module_of(above), plugin_allowlist=ALLOWED).prepare("above")
    assert plan.run(inputs={"t": __import__("acme").Rows([1, 2]), "floor": 1}) == {"above": [2]}
    assert "aaa-broken 1.2 is broken: owns() raised AttributeError" in caplog.text


def test_another_protocol_version_is_refused(install):
    install("acme", ACME.format(protocol=2))
    with pytest.raises(GraphError, match="speaks protocol 2"):
        load_compiler("acme", read_allowlist(ALLOWED))
