"""From the modules and flags of a command to a `Driver`, or to the IR."""

from collections.abc import Iterable, Sequence

from attrs import frozen

from sdax_hamilton_backend import Observer
from sdax_hamilton_frontend import compared_values
from sdax_hamilton_ir import Allowlist, Graph, Options, Plan, read_allowlist, select, typed_leaves
from sdax_hamilton_ir.types import Type, conforms

from ..driver import Driver
from .converting import convert
from .errors import Misuse
from .modules import import_module
from .reading import Text, is_saved, pairs, read_saved
from .structuring import spelled_as


@frozen
class Dataflow:
    """`sources` are modules, or else one file of saved IR."""

    sources: Sequence[str]
    config: Sequence[str] = ()
    engine: str | None = None
    plugins: Sequence[str] = ()
    alias: str | None = None

    @property
    def is_saved(self) -> bool:
        return any(map(is_saved, self.sources))

    @property
    def options(self) -> Options:
        return Options(self.engine, allowlist_of(self.plugins))

    def document(self, outputs: Sequence[str] = (), overrides: Sequence[str] = ()) -> Graph | Plan:
        """The graph, or the plan for `outputs`."""
        if overrides and not outputs:
            raise Misuse("--override needs --output")
        if not self.is_saved:
            driver = self.driver()
            return driver.prepare(outputs, override_nodes=overrides).ir if outputs else driver.graph
        if len(self.sources) > 1:
            raise Misuse("give either modules or one file of saved IR")
        saved = read_saved(self.sources[0])
        graph = saved.graph if isinstance(saved, Plan) else saved
        return select(graph, outputs, override_nodes=overrides) if outputs else saved

    def driver(self, observers: Iterable[Observer] = ()) -> Driver:
        if self.is_saved:
            raise Misuse("saved IR holds no functions. Give the modules.")
        given = pairs(self.config, "--config")
        allowlist = allowlist_of(self.plugins)
        modules = [import_module(source, self.alias) for source in self.sources]

        def build(config: dict[str, object]) -> Driver:
            return Driver(
                *modules,
                config=config,
                engine=self.engine,
                plugin_allowlist=allowlist,
                observers=observers,
            )

        tested = compared_values(modules) if given else {}
        guessed = {key: _guess(text, tested.get(key, [])) for key, text in given.items()}
        driver = build(guessed)
        if not (driver.graph.nodes or driver.graph.inactive):
            raise Misuse(f"there are no public functions in {', '.join(self.sources)}")
        # Only the graph can tell what types its parameters ask of the config.
        typed = guessed | {
            key: convert(given[key], terms, f"the config value {key!r}", self.options)
            for key, terms in _declared_types(driver.graph, given).items()
            if not all(conforms(guessed[key], term) for term in terms) or key not in tested
        }
        return driver if repr(typed) == repr(guessed) else build(typed)  # 1 == 1.0 == True.


def allowlist_of(flags: Sequence[str]) -> Allowlist:
    try:
        return read_allowlist(flags)
    except ValueError as error:
        raise Misuse(str(error).replace("plugin_allowlist", "--allow-plugin")) from None


def _guess(text: Text, tested: list[object]) -> object:
    """`version=2` means "2" if that is what `@config.when` tests for."""
    readings = text.readings()
    matches = (match for reading in readings for match in spelled_as(reading, tested))
    return next(matches, {"True": True, "False": False}.get(text, readings[0]))


def _declared_types(graph: Graph, keys: Iterable[str]) -> dict[str, list[Type]]:
    found = {key: [graph[key].type] if key in graph else [] for key in keys}
    for binding in (binding for node in graph.nodes for binding in node.bindings if found):
        for leaf, wanted in typed_leaves(binding):
            if (name := getattr(leaf, "name", None)) in found and wanted not in found[name]:
                found[name].append(wanted)
    return {key: terms for key, terms in found.items() if terms}
