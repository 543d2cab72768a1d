"""Compilers with one fault each, which the suite must catch and explain."""

import itertools
import logging
import math
import re

import pyarrow as pa
import pytest
from attrs import evolve
from hypothesis import Phase, given, seed, settings

from sdax_hamilton_ir import tables, transforms
from sdax_hamilton_ir.transforms import Compiled, EvaluationError, Finding, typed
from sdax_hamilton_testing.conformance import (
    ConformanceError,
    ReferenceCompiler,
    check_compiler,
    queries,
)

Right = ReferenceCompiler


def same(table):
    return table


def report_on(compiler, only="", to_frame=same, **options):
    with pytest.raises(ConformanceError) as caught:
        check_compiler(compiler, to_frame, only=only, **options)
    return caught.value.report


def assert_caught(compiler, only, reason, **options):
    assert re.search(reason, str(report_on(compiler, only, **options)))
    assert check_compiler(Right(), same, only=only).passed


def with_methods(**methods):
    return type("Wrong", (Right,), methods)()


def meaning(**functions):
    def strict(function):
        return lambda *values: None if None in values else function(*values)

    return with_methods(functions=Right.functions | {n: strict(f) for n, f in functions.items()})


def claiming(**changes):
    info = Right().info
    return with_methods(info=evolve(info, capabilities=evolve(info.capabilities, **changes)))


def stepping(kind, change):
    """Passes each step of a kind, and its sources, through `change`."""

    def step(self, step, sources, parameters):
        if isinstance(step, kind):
            step, sources = change(step, sources)
        return Right.step(self, step, sources, parameters)

    return with_methods(step=step)


def giving(change):
    def run(self, *given):
        return {name: change(table) for name, table in Right.run(self, *given).items()}

    return with_methods(run=run)


def test_a_right_compiler_passes_every_case_within_the_budget_of_slow_engines():
    runs = []
    counting = with_methods(run=lambda self, *given: runs.append(1) or Right.run(self, *given))
    report = check_compiler(counting, same)
    assert not report.declined
    assert 100 < len(set(report.passed)) == len(report.passed) <= len(runs) <= 150


