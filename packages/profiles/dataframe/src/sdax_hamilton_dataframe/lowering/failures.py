"""Which calls can fail, and keeping them from rows that a `when` sends elsewhere."""

from attrs import evolve, frozen

from sdax_hamilton_ir import dependency_order, tables
from sdax_hamilton_ir.transforms import MAX_TERMS, typed
from sdax_hamilton_ir.transforms.typed import Call, Constant, Nulls, Value

_CHECKED = ("add", "subtract", "multiply", "negate", "abs", "floor_divide")


def fallible(values: list[Value]) -> set[Value]:
    """The calls that need a check, among `values` in walking order. Int32 * Int32 needs none."""
    sizes: dict[Value, int] = {}
    found: set[Value] = set()
    for value in values:
        if value.type in tables.INTEGERS:
            least, greatest = tables.INTEGERS[value.type]
            size = _size(value, [sizes.get(a, 2**64) for a in typed.arguments_of(value)])
            sizes[value] = min(size, max(greatest, -least))
            if isinstance(value, Call) and value.function in _CHECKED and size > greatest:
                found.add(value)
        if isinstance(value, Call) and (value.function == "parse" or _narrows(value)):
            found.add(value)
    return found


def _size(value: Value, sizes: list[int]) -> int:
    """A bound on the absolute value of an integer."""
    if isinstance(value, Constant) and isinstance(value.value, int):
        return abs(value.value)
    match value.function if isinstance(value, Call) else None:
        case "add" | "subtract":
            return sum(sizes)
        case "multiply":
            return max(sizes[0], 1) * max(sizes[1], 1)  # An engine may multiply by a zero last.
        case "cast" | "negate" | "abs" | "floor_divide":
            return sizes[0]
    return 2**64


def _narrows(call: Call) -> bool:
    given, to = call.arguments[0].type, call.type
    if call.function != "cast" or given == tables.BOOL:
        return False
    if to in tables.INTEGERS or isinstance(to, tables.Decimal):
        return not tables.widens(given, to)
    return isinstance(to, tables.Timestamp) or (given, to) == (tables.FLOAT64, tables.FLOAT32)


@frozen(eq=False)
class _Branch:
    """The rows, among those of `outer`, where `condition` is true or, unless `taken`, is not."""

    outer: "_Branch | None"
    condition: Value
    taken: bool
    computed: frozenset[Value]


_Key = tuple[Value, _Branch | None] | _Branch


def masked(roots: list[Value]) -> list[Value]:
    """`roots`, with each fallible call given nulls in the rows that its branch doesn't take.

    Columnar engines compute both branches for every row.
    """
    values = typed.walk(roots)
    failing = fallible(values)
    risky: set[Value] = set()
    for value in values:
        if value in failing or not risky.isdisjoint(typed.arguments_of(value)):
            risky.add(value)
    if not any(isinstance(value, Call) and value.function == "when" for value in risky):
        return roots
    needs: dict[_Key, list[_Key]] = {}

    def key(value: Value, branch: _Branch | None) -> _Key:
        while branch and value in branch.computed:
            branch = branch.outer
        return value, branch if value in risky else None

    def dependencies(item: _Key) -> list[_Key]:
        if len(needs) > 2 * MAX_TERMS:
            raise ValueError("Too many branches of `when` share arithmetic. Put it in a column.")
        if isinstance(item, _Branch):
            needs[item] = [key(item.condition, item.outer), *filter(None, [item.outer])]
            return needs[item]
        value, branch = item
        branches = [branch] * len(arguments := typed.arguments_of(value))
        if value in risky and isinstance(value, Call) and value.function == "when":
            computed = frozenset(typed.walk(arguments[:1]))
            branches[1:] = (_Branch(branch, arguments[0], side, computed) for side in (True, False))
        needs[item] = list(map(key, arguments, branches))
        if branch and value in failing:
            needs[item].append(branch)
        return needs[item]

    made: dict[_Key, Value] = {}
    for item in dependency_order([key(root, None) for root in roots], dependencies)[0]:
        made[item] = _remade(item, [made[need] for need in needs[item]])
    return [made[key(root, None)] for root in roots]


def _remade(item: _Key, parts: list[Value]) -> Value:
    if isinstance(item, _Branch):
        side = Constant(tables.BOOL, Nulls.NEVER, True)
        rows = _logic("eq_missing", parts[0], side)
        rows = rows if item.taken else _logic("not", rows)
        return _logic("and", rows, parts[1]) if item.outer else rows
    value = item[0]
    if not isinstance(value, Call):
        return value
    if len(parts) > len(value.arguments):
        rows, first = parts.pop(), parts[0]
        nothing = Constant(first.type, Nulls.MAYBE, None)
        parts[0] = Call(first.type, Nulls.MAYBE, "when", (rows, first, nothing))
    return evolve(value, arguments=tuple(parts))


def _logic(function: str, *arguments: Value) -> Value:
    return Call(tables.BOOL, Nulls.NEVER, function, arguments)
