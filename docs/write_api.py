"""Print the reference of public names: `python docs/write_api.py > docs/api.md`."""

import ast
import sys
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

ROOT = Path(__file__).parent.parent
MODULES = ("psokit", "psokit.plot", "psokit.testing")
INTEGRATIONS = {"psokit.integrations.scipy": "pso", "psokit.integrations.sklearn": "SwarmSearchCV"}
INTEGRATIONS["psokit.integrations.optuna"] = "SwarmSampler"
INTERNAL = {
    "Algorithm": "is_algorithm is_resolved as_resolved",
    "Best": "is_inferred save load",
    **dict.fromkeys(("Binary", "Choice", "Integer", "Permutation", "Real", "Subset"), "checked"),
    "Config": "signs",
    "ConfigError": "under",
    "Constraint": "takes_array own_name",
    "Optima": "at has_returned decide compare rivals",
    "Optimum": "start checks",
    "Parts": "by_name",
    "Result": "deferred",
    "SwarmSearcher": "parts strategies",
    "Table": "cells changed",
    "Feasibility": "widths calibrate rounding beyond_tolerance sizes_of_given sizes_after_given",
    "Judge": "signs widths expect",
    "Repair": "__init__ guard",
    "Space": "lists codings is_array blocks has_ties matrix groups every_point on_bounds"
    " break_ties has_decimal_steps",
    "Swarm": "remember_position has_nan fade adopt",
    "Search": "run_compiled",
    "Searcher": "member_fields",
    "Status": "__init__ edits",
    "Task": "shared status is_cached",
    "Trials": "__init__ fill cheapest least packed unpacked put raw_ids renumber in_order"
    " value_in from_rows",
}
"""Members that only the framework uses."""
Function = ast.FunctionDef


def statements(module: str) -> list[ast.stmt]:
    path = ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return ast.parse(file.read_text(encoding="utf-8")).body


def name_of(node: ast.stmt) -> str:
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
    return getattr(target, "name", None) or getattr(target, "id", "")


def with_notes(body: list[ast.stmt]) -> Iterator[tuple[ast.stmt, str]]:
    """Each statement, and its docstring, or for a variable the string that follows it."""
    for node, following in pairwise([*body, ast.Pass()]):
        if isinstance(node, Function | ast.ClassDef):
            yield node, ast.get_docstring(node) or ""
        else:
            text = following.value if isinstance(following, ast.Expr) else None
            yield node, getattr(text, "value", "")


def definition(module: str, name: str) -> tuple[ast.stmt, str]:
    body = statements(module)
    for node, note in with_notes(body):
        if name_of(node) == name:
            return node, note
    imports = (n for node in body for n in ast.walk(node) if isinstance(n, ast.ImportFrom))
    source = next(each for each in imports if name in (alias.name for alias in each.names))
    return definition(source.module or "", name)


def signature(node: ast.stmt) -> str:
    if isinstance(node, ast.ClassDef):
        bases = ", ".join(map(ast.unparse, node.bases))
        return f"class {node.name}({bases})" if bases else f"class {node.name}"
    if isinstance(node, ast.AnnAssign) and isinstance(node.value, ast.Call):  # a field
        return f"{name_of(node)}: {ast.unparse(node.annotation)}"
    if not isinstance(node, Function):
        return ast.unparse(node)
    returned = ast.unparse(node.returns) if node.returns else "None"
    if any("property" in ast.unparse(each) for each in node.decorator_list):
        return f"{node.name}: {returned}"
    parameters = ast.unparse(node.args).removeprefix("self").removeprefix("cls").lstrip(", ")
    return f"{node.name}({parameters}) -> {returned}"


def field_note(node: ast.stmt) -> str:
    """The description of a pydantic field."""
    call = getattr(node, "value", None)
    if not isinstance(call, ast.Call):
        return ""
    given = [*call.args[:1], *(each.value for each in call.keywords if each.arg == "description")]
    texts = [each.value for each in given if isinstance(each, ast.Constant)]
    return next((text for text in texts if isinstance(text, str)), "")


def is_public(node: ast.stmt) -> bool:
    name, marks = name_of(node), " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
    is_plumbing = name.startswith("model_") or "setter" in marks
    return (name[:1].isalpha() or name == "__init__") and not is_plumbing


def members_of(node: ast.ClassDef) -> Iterator[tuple[ast.stmt, str]]:
    """With the attributes that its constructor sets."""
    for member, note in with_notes(node.body):
        yield member, note
        if name_of(member) == "__init__":
            for statement, text in with_notes(member.body):
                targets = getattr(statement, "targets", [getattr(statement, "target", ast.Pass())])
                for part in (part for target in targets for part in ast.walk(target)):
                    is_set = isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)
                    if is_set and ast.unparse(part.value) == "self":
                        yield ast.Name(part.attr), text


def entry(module: str, name: str) -> Iterator[str]:
    node, note = definition(module, name)
    heading = textwrap.fill(signature(node), 100, subsequent_indent="    ", break_on_hyphens=False)
    yield f"### `{module}.{name}`\n\n```text\n{heading}\n```"
    if note:
        yield note
    members = members_of(node) if isinstance(node, ast.ClassDef) else ()
    lines = [
        f"- `{signature(member)}` {' '.join((note or field_note(member)).split())}".rstrip()
        for member, note in members
        if is_public(member) and name_of(member) not in INTERNAL.get(name, "").split()
    ]
    if lines:  # an attribute may be both declared and set
        first = {line.split("`")[1].split(":")[0].split("(")[0]: line for line in reversed(lines)}
        yield "\n".join(line for line in dict.fromkeys(lines) if line in first.values())


def page() -> str:
    names = {module: ast.literal_eval(definition(module, "__all__")[0].value) for module in MODULES}
    names |= {module: [name] for module, name in INTEGRATIONS.items()}
    parts = ["# Python reference", "Written by `python docs/write_api.py > docs/api.md`."]
    for module, own in names.items():
        parts += [f"## `{module}`", *(part for name in own for part in entry(module, name))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    sys.stdout.buffer.write(page().encode())
