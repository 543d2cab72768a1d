import json
import subprocess
import sys

import pytest
from hamilton import driver as stock

from sdax_hamilton import Driver, GraphError

pytestmark = pytest.mark.xdist_group("spark")

HEADER = """
import pandas as pd
from hamilton.function_modifiers import *
from hamilton.htypes import column
from hamilton.plugins import h_spark
from pyspark.sql import Column, DataFrame, SparkSession
from sdax_hamilton import Acquisition, execution, resource, shutdown
"""

COLUMNS = """
def _steps():
    def doubled(id: int, extra: int = 1) -> int:
        return 2 * id + extra

    def scaled(doubled: pd.Series, factor: float) -> column[pd.Series, "double"]:
        return doubled * factor

    @parameterize(near={"by": value(1)}, far={"by": source("distance")})
    def moved(id: int, by: int) -> int:
        return id + by

    @h_spark.require_columns("scaled", "near")
    def total(frame: DataFrame) -> Column:
        return frame.scaled + frame.near

    @config.when(style="plain")
    def label__plain(id: int, doubled: int) -> str:
        return f"{id}:{doubled}"

    return doubled, scaled, moved, total, label__plain

def rows(spark: SparkSession) -> DataFrame:
    return spark.range(3)

@h_spark.with_columns(
    *_steps(), columns_to_pass=["id"], select=["total", "far", "label"], config_required=["style"]
)
def wide(rows: DataFrame) -> DataFrame:
    return rows

def _native():
    def negated(whole: DataFrame) -> Column:
        return -whole.total

    return negated

@h_spark.select(_native(), pass_dataframe_as="whole", output_cols=["negated"])
def narrow(wide: DataFrame) -> DataFrame:
    return wide
"""


@pytest.fixture
def flow(module_from):
    return lambda source: module_from(HEADER + source)


def test_results_equal_stock_hamiltons_and_no_job_is_started(spark, jobs, flow):
    config, wanted = {"style": "plain"}, ["wide", "narrow"]
    inputs = {"spark": spark, "factor": 0.5, "distance": 10}
    ours = Driver(flow(COLUMNS), config=config).prepare(wanted).run(inputs=inputs)
    assert jobs.started == 0
    theirs = stock.Builder().with_modules(flow(COLUMNS)).with_config(config).build()
    for name, frame in theirs.execute(wanted, inputs=inputs).items():
        assert ours[name].schema == frame.schema
        assert ours[name].collect() == frame.collect()
    assert ours["wide"].columns[0] == "id"


def test_decorators_work_in_subdags_between_a_load_and_a_save(session, flow, tmp_path):
    module = flow("""
def _steps():
    def shifted(id: int, by: int) -> int:
        return id + by

    @h_spark.with_columns(shifted, columns_to_pass=["id"])
    def moved(rows: DataFrame) -> DataFrame:
        return rows

    return moved

@load_from.csv(path=source("given"), spark=source("spark"))
def rows(loaded: DataFrame) -> DataFrame:
    return loaded

@subdag(_steps(), inputs={"by": value(10)})
def far(moved: DataFrame) -> DataFrame:
    return moved

@subdag(_steps(), inputs={"by": value(1)})
def near(moved: DataFrame) -> DataFrame:
    return moved

@save_to.json(path=source("target"), output_name_="saved")
def both(near: DataFrame, far: DataFrame) -> DataFrame:
    return near.union(far)
""")
    (given := tmp_path / "given.csv").write_text("id\n1\n2\n")
    plan = Driver(module).prepare("saved")
    inputs = {"spark": session, "given": str(given), "target": str(tmp_path / "out")}
    plan.run(inputs=inputs)
    with pytest.raises(Exception, match="PATH_ALREADY_EXISTS"):
        plan.run(inputs=inputs)
    lines = [line for file in tmp_path.glob("out/*.json") for line in file.read_text().split()]
    assert sorted(json.loads(line)["shifted"] for line in lines) == [2, 3, 11, 12]


@pytest.mark.parametrize(
    ("step", "after", "code"),
    [
        ("@execution(retries=1)\ndef", "", "managed-udf"),
        ("async def", "", "async-udf"),
        ("def", "@shutdown(of=_step)", "managed-udf"),
        ("def", "@shutdown(of=_step, target_='wide._step')", "managed-udf"),
    ],
)
def test_what_a_udf_cannot_have_is_a_diagnostic(flow, step, after, code):
    module = flow(f"""
{step} _step(id: int) -> int: ...

{after}
def close(acquired: Acquisition) -> None: ...

@h_spark.with_columns(_step, columns_to_pass=["id"])
def wide(rows: DataFrame) -> DataFrame: ...
""")
    with pytest.raises(GraphError) as caught:
        Driver(module)
    assert [fault.code for fault in caught.value.diagnostics] == [code]


