"""Random stacks of decorators give what stock Hamilton gives."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

HELPERS = """
from memory import *
def _add(v: int, n: int = 1) -> int: return 3 * v + n
async def _flip(v: int) -> int: return -v
def _mix(**terms: int) -> int: return sum(k * v for k, v in enumerate(sorted(terms.values()), 1))
"""


@st.composite
def functions(draw, name, known, depth=0):
    """The source of one function of `a` and `b`, and the names of the ints that it defines."""
    pick = lambda *options: draw(st.sampled_from(options))  # noqa: E731
    dependency = lambda: pick(f"source({pick(*known)!r})", f"value({pick(1, 2, 5)})")  # noqa: E731
    a, b = pick(*known), f"{name}_b"
    before, decorators, outputs = [], [], [name]
    keyword, returns, body = pick("def", "async def"), "int", f"return {a} - 2 * {b}"

    creator = pick("", "", "does", "subdag" if depth < 2 else "")
    if creator == "does":
        decorators.append("does(_mix)")
        keyword, body = "def", "pass"
    elif creator == "subdag":
        mounted = f"_{name.lstrip('_')}i"  # config.when would cut a name at two underscores.
        inner, made = draw(functions(mounted, [*known, "given"], depth + 1))
        a = pick(*made)
        before, body = [inner], f"return {a} - 2 * {b}"
        decorators.append(f"subdag({mounted}, inputs={{'given': {dependency()}}})")

    binder = "" if creator == "subdag" else pick("", "inject", "parameterize", "pipe", "load")
    if binder == "inject":
        decorators.append(f"inject({b}={dependency()})")
    elif binder == "parameterize":
        outputs = [f"{name}p", f"{name}q"]
        bound = (f"{output}={{{b!r}: {dependency()}}}" for output in outputs)
        decorators.append(f"parameterize({', '.join(bound)})")
    elif binder == "pipe":
        decorators.append(
            f"pipe_input(step(_add, 4).named('y').when(on={pick(0, 1)}), step(_flip))"
        )
    elif binder == "load":
        decorators.append(f"LoadFromDecorator([Memory], inject_={b!r}, key={dependency()})")

    if len(outputs) == 1 and creator != "does" and draw(st.booleans()):
        outputs, result = [f"{name}u", f"{name}v"], body.removeprefix("return ")
        if draw(st.booleans()):
            returns, body = "tuple[int, int]", f"return {result}, 7"
            decorators.append(f"unpack_fields(*{outputs})")
        else:
            returns, body = "dict[str, int]", f"return {{{outputs[0]!r}: {result}}}"
            decorators.append(f"extract_fields({outputs}, fill_with=9)")

    target = pick(*outputs)
    last = [
        f"check_output(range=(-9, 9), target_={target!r})",
        f"pipe_output(step(_add, n={dependency()}), step(_flip).named('z'), on_output={target!r})",
        f"SaveToDecorator([Memory], key=value(1), target_={target!r})",
        f"tag(owner={name!r}, target_={pick(target, None)!r})",
        "config.when(on=1)",
    ]
    decorators += draw(st.permutations(last))[: draw(st.integers(0, len(last)))]
    lines = [*before, *(f"@{decorator}" for decorator in reversed(decorators))]
    lines.append(f"{keyword} {name}({a}: int, {b}: int = 3) -> {returns}: {body}")
    return "\n".join(lines), outputs


@st.composite
def modules(draw):
    known, parts = ["x", "y"], [HELPERS]
    for index in range(draw(st.integers(1, 3))):
        source, outputs = draw(functions(f"f{index}", list(known)))
        known += outputs
        parts.append(source)
    return "\n".join(parts)


@settings(
    max_examples=150,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(source=modules())
def test_stacked_decorators_agree_with_stock_hamilton(agree, memory, source):
    _, values = agree(source, {"on": 1}, x=3, y=4)
    assert values
