"""Annotations mean what they mean to Python programmers, on edges and for values."""

import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sdax_hamilton_ir import types

SOURCE = """
import collections, collections.abc as abc, dataclasses, enum, io, pathlib, typing_extensions
from typing import *
import numpy as np, numpy.typing as npt
from numpy.typing import NDArray

T = TypeVar("T")
Number = TypeVar("Number", int, float)
Sized_ = TypeVar("Sized_", bound="Sequence[int]")
UserId = NewType("UserId", int)
AdminId = NewType("AdminId", UserId)
Json = Union[int, str, None, list["Json"], dict[str, "Json"]]
Pair = typing_extensions.TypeAliasType("Pair", tuple[T, T], type_params=(T,))
Color = enum.Enum("Color", "RED GREEN")
Row = NamedTuple("Row", [("a", int), ("b", str)])
class Animal: pass
class Dog(Animal):
    def close(self): pass
class Box(Generic[T]): pass
class Ints(list[int]): pass
class Closes(Protocol):
    def close(self): ...
class Named(Protocol):
    name: str
class Gives(Protocol[T]):
    def get(self) -> T: ...
@dataclasses.dataclass
class Person:
    name: str
class Point(TypedDict):
    x: int
class Point2(TypedDict):
    x: int
    y: "NotRequired[list[str]]"
class Loose(TypedDict, total=False):
    x: int
class Text(TypedDict):
    x: str
class Tree(TypedDict):
    kids: list["Tree"]
class Bush(TypedDict):
    kids: list["Bush"]
class Wrap(TypedDict, Generic[T]):
    item: T
class IntWrap(Wrap[int]): pass
class Frozen(typing_extensions.TypedDict):
    x: typing_extensions.ReadOnly[int]
loop = []; loop.append(loop)
"""
if HAS_ALIASES := sys.version_info >= (3, 12):
    SOURCE += """
type Nested[U] = U | list[Nested[U]]
type Later = list[Undefined]
type Itself = Itself | int
"""
ALIASES = pytest.mark.skipif(not HAS_ALIASES, reason="needs the type statement")

EDGES = """
int -> float YES; float -> int NO; bool -> int YES; int -> complex YES; None -> int NO
np.int64 -> int YES; np.float32 -> float YES; np.bool_ -> bool YES; np.timedelta64 -> int NO
Any -> int MAYBE; int -> Any YES; int -> object YES; object -> int NO; Never -> int YES
Dog -> Animal YES; Animal -> Dog NO; type[Dog] -> type[Animal] YES; type[int] -> type[Dog] NO
int | None -> int NO; int -> Optional[int] YES; int | str -> Union[str, int, None] YES
Dict[str, int] -> dict[str, int] YES; dict -> Dict[str, int] MAYBE; Dict -> Mapping YES
list[int] -> Sequence[float] YES; list[str] -> abc.Iterable[int] NO; Sequence[int] -> list[int] NO
dict[str, int] -> Mapping[str, float] YES; dict[str, int] -> Mapping[str, str] NO
dict[str, int] -> Iterable[str] YES; str -> Sequence[str] YES; str -> Sequence[int] NO
Counter[str] -> dict[str, int] YES; DefaultDict[str, int] -> dict[str, str] NO
Generator[int, None, None] -> Iterator[int] YES; Iterator[int] -> Iterable[str] NO
Ints -> list[int] MAYBE; frozenset[int] -> AbstractSet[int] YES; list[int, str] -> list[str] MAYBE
tuple[int, str] -> tuple[float, str] YES; tuple[int] -> tuple[int, int] NO
Tuple -> tuple[int] MAYBE; str -> Json YES
tuple[int, int] -> tuple[int, ...] YES; tuple[int, ...] -> tuple[int, int] MAYBE
tuple[()] -> Sequence[int] YES; tuple[int, str] -> Sequence[int] NO; Row -> tuple[int, str] MAYBE
Literal[1, 2] -> int YES; Literal[1] -> Literal[True] NO; Literal["a"] -> Literal["a", "b"] YES
bool -> Literal[True, False] YES; Color -> Literal[Color.RED, Color.GREEN] YES
Literal[Color.RED] -> Color YES; Color -> Literal[Color.RED] NO; None -> Literal[None, 1] YES
Literal[None] -> int | None YES; bool -> Literal[True] | Literal[False] YES
Annotated[int, []] -> float YES; list[Annotated[int, "m"]] -> list[str] NO
UserId -> int YES; int -> UserId NO; AdminId -> UserId YES; UserId -> AdminId NO
UserId -> UserId | None YES; T -> int MAYBE; int -> T YES; str -> Number NO; Number -> int MAYBE
list[int] -> Sized_ YES; Number -> str NO; Pair[int] -> tuple[float, float] YES
Box[int] -> Box[int] YES; Box[int] -> Box[str] NO; Box -> Box[int] MAYBE; Box[int] -> Box YES
Dog -> Closes YES; Animal -> Closes NO; Person -> Named MAYBE; int -> SupportsFloat YES
dict[str, int] -> Gives[int] MAYBE; io.StringIO -> TextIO YES; Closes -> Closes YES
Callable[[int], str] -> Callable[[int], str] YES; Callable[[int], str] -> Callable[..., int] NO
Callable[[float], int] -> Callable[[int], float] MAYBE; type[Dog] -> Callable[[], Animal] MAYBE
Point2 -> Point YES; Point -> Point2 MAYBE; Text -> Point NO; Loose -> Point MAYBE; Tree -> Point NO
Tree -> Bush YES; Point -> dict YES; Point -> Mapping[str, Any] YES; dict[str, int] -> Point MAYBE
dict[int, int] -> Point NO; Point -> dict[int, int] NO; Wrap[int] -> Wrap[str] NO
Frozen -> Point YES
list[dict[str, int]] -> Json YES; list[float] -> Json NO; Json -> Json YES; Json -> int NO
NDArray[np.float64] -> np.ndarray YES; NDArray[np.float64] -> NDArray[np.int64] NO
np.ndarray -> NDArray[np.float64] MAYBE; NDArray[np.float64] -> NDArray[Any] YES
list[Undefined] -> list[int] MAYBE; list[Undefined] -> dict NO; pd.Series[int] | None -> None MAYBE
"""

