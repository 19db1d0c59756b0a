"""The docs name what the product has."""

import re

from harness import ROOT


def test_the_settings_page_lists_the_settings_table_with_its_defaults():
    source = (ROOT / "shim/settings/settings.c").read_text()
    table = re.findall(r'^    \{"(\w+)", parse_\w+, (?:"(.*?)"|NULL),', source, re.M)
    page = (ROOT / "docs/settings.md").read_text().partition("\n## ")[0]
    assert len(table) > 10
    assert re.findall(r"^\| `(\w+)` \| (?:`(.*?)` )?\|", page, re.M) == table


def test_the_settings_page_lists_the_tools_table():
    source = (ROOT / "shim/settings/tools.def").read_text()
    table = re.findall(r'^SP_TOOL\((\w+), \w+, "(.*)"\)', source, re.M)
    section = (ROOT / "docs/settings.md").read_text().partition("\n| `TOOL` | It")[2]
    assert len(table) > 1
    assert re.findall(r"^\| `(\w+)` \| (.*) \|", section.partition("\n\n")[0], re.M) == table


def test_the_settings_page_lists_what_can_be_collected():
    source = (ROOT / "shim/base/collectables.def").read_text()
    rows = re.findall(r'^SP_COLLECTABLE\(\w+, +"(\w+)", +(\w+), +"(.*)"\)', source, re.M)
    table = [(name, "on" if default == "true" else "off", text) for name, default, text in rows]
    page = (ROOT / "docs/settings.md").read_text()
    assert len(table) > 1
    assert re.findall(r"^\| `(\w+)` \| (on|off) \| (.*) \|", page, re.M) == table


def test_the_readme_lists_every_page_and_no_link_is_broken():
    readme = ROOT / "README.md"
    pages = sorted((ROOT / "docs").glob("*.md"))
    for page in pages:
        assert f"(docs/{page.name})" in readme.read_text()
    for page in [readme, *pages]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)


def test_each_test_that_a_page_names_exists():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    named = re.findall(r"`(test_\w+\.(?:py|c))(?:::(\w+))?`", pages)
    assert len(named) > 100
    for file, test in named:
        (path,) = (ROOT / "tests").rglob(file)
        assert not test or f"\ndef {test}(" in path.read_text(), (file, test)
