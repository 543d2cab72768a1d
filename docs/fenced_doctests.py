"""Shows the doctests of docstrings as code in the API reference. Markdown would quote them."""

import re

import griffe

_DOCTEST = re.compile(r"^>>> .*(\n.+)*", re.MULTILINE)


class FencedDoctests(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: object) -> None:
        if obj.docstring:
            obj.docstring.value = _DOCTEST.sub(r"```pycon\n\g<0>\n```", obj.docstring.value)