# An annotation, values that have it, and values that don't.
VALUES = [
    ("float", "1, 1.5, True, np.float32(1), np.int8(1)", "'1', None, 1j"),
    ("int", "1, np.int64(1)", "1.0, np.timedelta64(1)"),
    ("None", "None,", "0,"),
    ("list[int]", "[], [1], Ints([1])", "[1, None], (1,), [[1]]"),
    ("list[int, str]", "[1, 'a'],", "(1,),"),
    ("Sequence[str]", "['a'], ('a',), 'abc', collections.deque('a')", "[1], {'a'}, range(2)"),
    ("Iterable[int]", "iter('not looked at'), {1: 'a'}, b'a'", "1, {'a': 1}, {'a'}"),
    ("Mapping[str, list[int]]", "{'a': [1]}, collections.ChainMap()", "{1: []}, {'a': ['b']}"),
    ("Counter[str]", "collections.Counter('ab'),", "collections.Counter([1]), {}"),
    ("tuple[int, str]", "(1, 'a'), Row(1, 'a')", "(1,), ('a', 1), [1, 'a']"),
    ("tuple[()]", "(),", "(1,),"),
    ("Tuple", "(), (1, 'a')", "[],"),
    ("tuple[int, *tuple[str, ...]]", "(1, 'a', 'b'),", "[1],"),
    ("Literal[1, 'a', Color.RED, None]", "1, 'a', Color.RED, None", "True, 1.0, Color.GREEN, 'b'"),
    ("Literal['a']", "'a',", "np.array(['a', 'a']),"),
    ("Callable[[int], str]", "str, lambda: 1", "1,"),
    ("type[Animal]", "Animal, Dog", "Dog(), int"),
    ("UserId", "1,", "'1',"),
    ("Number", "1, 1.5", "'1',"),
    ("Box[int]", "Box(),", "1,"),
    ("Closes", "Dog(), io.StringIO()", "Animal(),"),
    ("Named", "Person('a'), pathlib.Path()", "Dog(),"),
    ("Gives[int]", "{},", "1,"),
    ("Hashable", "1,", "[],"),
    ("Point2", "{'x': 1}, {'x': 1, 'y': ['a'], 'z': 0}", "{}, {'x': 1, 'y': [1]}, []"),
    ("Loose", "{},", "{'x': ''},"),
    ("Wrap[int]", "{'item': 1},", "{'item': ''},"),
    ("IntWrap", "{'item': 1},", "{},"),
    ("Tree", "{'kids': [{'kids': []}]},", "{'kids': [{'kids': [1]}]},"),
    ("Json", "{'a': [1, {'b': None}]}, loop", "{'a': [1, {'b': 1.5}]},"),
    ("Pair[str]", "('a', 'b'),", "('a', 1),"),
    ("NDArray[np.float64]", "np.zeros(1),", "np.zeros(1, int), [0.0]"),
    ("NDArray[np.floating]", "np.zeros(1, 'f4'),", "np.zeros(1, int),"),
    ("NDArray[float]", "np.zeros(1),", "np.array(['a']),"),
    ("NDArray[Any]", "np.array(['a']),", "'a',"),
    ("NDArray", "np.array(['a']),", "'a',"),
    ("npt.ArrayLike | None", "np.zeros(1), [1.0], [[1]], 1, None", ""),
    ("npt.DTypeLike", "int, 'f4', np.dtype(int)", ""),
    ("dict[str, Undefined]", "{'a': 1},", "{1: 1},"),
    ("list[" * 25 + "int" + "]" * 25, "[" * 25 + "1" + "]" * 25 + ",", "[[1]],"),
    *((odd, "1,", "") for odd in ("np.array", "[int]", "'a b'", "3", "Self", "1/0", "any")),
    pytest.param("Nested[int]", "1, [[1], 2]", "[['a']],", marks=ALIASES),
    pytest.param("Later", "[1],", "", marks=ALIASES),
    pytest.param("Itself", "1,", "", marks=ALIASES),
]


