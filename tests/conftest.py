import multiprocessing
import os

import pytest

_SLOW_IMPORTS = [
    *("sdax_hamilton.cli", "sdax_hamilton_frontend.building", "sdax_hamilton_dataframe"),
    *("hamilton.function_modifiers", "typer._adapters", "narwhals", "rich.table", "pytest"),
]
_START = """
import os, runpy, sys
os.chdir(folder)
os.environ.clear()
os.environ.update(environment)
sys.path[:] = [entry for entry in sys.path if entry not in ("", root)]
for number, path in enumerate(streams):
    os.dup2(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND), number)
sys.stdin = open(0, closefd=False)
sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
if words[0] == "python":
    sys.argv = words[1:]
    sys.path.insert(0, os.path.dirname(os.path.abspath(words[1])))
    runpy.run_path(os.path.abspath(words[1]), run_name="__main__")
else:
    sys.argv = words
    from sdax_hamilton.cli import main
    main()
"""


@pytest.fixture
def forked(pytestconfig):
    """Runs `sdax-hamilton ...` or `python SCRIPT ...`, and gives the exit status.

    Each gets a process of its own, forked from one that has done the slow imports and nothing
    else. `streams` are the files for its standard input, output and error.
    """
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_SLOW_IMPORTS)

    def run(words, folder, streams, **variables):
        inherited = {name: value for name, value in os.environ.items() if name != "FORCE_COLOR"}
        names = {
            "words": words,
            "folder": str(folder),
            "streams": list(map(str, streams)),
            "environment": inherited | variables,
            "root": str(pytestconfig.rootpath),
        }
        process = context.Process(target=exec, args=(_START, names))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        return process.exitcode

    return run
