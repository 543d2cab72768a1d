import json

import pytest

from sdax_hamilton_ir import (
    Binding,
    FormatError,
    Function,
    Graph,
    Group,
    Node,
    Policy,
    Ref,
    Value,
    dumps,
    fingerprint,
    loads,
    select,
    types,
)

TEXT = types.instance(str)


def graph(secret="hunter2"):
    bindings = (
        Binding("parts", Group((Ref("user"), Value.of(secret))), types.instance(list, TEXT)),
        Binding("token", Ref("token"), TEXT, optional=True, default=Value.of(secret)),
    )
    node = Node("login", TEXT, Function.of(print), bindings, policy=Policy(timeout=1), doc="é\0")
    return Graph((node,), {"user": Value.of(secret)})


@pytest.mark.parametrize("document", [graph(), select(graph(), ["login"])])
def test_a_document_comes_back_equal_and_without_its_values(document):
    text = dumps(document)
    assert (
        loads(text) == loads(text.encode("utf-8-sig")) == loads(text.encode("utf-16")) == document
    )
    assert "hunter2" not in text
    assert json.loads(text)["ir_version"] == 1


def test_the_fingerprint_follows_structure_and_not_values():
    assert fingerprint(graph()) == fingerprint(graph("other")) != fingerprint(graph(b"bytes"))


def edited(old, new):
    text = dumps(graph())
    assert old in text
    return text.replace(old, new, 1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not valid JSON"),
        (b"\xff\xfe\xfd", "not valid JSON"),
        (dumps(graph())[:-9], "not valid JSON"),
        ("[]", "no ir_version"),
        ('{"ir_version": 2}', "upgrade"),
        ('{"ir_version": true}', "ir_version True"),
        ('{"ir_version": 1}', "one of 'graph' and 'plan'"),
        ("[" * 129 + "]" * 129, "deeper"),
        ("[" * 100_000, "deeper"),
        (edited('"name":"login"', '"name":5'), r"expected str, got int @ graph.nodes\[0\].name"),
        (edited('"kind":"Ref"', '"kind":"Exec"'), "unknown kind 'Exec'"),
        (edited('"timeout":1', '"timeout":-1'), "timeout must be"),
        (edited('"doc"', '"surprise"'), "surprise"),
    ],
    ids=range(13),
)
def test_anything_else_gets_a_clear_error(text, words):
    with pytest.raises(FormatError, match=words):
        loads(text)


def test_json_over_the_size_limit_is_refused():
    with pytest.raises(FormatError, match="64 MiB"):
        loads(b" " * (64 * 2**20 + 1))
