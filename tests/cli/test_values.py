"""Inputs, overrides and config arrive as the types that the code declares."""

import pytest

HEADER = """
import dataclasses, enum, pandas, pydantic, typing
from datetime import *
from decimal import Decimal
from pathlib import Path
from typing import Any, Literal, Sequence, TypedDict
from uuid import UUID

class Size(enum.Enum):
    SMALL = 1
    LARGE = "l"

@dataclasses.dataclass
class Point:
    x: int
    on: bool = False

class Row(TypedDict):
    day: date

class User(pydantic.BaseModel):
    age: int
"""

CONVERSIONS = [
    ("int", "007", "7"),
    ("int", "1e3", "1000"),
    ("int", "1e30", str(10**30)),
    ("float", "2", "2.0"),
    ("float", "inf", "inf"),
    ("bool", "False", "False"),
    ("bool", "yes", "True"),
    ("str", "007", "'007'"),
    ("str", '"a"=null', "'\"a\"=null'"),
    ("str", "", "''"),
    ("str | None", "1.10", "'1.10'"),
    ("str | None", "null", "None"),
    ("int | str", "5", "5"),
    ("int | float", "5", "5"),
    ("Any", '{"a": [1.5]}', "{'a': [1.5]}"),
    ("Any", "NaN", "'NaN'"),
    ("Decimal", "0.12345678901234567890123", "Decimal('0.12345678901234567890123')"),
    ("date", "20240131", "datetime.date(2024, 1, 31)"),
    ("datetime", "2024-01-31 09:30", "datetime.datetime(2024, 1, 31, 9, 30)"),
    ("pandas.Timestamp", "2024-01-31", "Timestamp('2024-01-31 00:00:00')"),
    ("timedelta", "90", "datetime.timedelta(seconds=90)"),
    ("Path", "2024", "PosixPath('2024')"),
    ("UUID", "0" * 32, "UUID('00000000-0000-0000-0000-000000000000')"),
    ("Size", "SMALL", "<Size.SMALL: 1>"),
    ("Size", "l", "<Size.LARGE: 'l'>"),
    ("Literal['1', '2']", "1", "'1'"),
    ("Sequence[date]", '["2024-01-31"]', "[datetime.date(2024, 1, 31)]"),
    ("tuple[int, float]", "[1, 2]", "(1, 2.0)"),
    ("tuple[float, ...]", "[1]", "(1.0,)"),
    ("set[int]", "[1, 1]", "{1}"),
    ("dict[int, Size]", '{"1": 1}', "{1: <Size.SMALL: 1>}"),
    ("list[Point]", '[{"x": 1, "on": "false"}]', "[Point(x=1, on=False)]"),
    ("Row", '{"day": "2024-01-31"}', "{'day': datetime.date(2024, 1, 31)}"),
    ("User", '{"age": 3}', "User(age=3)"),
]


def test_flags_are_converted_to_the_declared_types(command, save):
    functions, flags = [], []
    for n, (annotation, text, _) in enumerate(CONVERSIONS):
        functions.append(f"def out{n}(in{n}: {annotation}) -> str: return repr(in{n})")
        flags += [f"--output=out{n}", f"--input=in{n}={text}"]
    save("flow.py", HEADER + "\n".join(functions))
    assert list(command("run flow.py --json", *flags).json.values()) == [c[2] for c in CONVERSIONS]


@pytest.mark.parametrize(
    ("annotation", "text", "cause"),
    [
        ("int", "2.75", "a whole number"),
        ("int", "true", "a whole number"),
        ("bool", "secret", "true or false"),
        ("date", "01/02/2024", "2024-01-31"),
        ("list[str]", "secret", "a list like"),
        ("list[str]", '["secret", 1]', "$[1]"),
        ("dict[str, str]", '["secret"]', "an object"),
        ("Size", "secret", "one of 1, 'l'"),
        ("Point", '{"x": 1, "y": "secret"}', "extra fields found (y)"),
        ("Point", '"secret"', "Point"),
        ("User", '{"age": "secret"}', "at age"),
        ("typing.Callable", "secret", "only Python"),
    ],
)
def test_an_unfit_value_is_misuse_and_is_not_shown(command, save, annotation, text, cause):
    save("flow.py", f"{HEADER}def out(x: {annotation}) -> int: return 1")
    done = command("run flow.py -o out -i", f"x={text}")
    assert done.status == 2
    assert "the input 'x'" in done.err and cause in done.err and "secret" not in done.err


FLOW = """
from datetime import date
def out(day: date, n: int, m: int = 0) -> str: return f"{day:%d %b} {n} {m}"
"""


def test_files_give_inputs_and_flags_win(command, save):
    save("flow.py", FLOW)
    save("a.toml", "\ufeffday = 2024-01-31\r\nn = 1\r\nm = 1")
    done = command("run flow.py -o out --inputs a.toml --inputs - -i m=3", stdin='{"n": 2, "m": 2}')
    assert done.out == "out: 31 Jan 2 3\n"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--inputs none.json", "none.json can't be read"),
        ("--inputs twice.json", "'n' is there twice"),
        ("--inputs list.json", "one JSON object"),
        ("--inputs bad.toml", "line 1"),
        ("-i n", "NAME=VALUE"),
        ("-i n=1 -i n=2", "twice"),
        ("-i n=1", "Pass it with --input"),
        ("-i n=1 -i dai=2024-01-31", "Did you mean 'day'?"),
        ("--allow-plugin acme", "--allow-plugin has 'acme'"),
    ],
)
def test_misuse_names_its_cause(command, save, flags, cause):
    save("flow.py", FLOW)
    save("twice.json", '{"n": 1, "n": 2}')
    save("list.json", "[]")
    save("bad.toml", "n: 1")
    done = command(f"run flow.py -o out {flags}")
    assert (done.status, done.out) == (2, "")
    assert cause in done.err


def test_config_takes_the_types_that_conditions_and_parameters_ask_for(command, save):
    save(
        "flow.py",
        """
        from datetime import date
        from hamilton.function_modifiers import config

        @config.when(version="2", fast=True)
        @config.when_in(level=[1, 2])
        def kind__new() -> str: return "new"

        @config.when_not(version="2")
        def kind__old() -> str: return "old"

        def rate() -> float: return 1.0

        def out(kind: str, day: date, code: str, rate: float) -> str:
            return f"{kind} {day:%b} {code} {rate}"
        """,
    )
    flags = "-c version=2 -c fast=True -c level=2 -c day=2024-01-31 -c code=1.10 -c rate=3"
    assert command(f"run flow.py -o out --json {flags}").json == {"out": "new Jan 1.10 3.0"}


def test_an_override_replaces_a_node(command, save):
    save("flow.py", "def a() -> float: raise OSError\ndef b(a: float) -> str: return str(a)")
    assert command("run flow.py -o b --override a=2 --json").json == {"b": "2.0"}
