"""What building a graph costs at start-up."""

import subprocess
import sys

SCRIPT = """
import sys
from sdax_hamilton import Driver

def out() -> int: return 1

print(Driver(sys.modules[__name__]).prepare(["out"]).run())
print({"hamilton.function_modifiers", "pandas"} & set(sys.modules))
"""


def test_plain_functions_import_neither_hamiltons_decorators_nor_pandas():
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert printed == "{'out': 1}\nset()\n"