@pytest.mark.parametrize(
    ("function", "wrong", "only", "reason"),
    [
        ("and", lambda a, b: a and b, "logic", "a & b gave None, not False"),
        ("eq_missing", lambda a, b: a == b, "logic", "eq_missing.* gave None, not False"),
        ("least", min, "logic", r"least\(a, b\) gave None"),
        ("floor_divide", lambda a, b: int(a / b) if b else None, "integer arithmetic", "a // b"),
        ("modulo", lambda a, b: math.fmod(a, b) if b else None, "integer arithmetic", "a % b"),
        ("floor_divide", lambda a, b: b and a // b, "integer arithmetic", "gave 0, not None"),
        ("divide", lambda a, b: a / b if b else math.inf, "float arith", "gave inf, not None"),
        ("eq", lambda a, b: float(a) == float(b), "beyond 2^53", "a == b gave True"),
        ("round", lambda a, n: round(a, n), "rounding", r"round\(a, 2\) gave 2.67,"),
        ("round", lambda a, n: (a * 10**n + 0.5) // 1 / 10**n, "rounding", "gave 1.0, not 0.0"),
        ("sqrt", lambda a: abs(a) ** 0.5, "rounding", "sqrt.*not None"),
        ("length", lambda a: len(a.encode()), "string functions", "length"),
        ("upper", lambda a: a.encode().upper().decode(), "string functions", "not 'SS'"),
        ("lower", lambda a: "".join(map(str.lower, a)), "string functions", r"lower\(a\)"),
        ("lt", lambda a, b: a.encode("utf-16-be") < b.encode("utf-16-be"), "strings comp", "a < b"),
        ("contains", lambda a, s: bool(re.search(s, a)), "needles", r"contains\(a, '\.'\) gave"),
        ("replace", lambda a, old, new: a.replace(old, new, 1), "needles", "replace"),
        ("weekday", lambda a: a.weekday(), "dates", "weekday"),
        ("format", str, "formatting", "gave 'True', not 'true'"),
        ("sum", lambda v: sum(filter(None, v)), "aggregates of no rows", "gave 0, not None"),
        ("count", len, "aggregates by key", r"count\(a\)"),
        ("distinct_count", lambda v: len(set(v)), "aggregates by key", "distinct_count"),
    ],
)
def test_a_wrong_function_is_caught(function, wrong, only, reason):
    assert_caught(meaning(**{function: wrong}), only, reason)


def wrapping(self, value, type):
    if value is not None and type in tables.INTEGERS:
        least, most = tables.INTEGERS[type]
        value = (value - least) % (most - least + 1) + least
    return Right.fitted(self, value, type)


def both_branches(self, value, *given):
    for argument in typed.arguments_of(value):
        self.value(argument, *given)
    return Right.value(self, value, *given)


def forgiving(self, call, given):
    return Right.call(self, call, [v.strip() if isinstance(v, str) else v for v in given])


def narrowed(table):
    fields = [f.with_type(pa.int32()) if f.type == pa.int64() else f for f in table.schema]
    return table.cast(pa.schema(fields))


def without_null_keys(step, sources):
    return step, [[row for row in sources[0] if None not in map(row.get, step.keys)]]


def raising(error):
    def run(self, compiled, inputs, parameters):
        try:
            return Right.run(self, compiled, inputs, parameters)
        except EvaluationError:
            raise error(parameters) from None

    return with_methods(run=run)


def logging_parameters(self, compiled, inputs, parameters):
    logging.getLogger("engine").warning("running with %s", parameters)
    return Right.run(self, compiled, inputs, parameters)


def remembering(self, compiled, inputs, parameters):
    return Right.run(self, compiled, inputs, vars(self).setdefault("first", parameters))


def recursive(self, program):
    def depth(place):
        return 1 + max(map(depth, program.steps[place].inputs), default=0)

    return Compiled(str(depth(program.outputs[""])), program)


COUNTER = itertools.count()
WRONG = {
    "wraps": (with_methods(fitted=wrapping), "a + 1 fails", "not an error"),
    "wraps a sum": (with_methods(fitted=wrapping), "sum that overflows", "not an error"),
    "keeps NaN": (with_methods(fitted=lambda _, value, type: value), "every type", "nan"),
    "takes both branches": (with_methods(value=both_branches), "not taken", "raised Evaluation"),
    "strips before parsing": (with_methods(call=forgiving), "' 1'", "not an error"),
    "raises its own error": (raising(lambda _: OverflowError()), "-a fails", "raised Overflow"),
    "narrows types": (giving(narrowed), "select of literals", "type Int32, not Int64"),
    "loses types with the rows": (
        giving(lambda table: pa.table(table.to_pydict())),
        "leave no rows",
        "has the type Null",
    ),
    "reorders columns": (giving(lambda t: t.select(t.column_names[::-1])), "in place", "columns"),
    "reorders rows": (giving(lambda table: table[::-1]), "every type", "in the order"),
    "gives another kind": (giving(pa.Table.to_pydict), "every type", "gave a dict for a Table"),
    "matches null keys": (with_methods(matches=lambda _, a, b: a == b), "inner join", "adds"),
    "joins left for full": (
        stepping(typed.Join, lambda step, rows: (evolve(step, how="left"), rows)),
        "full join",
        "lacks",
    ),
    "sorts nulls first": (
        stepping(typed.Sort, lambda step, rows: (evolve(step, nulls_last=False), rows)),
        "nulls last",
        "in the order",
    ),
    "deduplicates in any order": (
        stepping(typed.Deduplicate, lambda step, rows: (evolve(step, order=()), rows)),
        "a whole row",
        "lacks",
    ),
    "drops null groups": (stepping(typed.Aggregate, without_null_keys), "null is a key", "lacks"),
    "stacks one table": (
        stepping(typed.Union, lambda step, rows: (step, rows[:1])),
        "union by name",
        "lacks",
    ),
    "compiles differently each time": (
        with_methods(compile=lambda _, program: Compiled(str(next(COUNTER)), program)),
        "inner join",
        "compiling twice",
    ),
    "analyzes differently each time": (
        with_methods(analyze=lambda *_: (Finding("type:Binary", str(next(COUNTER))),)),
        "binary",
        "analyzing twice",
    ),
    "refuses what it claims": (
        with_methods(analyze=lambda *_: (Finding("action:join", "not today"),)),
        "inner join",
        "claimed, but refused: not today",
    ),
    "accepts what it does not claim": (
        with_methods(info=claiming(functions=()).info, analyze=lambda *_: ()),
        "rounding",
        "function:sqrt is neither claimed nor refused",
    ),
    "hides nulls": (
        with_methods(schema=lambda _, frame: Right().schema(frame[:0])),
        "every type",
        "not nullable",
    ),
    "owns everything": (with_methods(owns=lambda *_: True), "knows itself", "no frame"),
    "remembers parameters": (with_methods(run=remembering), "run again", "lacks"),
    "shows parameters in errors": (raising(EvaluationError), "no report", "the error from"),
    "logs parameters": (with_methods(run=logging_parameters), "no report", "the log shows"),
    "recurses over steps": (with_methods(compile=recursive), "oversized", "RecursionError"),
}


@pytest.mark.parametrize(("compiler", "only", "reason"), WRONG.values(), ids=WRONG)
def test_a_wrong_compiler_is_caught(compiler, only, reason):
    assert_caught(compiler, only, reason)


class Box:
    def __init__(self, read):
        self.read = read


class Boxed(Right):
    """Its frames are lazy, and can be changed."""

    info = claiming(eager=False, lazy=True).info

    def owns(self, frame):
        return isinstance(frame, Box)

    def schema(self, frame):
        return super().schema(frame.read())

    def run(self, compiled, inputs, parameters):
        given = {name: frame.read() for name, frame in inputs.items()}
        return {"": Box(lambda: Right().run(compiled, given, parameters)[""])}


BOXES = {"to_frame": lambda table: Box(lambda: table), "to_arrow": lambda box: box.read()}


def test_only_a_lazy_engine_may_put_off_an_error():
    assert check_compiler(Boxed(), only="-a fails", **BOXES).passed
    eager = type("Eager", (Boxed,), {"info": Right().info})()
    assert_caught(eager, "-a fails", "raised EvaluationError", **BOXES)


@pytest.mark.parametrize(("info", "only"), [(Right().info, "inner join"), (Boxed.info, "again")])
def test_changing_an_input_is_caught(info, only):
    class Emptying(Boxed):
        def run(self, compiled, inputs, parameters):
            outputs = super().run(compiled, inputs, parameters)
            for frame in inputs.values():
                frame.read = frame.read().schema.empty_table
            return outputs

    Emptying.info = info
    assert_caught(Emptying(), only, "an input frame was changed", **BOXES)


def test_a_claim_that_no_case_can_try_fails(monkeypatch):
    monkeypatch.setattr(transforms.compilers, "FUNCTIONS", transforms.FUNCTIONS | {"median"})
    boastful = claiming(profiles=[transforms.KERNEL], functions=["median"], lazy=True)
    assert [str(failure) for failure in report_on(boastful).failures] == [
        "claims: lazy frames are claimed, but no case can try them without to_lazy_frame",
        "claims: function:median is claimed, but no mandatory case could try it",
    ]


def test_claiming_nothing_is_no_way_to_pass():
    assert "claims no profile" in str(report_on(claiming(profiles=(), functions=())))


def test_a_crash_is_traced_to_its_expression_and_hides_no_other_failure():
    report = report_on(meaning(sqrt=math.sqrt, ceil=lambda a: a), "rounding")
    ceil, sqrt = map(str, report.failures)
    assert ceil.startswith("rounding is half-even: ceil(a) gave 0.5, not 1.0, at id=0, a=0.5 (and")
    assert sqrt.startswith("rounding is half-even: sqrt(a): raised ValueError")


def test_an_optional_type_may_be_refused_but_not_done_wrong():
    refusing = with_methods(analyze=lambda *_: (Finding("type:Binary", "no bytes here"),))
    assert check_compiler(refusing, same, only="binary").declined == {"binary": "no bytes here"}
    assert_caught(meaning(lt=lambda a, b: len(a) < len(b)), "binary", "a < b")


def test_a_misspelt_case_name_is_an_error():
    with pytest.raises(ValueError, match="No case has 'jion'"):
        check_compiler(Right(), same, only="jion")


def test_generated_queries_catch_a_wrong_compiler():
    compiler = meaning(least=min, greatest=max, coalesce=lambda *values: values[0])

    @seed(0)
    @settings(database=None, deadline=None, phases=[Phase.generate], max_examples=300)
    @given(queries(compiler.info.capabilities))
    def search(case):
        check_compiler(compiler, same, only=case)

    with pytest.raises(ConformanceError):
        search()
