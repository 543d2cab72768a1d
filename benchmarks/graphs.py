"""The modules that the core suites time, each with the same job written by hand."""

import itertools
import random

from .contenders import Workload

_OURS = "import asyncio\nfrom sdax_hamilton import Acquisition, execution, shutdown\n"
_STEPS = [
    ("int", ["int"], "{0} % 1000 + 1"),
    ("int", ["int", "int"], "({0} + {1}) % 1000"),
    ("float", ["int", "float"], "{0} / 7 + {1} / 2"),
    ("str", ["int"], "str({0})"),
    ("str", ["str", "str"], "{0}[:3] + {1}[:3]"),
    ("list[int]", ["int", "int"], "[{0}, {1}, 3]"),
    ("int", ["list[int]", "str"], "sum({0}) + len({1})"),
    ("dict[str, float]", ["str", "float"], "{{{0}: {1}}}"),
    ("float", ["dict[str, float]"], "sum({0}.values())"),
    ("int | None", ["int"], "{0} if {0} % 2 else None"),
    ("tuple[int, str]", ["int | None", "str"], "({0} or 0, {1})"),
    ("int", ["tuple[int, str]", "float"], "{0}[0] + int({1}) % 10"),
]


def _workload(lines: list[str], by_hand: list[str], output: str, prefix: str = "") -> Workload:
    body = [*by_hand, f"return {{{output!r}: _{output}}}"]
    function = [f"{prefix}def _by_hand(x):", "    _x = x", *(f"    {line}" for line in body)]
    return Workload("\n".join([*lines, *function, ""]), output, {"x": 1})


def chain(length: int, prefix: str = "") -> Workload:
    """`prefix` is "async " for async nodes."""
    names = ["x", *(f"n{index}" for index in range(length))]
    pairs = list(itertools.pairwise(names))
    lines = [f"{prefix}def {b}({a}: int) -> int: return {a} + 1" for a, b in pairs]
    calls = [f"_{b} = {'await ' if prefix else ''}{b}(_{a})" for a, b in pairs]
    return _workload(lines, calls, names[-1], prefix)


def irregular(size: int, seed: int) -> Workload:
    draw = random.Random(seed)
    made: dict[str, list[str]] = {"int": ["x", "one"], "float": ["half"]}
    lines = ["def one(x: int) -> int: return x", "def half(x: int) -> float: return x / 2"]
    calls = ["_one = one(_x)", "_half = half(_x)"]
    unused = {"one": "int", "half": "float"}
    while len(lines) < size - 1:
        gives, needs, body = draw.choice(_STEPS)
        if not all(kind in made for kind in needs):
            continue
        taken = [draw.choice(made[kind][-6:]) for kind in needs]
        name, parameters = f"n{len(lines)}", dict(zip(taken, needs, strict=True))
        lines.append(f"def {name}({_typed(parameters)}) -> {gives}: return {body.format(*taken)}")
        calls.append(f"_{name} = {name}({_passed(parameters)})")
        made.setdefault(gives, []).append(name)
        unused = {key: kind for key, kind in unused.items() if key not in taken} | {name: gives}
    numbers = [name for name, kind in unused.items() if kind in ("int", "float")]
    lines.append(f"def out({_typed(unused)}) -> float: return {' + '.join(['0.0', *numbers])}")
    return _workload(lines, [*calls, f"_out = out({_passed(unused)})"], "out")


def independent(width: int, prefix: str = "async ") -> Workload:
    names = dict.fromkeys((f"n{index}" for index in range(width)), "int")
    lines = [_OURS, *(f"{prefix}def {name}(x: int) -> int: return x" for name in names)]
    lines.append(f"def out({_typed(names)}) -> int: return sum([{', '.join(names)}])")
    calls = ", ".join(f"{name}(x)" for name in names)
    gathered = f"*await asyncio.gather({calls})" if prefix else calls
    return _workload(lines, [f"_out = out({gathered})"], "out", prefix)


def resources(length: int) -> Workload:
    lines = [_OURS, "async def r0(x: int) -> int: return x"]
    lines += [f"async def r{i}(r{i - 1}: int) -> int: return r{i - 1}" for i in range(1, length)]
    for index in range(length):
        lines.append(f"@shutdown(of=r{index})")
        lines.append(f"async def close{index}(held: Acquisition[int]) -> None: pass")
    lines.append(f"def out(r{length - 1}: int) -> int: return r{length - 1}")
    return Workload("\n".join(lines), "out", {"x": 1})


def request() -> Workload:
    """Stock Hamilton ignores the shutdown and the policies, so it does less than the others."""
    lines = [
        _OURS,
        "async def client(x: int) -> int: return x",
        "@shutdown(of=client)",
        "async def close(held: Acquisition[int]) -> None: pass",
    ]
    for branch in "abcd":
        call, guarded = f"v = await {branch}0(v)", branch in "ab"
        lines += ["@execution(timeout=5, retries=2)"] * guarded
        lines.append(f"async def {branch}0(client: int) -> int: return client")
        steps = [(f"{branch}{index}", f"{branch}{index + 1}") for index in range(10)]
        lines += [f"def {b}({a}: int) -> int: return {a} + 1" for a, b in steps]
        lines.append(f"async def _{branch}(v):")
        lines.append(f"    async with asyncio.timeout(5): {call}" if guarded else f"    {call}")
        lines += [*(f"    v = {b}(v)" for _, b in steps), "    return v"]
    lines.append("def out(a10: int, b10: int, c10: int, d10: int) -> int: return a10 + d10")
    by_hand = [
        "v = await client(x)",
        "try: _out = out(*await asyncio.gather(_a(v), _b(v), _c(v), _d(v)))",
        "finally: await close(v)",
    ]
    return _workload(lines, by_hand, "out", "async ")


def rows(count: int) -> Workload:
    kind = "list[dict[str, int]]"
    lines = [
        f"_ROWS = [{{'id': n, 'size': n % 7, 'rank': n % 3}} for n in range({count})]",
        f"def rows(x: int) -> {kind}: return _ROWS",
        f"def count(rows: {kind}) -> int: return len(rows)",
        f"def last(rows: {kind}) -> int: return rows[-1]['id']",
        "def out(count: int, last: int) -> int: return count + last",
    ]
    return _workload(lines, ["v = rows(x)", "_out = out(count(v), last(v))"], "out")


def arrays(length: int, size: int) -> Workload:
    lines = ["import numpy as np", f"def n0(x: int) -> np.ndarray: return np.ones({size})"]
    for index in range(1, length):
        lines.append(
            f"def n{index}(n{index - 1}: np.ndarray) -> np.ndarray: return n{index - 1} + 1"
        )
    lines.append(f"def out(n{length - 1}: np.ndarray) -> float: return float(n{length - 1}[0])")
    return Workload("\n".join(lines), "out", {"x": 1})


def _typed(parameters: dict[str, str]) -> str:
    return ", ".join(f"{name}: {kind}" for name, kind in parameters.items())


def _passed(parameters: dict[str, str]) -> str:
    return ", ".join(f"_{name}" for name in parameters)