def test_a_udf_whose_column_is_missing_says_so(spark, flow):
    module = flow("""
def _step(id: int, other: int) -> int: ...

@h_spark.with_columns(_step, columns_to_pass=["id", "other"])
def wide(rows: DataFrame) -> DataFrame: ...
""")
    with pytest.raises(Exception, match="`other` cannot be resolved"):
        Driver(module).prepare("wide").run(inputs={"rows": spark.range(1)})


CLUSTER = """
import asyncio, functools, json, os, sys, time
from sdax_hamilton import Driver

@resource
def spark(settings: dict) -> SparkSession:
    session = SparkSession.builder.master("local-cluster[1,1,512]").config(map=settings)
    with session.config("spark.executor.memory", "512m").getOrCreate() as session:
        yield session

@functools.cache
def _ours(depth=2):
    return _ours(depth - 1) if depth else [name for name in sys.modules if name.startswith("sdax")]

@parameterize(imported={"label": value("ours")})
def _report(id: int, label: str) -> str:
    return f"{label}: {_ours()}"

@functools.lru_cache(maxsize=2)
def _stuck(id: int, signal: str) -> int:
    with open(signal, "w") as file:
        file.write(str(os.getpid()))
    time.sleep(600)

def rows(spark: SparkSession) -> DataFrame:
    return spark.range(1)

@h_spark.with_columns(_report, columns_to_pass=["id"])
def report(rows: DataFrame) -> str:
    return rows.first().imported

@h_spark.with_columns(_stuck, columns_to_pass=["id"])
def endless(rows: DataFrame) -> list:
    return rows.collect()

async def _main(settings, signal):
    driver = Driver(sys.modules[__name__])
    async with driver.prepare(["spark", "report"]).open(inputs={"settings": settings}) as values:
        print(values["report"])
        plan = driver.prepare("endless", override_nodes="spark")
        given = {"inputs": {"signal": signal}, "overrides": {"spark": values["spark"]}}
        run = asyncio.create_task(plan.execute(**given))
        while not (os.path.exists(signal) or run.done()):
            await asyncio.sleep(0.05)
        run.cancel()
        await asyncio.wait([run])
        context = values["spark"].sparkContext
        tasks = context._jsc.sc().taskScheduler().runningTasksByExecutors()
        jobs = context._jsc.sc().dagScheduler().activeJobs()
        print(run.cancelled(), jobs.size(), tasks.toString())
    print("stopped:", SparkSession.getActiveSession() is None and context._jsc is None)
"""


def test_an_owned_cluster_runs_udfs_without_our_packages_and_cancels_them(spark_settings, tmp_path):
    (tmp_path / "cluster.py").write_text(HEADER + CLUSTER)
    # Without Arrow, the worker has no pandas to import.
    settings = spark_settings | {"spark.sql.execution.pythonUDF.arrow.enabled": "false"}
    arguments = settings, str(tmp_path / "signal")
    script = f"import asyncio, cluster; asyncio.run(cluster._main{arguments!r})"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    expected = ["ours: []", "True 0 Map(0 -> 0)", "stopped: True"]
    assert done.stdout.replace("HashMap", "Map").splitlines() == expected, done.stderr[-3000:]


CHANGING = """
OFFSET = [0]

def _steps():
    def moved(id: int, lookup: dict, shared: object) -> int:
        return id + lookup["by"] + OFFSET[0] + getattr(shared, "value", 0)

    return moved

@h_spark.with_columns(_steps(), columns_to_pass=["id"])
def wide(rows: DataFrame) -> DataFrame:
    return rows
"""


def test_each_run_gives_its_udfs_the_values_of_that_moment(spark, module_from):
    module = module_from(HEADER + CHANGING)
    plan, lookup = Driver(module).prepare("wide"), {"by": 1}

    def run(shared=None):
        inputs = {"rows": spark.range(1), "lookup": lookup, "shared": shared}
        return plan.run(inputs=inputs)["wide"]

    frames = [run(), run()]
    lookup["by"] = 2
    frames.append(run())
    module.OFFSET[0] = 10
    frames.append(run())
    shared = spark.sparkContext.broadcast(100)
    frames += [run(shared), run(shared)]
    lookup["padding"] = bytes(200_000)
    frames.append(run())
    lookup["by"] = 3
    frames.append(run())
    assert [frame.first().moved for frame in frames] == [1, 1, 2, 12, 112, 112, 12, 13]
    assert frames[0].join(frames[1], "moved").count() == 1


def test_a_udf_follows_the_sessions_arrow_setting_from_run_to_run(spark, module_from):
    plan = Driver(module_from(HEADER + CHANGING)).prepare("wide")
    key = "spark.sql.execution.pythonUDF.arrow.enabled"
    inputs, plans = {"rows": spark.range(1), "lookup": {"by": 1}, "shared": None}, []
    for enabled in ("false", "true"):
        spark.conf.set(key, enabled)
        plans.append(
            plan.run(inputs=inputs)["wide"]._jdf.queryExecution().executedPlan().toString()
        )
    spark.conf.unset(key)
    assert ["ArrowEvalPython" in text for text in plans] == [False, True]