@pytest.fixture
def scope(module_from):
    return vars(module_from(SOURCE))


def test_edges_get_their_verdicts(scope):
    read, wrong = types.TypeReader(scope), {}
    for case in EDGES.strip().replace("\n", "; ").split("; "):
        edge, expected = case.rsplit(" ", 1)
        if (verdict := types.assignable(*map(read, edge.split(" -> "))).name) != expected:
            wrong[case] = verdict
    assert wrong == {}


@pytest.mark.parametrize(("annotation", "good", "bad"), VALUES)
def test_values_are_checked_to_the_last_element(scope, annotation, good, bad):
    term = types.TypeReader(scope)(annotation)
    for expected, values in ((True, good), (False, bad)):
        for value in eval(f"[{values}]", scope):
            assert types.predicate(term)(value) is expected
            assert (types.mismatch(value, term) is None) is expected


@pytest.mark.parametrize(
    ("annotation", "value", "message"),
    [
        ("list[Point2] | None", "[{'x': 1, 'y': ['a', 2]}]", "str, got int at [0]['y'][1]"),
        ("dict[str, int]", "{'secret': 'secret'}", "int, got str at .values()[0]"),
        ("Point", "{'secret': 1}", "Point, got dict without 'x'"),
        ("tuple[int, int]", "(1,)", "tuple[int, int], got tuple of length 1"),
        ("Literal['a']", "'secret'", "Literal['a'], got another str"),
        ("Json", "[1, [1.5]]", "Json, got float at [1][0]"),
    ],
)
def test_a_mismatch_gives_the_path_and_no_value(scope, annotation, value, message):
    found = types.mismatch(eval(value, scope), types.TypeReader(scope)(annotation))
    assert str(found) == f"expected {message}"


def test_a_check_never_consumes_an_iterator(scope):
    items = iter([1, 2])
    assert types.conforms([items], types.TypeReader(scope)("list[Iterable[int]]"))
    assert list(items) == [1, 2]


_SCALARS = {"int": "1", "float": "1.5", "bool": "True", "str": "'a'", "None": "None"}
_SCALARS |= {"Literal[1]": "1", "UserId": "1", "Point": "{'x': 1}", "Json": "[1]", "Any": "b''"}
_FORMS = {
    "list[{0}]": "[{0}]",
    "Sequence[{0}]": "({0},)",
    "Iterable[{0}]": "[{0}]",
    "tuple[{0}, {1}]": "({0}, {1})",
    "tuple[{0}, ...]": "({0}, {0}, {0})",
    "dict[str, {0}]": "{{'x': {0}}}",
    "Mapping[str, {0}]": "{{'x': {0}}}",
    "Wrap[{0}]": "{{'item': {0}}}",
    "Union[{0}, {1}]": "{1}",
}
_EXAMPLES = st.recursive(
    st.sampled_from(list(_SCALARS.items())),
    lambda inner: st.builds(
        lambda form, a, b: tuple(map(str.format, form, a, b)),
        st.sampled_from(list(_FORMS.items())),
        inner,
        inner,
    ),
    max_leaves=4,
)


def test_edges_and_values_follow_the_same_rules(scope):
    @settings(
        max_examples=60,
        derandomize=True,
        deadline=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(st.lists(_EXAMPLES, min_size=8, max_size=8))
    def check(examples):
        terms = [types.TypeReader(scope)(annotation) for annotation, _ in examples]
        for wanted in terms:
            conforms = types.predicate(wanted)
            for offered, (_, value) in zip(terms, examples, strict=True):
                if types.assignable(offered, wanted) is types.Verdict.YES:
                    assert conforms(eval(value))

    check()
