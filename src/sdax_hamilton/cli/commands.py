"""The commands and their flags."""

import enum
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from . import checking, comparing, inspecting, running
from .dataflows import Dataflow
from .reading import pairs, read_values
from .terminal import reserve_output, write

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

_PAIR = "NAME=VALUE"
Many = list[str] | None

Modules = Annotated[list[str], Argument(metavar="MODULES", help="File paths or import names.")]
Sources = Annotated[
    list[str], Argument(metavar="MODULES", help="File paths, import names, or one saved .json.")
]
Version = Annotated[str, Argument(help="A saved .json, or modules joined by commas.")]
Config = Annotated[Many, Option("--config", "-c", metavar=_PAIR, help="A config value.")]
Outputs = Annotated[Many, Option("--output", "-o", metavar="NAME", help="A node to select.")]
Inputs = Annotated[
    Many, Option("--input", "-i", metavar=_PAIR, help="An input. A table's value is a path.")
]
InputFiles = Annotated[
    Many, Option("--inputs", metavar="FILE", help="Inputs in JSON or TOML. Flags win.")
]
Engine = Annotated[
    str | None, Option("--engine", metavar="NAME", help="The engine for portable nodes.")
]
Plugins = Annotated[
    Many, Option("--allow-plugin", metavar="REQUIREMENT", help="Such as 'acme-duckdb>=1,<2'.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


class Format(enum.StrEnum):
    MERMAID = "mermaid"
    DOT = "dot"
    SVG = "svg"
    PNG = "png"


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        write(f"sdax-hamilton {version('sdax-hamilton-compiler')}\n")
        raise Exit


def _dataflow(sources: list[str], config: Many, engine: str | None, plugins: Many) -> Dataflow:
    return Dataflow(sources, config or (), engine, plugins or ())


def _inputs(files: Many, flags: Many) -> dict[str, object]:
    from_files = {name: value for file in files or () for name, value in read_values(file).items()}
    return from_files | pairs(flags or (), "--input")


@app.callback()
def _main(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Check, run and inspect Hamilton dataflows.

    The exit status is 0 for success, 1 for a faulty graph, a failed run or a breaking diff, and 2
    for misuse.
    """


@app.command()
def check(
    modules: Sources,
    output: Outputs = None,
    input: Inputs = None,
    inputs: InputFiles = None,
    sources: Annotated[
        bool, Option("--sources", help="Check sources, even with no inputs.")
    ] = False,
    config: Config = None,
    engine: Engine = None,
    allow_plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Show every fault, without running any node."""
    reserve_output()
    given = _inputs(inputs, input) if inputs or input or sources else None
    dataflow = _dataflow(modules, config, engine, allow_plugin)
    raise Exit(checking.run_checks(dataflow, output or (), given, json))


@app.command()
def run(
    modules: Modules,
    output: Outputs = None,
    input: Inputs = None,
    inputs: InputFiles = None,
    override: Annotated[Many, Option(metavar=_PAIR, help="A value in place of a node.")] = None,
    save: Annotated[
        Many, Option(metavar="NAME=PATH", help="Write .parquet, .csv or .json.")
    ] = None,
    config: Config = None,
    engine: Engine = None,
    allow_plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Compute outputs, and print or save them."""
    if json:
        reserve_output()
    dataflow = _dataflow(modules, config, engine, allow_plugin)
    overrides, saves = pairs(override or (), "--override"), pairs(save or (), "--save")
    raise Exit(running.run(dataflow, output or (), _inputs(inputs, input), overrides, saves, json))


@app.command()
def graph(
    modules: Sources,
    format: Annotated[
        Format, Option("--format", "-f", help="svg and png need Graphviz.")
    ] = Format.MERMAID,
    output: Outputs = None,
    config: Config = None,
    engine: Engine = None,
    allow_plugin: Plugins = None,
) -> None:
    """Draw the graph, or the part that some outputs need."""
    reserve_output()
    inspecting.graph(_dataflow(modules, config, engine, allow_plugin), output or (), format)


@app.command()
def plan(
    modules: Sources,
    output: Outputs = None,
    override: Annotated[Many, Option(metavar="NAME", help="A node that runs will replace.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show the regions and the code.")] = False,
    config: Config = None,
    engine: Engine = None,
    allow_plugin: Plugins = None,
) -> None:
    """Print the IR as JSON: a plan, or the whole graph."""
    reserve_output()
    overrides = [flag.partition("=")[0] for flag in override or ()]
    inspecting.plan(
        _dataflow(modules, config, engine, allow_plugin), output or (), overrides, explain
    )


@app.command()
def diff(
    old: Version,
    new: Version,
    output: Outputs = None,
    config: Config = None,
    engine: Engine = None,
    allow_plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Compare two versions, and mark the breaking changes."""
    reserve_output()
    before, after = (
        _dataflow(side.split(","), config, engine, allow_plugin) for side in (old, new)
    )
    raise Exit(comparing.diff(before, after, output or (), json))


@app.command()
def lineage(
    modules: Sources,
    node: Annotated[
        str | None, Option("--node", "-n", metavar="NAME", help="Start from this node or input.")
    ] = None,
    column: Annotated[
        str | None, Option(metavar="NAME", help="Start from this column of it.")
    ] = None,
    downstream: Annotated[bool, Option("--downstream", help="Show what depends on it.")] = False,
    config: Config = None,
    engine: Engine = None,
    allow_plugin: Plugins = None,
    json: Json = False,
) -> None:
    """Show where columns or nodes come from, or go to."""
    reserve_output()
    inspecting.lineage(
        _dataflow(modules, config, engine, allow_plugin), node, column, downstream, json
    )


@app.command()
def table(file: Annotated[str, Argument(help="A Parquet file.")], json: Json = False) -> None:
    """Show a Parquet file's stored schema and docs."""
    inspecting.table(file, json)


@app.command()
def plugins(allow_plugin: Plugins = None, json: Json = False) -> None:
    """List the installed plugins, without importing them."""
    inspecting.plugins(allow_plugin or (), json)
