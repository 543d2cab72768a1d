"""Our transform compilers. Each is reached through its entry point, as a third party's is."""

from sdax_hamilton_ir.transforms import FUNCTIONS, KERNEL, RELATIONAL, Capabilities, CompilerInfo


def describe(engine: str, *, lazy: bool) -> CompilerInfo:
    from importlib.metadata import version

    name = "sdax-hamilton-dataframe"
    claims = Capabilities(profiles={KERNEL, RELATIONAL}, functions=FUNCTIONS, lazy=lazy, eager=True)
    return CompilerInfo(name=name, version=version(name), engine=engine, capabilities=claims)
