import sys

import pytest

from sdax_hamilton import Driver, GraphError

PROFILE = """
from sdax_hamilton_ir import Profile, diagnostic

class Strict(Profile):
    def check(self, plan):
        yield diagnostic("acme-refusal", "not today", remedy="Try tomorrow.")
"""
FLOW = """
from acme_units import Metres

def height() -> Metres:
    return Metres()
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    def write(profile):
        info = tmp_path / "Acme_Profile-1.2.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Name: Acme_Profile\nVersion: 1.2\n")
        entry = "[sdax_hamilton.profiles]\nacme_units = acme_profile:Strict\n"
        (info / "entry_points.txt").write_text(entry)
        (tmp_path / "acme_profile.py").write_text(profile)
        (tmp_path / "acme_units.py").write_text("class Metres: ...")
        monkeypatch.syspath_prepend(tmp_path)

    yield write
    for name in ("acme_profile", "acme_units"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("allowlist", [{"acme-profile": ">=1,<2"}, ["ACME.profile==1.2"]])
def test_an_allowed_profile_loads_only_once_its_types_are_used(install, module_from, allowlist):
    install(PROFILE)
    Driver(module_from("def plain() -> int: return 1"), plugin_allowlist=allowlist)
    assert "acme_profile" not in sys.modules
    driver = Driver(module_from(FLOW), plugin_allowlist=allowlist)
    assert [fault.code for fault in driver.check()] == ["acme-refusal"]
    with pytest.raises(GraphError, match="not today"):
        driver.prepare("height")


@pytest.mark.parametrize("allowlist", [None, {"acme-profile": ">=2"}, {"other": ">=1"}])
def test_any_other_profile_is_never_imported(install, module_from, allowlist, caplog):
    install(PROFILE)
    assert Driver(module_from(FLOW), plugin_allowlist=allowlist).check() == ()
    assert "acme_profile" not in sys.modules
    assert caplog.text.count("plugin_allowlist does not allow it") == 1


@pytest.mark.parametrize("profile", ["1 / 0", "Strict = 5", "raise SystemExit"])
def test_a_broken_profile_is_named_and_harms_no_other_graph(install, module_from, profile):
    install(profile)
    allowlist = {"acme-profile": ">=1"}
    with pytest.raises(GraphError, match=r"acme-profile 1\.2 is broken"):
        Driver(module_from(FLOW), plugin_allowlist=allowlist)
    plain = Driver(module_from("def plain() -> int: return 1"), plugin_allowlist=allowlist)
    assert plain.prepare("plain").run() == {"plain": 1}


@pytest.mark.parametrize("allowlist", [["acme-profile"], {"acme-profile": "1.2"}])
def test_an_allowlist_entry_needs_a_version_specifier(allowlist):
    with pytest.raises(ValueError, match="version specifier"):
        Driver(plugin_allowlist=allowlist)
