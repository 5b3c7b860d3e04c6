"""Our plugins use only what the reference documents, as a stranger's must."""

import ast
import re
from pathlib import Path

import numpy as np
import pytest

import psokit

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
DOCUMENTED = set(re.findall(r"^- `(\w+)", PAGE, re.MULTILINE))
PACKAGES = sorted(path.name for path in (ROOT / "plugins").glob("psokit_*"))


def nodes(folder):
    for path in folder.rglob("*.py"):
        yield from ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def members(folder):
    """The names of the methods and attributes that its classes define."""
    for cls in (node for node in nodes(folder) if isinstance(node, ast.ClassDef)):
        for node in ast.walk(cls):
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                yield from [node.attr] * (ast.unparse(node.value) == "self")
        for node in cls.body:
            yield getattr(node, "name", None) or getattr(getattr(node, "target", None), "id", None)


FRAMEWORK = {
    name for part in ("search", "swarm", "problem") for name in members(ROOT / "psokit" / part)
}
OTHERS = {*members(ROOT / "plugins"), *dir(np), *dir(np.ndarray)}
OTHERS |= {*dir(dict), *dir(list), *dir(str), *dir(bytes), *dir(set), *dir(Path), *psokit.__all__}
OTHERS |= {*dir(np.random.SFC64)}


@pytest.mark.parametrize("package", PACKAGES)
def test_it_imports_only_public_names(package):
    for node in nodes(ROOT / "plugins" / package):
        if isinstance(node, ast.Import):
            assert not [each.name for each in node.names if each.name.startswith("psokit.")]
        elif isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "psokit":
            assert node.module == "psokit"
            assert {each.name for each in node.names} <= {*psokit.__all__}
        elif isinstance(node, ast.Attribute) and ast.unparse(node.value) == "psokit":
            assert node.attr in psokit.__all__


@pytest.mark.parametrize("package", PACKAGES)
def test_it_reads_no_member_of_the_framework_that_is_not_documented(package):
    used = {each.attr for each in nodes(ROOT / "plugins" / package) if type(each) is ast.Attribute}
    assert (used & FRAMEWORK) - OTHERS - DOCUMENTED == set()
