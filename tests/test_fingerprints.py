import os
import subprocess
import sys

FLOW = """
from typing import Literal
from hamilton.function_modifiers import inject, value
from sdax_hamilton import execution

@execution(retries=1, retryable_exceptions={OSError, KeyError, ValueError})
@inject(password=value("hunter2"))
def login(password: str, mode: Literal["a", "b", "c"] | int | None = None) -> set[str]:
    "Logs in with {password}."
"""
DUMP = """
import flow, sys
from sdax_hamilton import Driver
from sdax_hamilton_ir import dumps
driver = Driver(flow, config={"key": "hunter2"})
print(dumps(driver.graph), dumps(driver.prepare("login").ir))
"""


def test_the_same_source_gives_the_same_bytes_in_any_process_and_folder(tmp_path):
    texts = []
    for seed in "12":
        (folder := tmp_path / seed).mkdir()
        (folder / "flow.py").write_text(FLOW)
        environment = os.environ | {"PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", DUMP]
        texts.append(subprocess.check_output(command, cwd=folder, env=environment, text=True))
    assert texts[0] == texts[1]
    assert "hunter2" not in texts[0]


def test_importing_us_imports_neither_hamilton_nor_pandas():
    script = "import sys, sdax_hamilton; print({'hamilton', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
