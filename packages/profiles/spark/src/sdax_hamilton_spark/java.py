"""Says why Spark's JVM can't start, where PySpark says only that its gateway exited."""

import os
import re
import shutil
import subprocess

_OLDEST = 17


class JavaError(RuntimeError):
    """There is no Java that Spark can run on."""


def require_java() -> None:
    """Raises `JavaError` unless the `java` that Spark would start is new enough."""
    home = os.environ.get("JAVA_HOME")
    if not (java := shutil.which("java", path=os.path.join(home, "bin") if home else None)):
        problem = f"JAVA_HOME is {home!r}, which has none" if home else "there is none on the PATH"
    elif (version := _version(java)) is None:
        problem = f"{java!r} does not run"
    elif version < _OLDEST:
        problem = f"{java!r} is Java {version}"
    else:
        return
    raise JavaError(
        f"Spark needs Java {_OLDEST} or later, but {problem}. Install it (on Debian: apt-get "
        "install default-jre-headless), point JAVA_HOME at it, or use a Spark Connect session."
    ) from None


def _version(java: str) -> int | None:
    banner = subprocess.run([java, "-version"], capture_output=True, check=False).stderr
    found = re.search(rb'version "(?:1\.)?(\d+)', banner)  # Java 8 calls itself 1.8.
    return int(found[1]) if found else None
