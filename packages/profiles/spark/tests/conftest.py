"""One JVM serves every test: a classic session, and a Connect server within it."""

import asyncio
import os
import sys

import pytest
from pyspark.sql import SparkSession

from sdax_hamilton_spark import JavaError, require_java

# Short runs never repay the JVM's optimising compiler, and Spark's classes need no verifying.
QUICK_START = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xms384m "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)
ENVIRONMENT = {
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
    "PYSPARK_PYTHON": sys.executable,
}
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "OFF",
    "spark.sql.shuffle.partitions": "1",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
    "spark.default.parallelism": "1",
    "spark.driver.extraJavaOptions": QUICK_START,
    "spark.executor.extraJavaOptions": QUICK_START,
}


@pytest.fixture(scope="session")
def spark_settings():
    """What any session needs. Without Java, tests skip, except in CI."""
    try:
        require_java()
    except JavaError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield SETTINGS


@pytest.fixture(scope="session")
def spark(spark_settings, tmp_path_factory):
    session = (
        SparkSession.builder.master("local[4]")
        .config(map=spark_settings)
        .config("spark.sql.warehouse.dir", str(tmp_path_factory.mktemp("warehouse")))
        .config("spark.plugins", "org.apache.spark.sql.connect.SparkConnectPlugin")
        .config("spark.connect.grpc.binding.address", "127.0.0.1")
        .config("spark.connect.grpc.binding.port", "0")
        .getOrCreate()
    )
    yield session
    session.stop()


@pytest.fixture
def connect(spark, monkeypatch):
    from pyspark.sql.connect.session import SparkSession as RemoteSession

    service = getattr(spark._jvm, "org.apache.spark.sql.connect.service.SparkConnectService$")
    port = getattr(service, "MODULE$").localPort()
    # PySpark's functions go by this variable, which would outlast the session.
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    session = RemoteSession.builder.remote(f"sc://127.0.0.1:{port}").create()
    yield session
    session.stop()


@pytest.fixture(params=["spark", "connect"])
def session(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def jobs(spark):
    return Jobs(spark.sparkContext)


@pytest.fixture
def settled(spark, session, jobs):
    async def check(left=0):
        if session is not spark:  # A Connect client is shown no tasks.
            await jobs.until(lambda: jobs.tasks == jobs.active == left)
        assert (jobs.active, jobs.tasks) == (left, left)

    return check


class Jobs:
    """What the server has run since this was made, from its schedulers: the tracker lags."""

    def __init__(self, context):
        self.context = context._jsc.sc()
        self.earlier = self.context.dagScheduler().numTotalJobs()

    @property
    def started(self):
        return self.context.dagScheduler().numTotalJobs() - self.earlier

    @property
    def active(self):
        return self.context.dagScheduler().activeJobs().size()

    @property
    def tasks(self):
        backend = self.context.taskScheduler().runningTasksByExecutors()
        return backend.apply("driver") if backend.contains("driver") else 0

    @staticmethod
    def endless(session):
        return session.range(0, 10**15, 1, 1).selectExpr("max(hash(id))")

    @staticmethod
    def slow_to_stop(session):
        """A task looks for an interrupt once in a thousand rows, and this pattern is slow."""
        rows = session.range(0, 10**15, 1, 1).selectExpr("repeat('a', 15) || id as text")
        return rows.where("text rlike '(.*a){6}b'")

    @staticmethod
    async def cancel(run):
        run.cancel()
        with pytest.raises(asyncio.CancelledError):
            await run

    @staticmethod
    async def until(condition):
        async with asyncio.timeout(60):
            while not condition():
                await asyncio.sleep(0.02)
