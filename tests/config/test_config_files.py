import json

import jsonschema
import pytest
from support import EXAMPLES, outcome, write

import psokit

MODEL = """
from helper import CENTRE

def loss(größe, µ):
    return (größe - CENTRE) ** 2 + µ
"""
TOML = """\
seed = 1
max_evaluations = 300
topology = "von-neumann"
objective = { name = "python", function = "model.py:loss" }
[space]
"größe" = [-1, 1]
"µ" = { type = "integer", low = 1, high = 8 }
"""
YAML = """\
seed: 1
max_evaluations: 3e2
topology: Von Neumann
direction: Minimize
objective: {name: python, function: "model.py:loss"}
space:
  größe: [-1, 1]
  µ: {type: integer, low: 1, high: 8}
"""
JSON = """{"$schema": "schema.json", "seed": 1, "max_evaluations": 3e2, "topology": "von_neumann",
"objective": {"name": "python", "function": "model.py:loss"},
"space": {"größe": [-1, 1], "µ": {"type": "integer", "low": 1, "high": 8}}}"""


def project(folder, centre):
    write(f"{folder}/model.py", MODEL)
    write(f"{folder}/helper.py", f"CENTRE = {centre}")
    return write(f"{folder}/clean.toml", TOML)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"), [("a.TOML", TOML.replace("300", "3e2")), ("a.yml", YAML), ("a.json", JSON)]
)
def test_a_config_as_people_save_it(name, text, encoding, newline):
    clean = project("my project", 0.5)
    clean.with_name(name).write_text(text, encoding=encoding, newline=newline)
    assert outcome(psokit.run(clean.with_name(name))) == outcome(psokit.run(clean))


def test_a_named_file_behaves_as_a_module_does():
    write("lab/engine.py", "def part(x): return x")
    write(
        "lab/plant.py",
        """
        import pickle, engine
        def loss(x):
            assert __name__ == "plant"
            return pickle.loads(pickle.dumps(engine.part))(x)
        """,
    )
    objective = {"name": "python", "function": "lab/plant.py:loss"}
    assert psokit.minimize(objective, {"x": (1, 2)}, iterations=20).fun == 1


def test_each_config_gets_the_modules_beside_it():
    for folder, centre in (("one", 0.5), ("two", -0.5)):
        result = psokit.run(project(folder, centre), max_evaluations=5000)
        assert result.x["größe"] == pytest.approx(centre, abs=1e-2)


ALIASES = "a0: &a0 [1, 1]\n" + "".join(f"a{k + 1}: &a{k + 1} [*a{k}, *a{k}]\n" for k in range(28))
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{k + 1}: &a{k + 1} {{<<: [*a{k}, *a{k}]}}\n" for k in range(40)
)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.toml", "seed = 1\nseed = 2\n", "repeated.*seed = 2"),
        ("a.yaml", "seed: 1\nseed: 2", 'duplicate key "seed"'),
        ("a.json", '{"seed": 1, "seed": 2}', "'seed' is repeated"),
        ("a.toml", "#" * 1_000_001, "larger than 1 MB"),
        ("a.json", "[" * 400_000, "nested"),
        ("a.yaml", "a: " + "[" * 400_000, "nested"),
        ("a.toml", "a = " + "[" * 400_000, "nested"),
        ("a.toml", "a" + ".a" * 400_000 + " = 1", "nested"),
        ("a.yaml", "a: &a [*a]", "nested"),
        ("a.yaml", ALIASES, "aliases expand"),
        ("a.yaml", MERGES, "aliases expand|nested"),
        ("a.yaml", "seed: !!python/object/apply:os.getpid []", "constructor"),
        ("a.yaml", "", "table of options"),
        ("a.txt", "", "ends in .toml"),
        ("a.toml", 'objective = { name = "python", function = "no.py:f" }', "there is no file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_the_cause(name, text, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.run(write(name, text))


def test_the_schema_accepts_configs_and_finds_mistakes(cli):
    schema = json.loads(cli("schema", "--plugin", EXAMPLES / "my_rule.py").stdout)
    validator = jsonschema.Draft202012Validator(schema)
    validator.check_schema(schema)
    for name in ("tin.toml", "own_rule.toml"):
        validator.validate(psokit.run(EXAMPLES / name, iterations=1).config.to_dict())
    validator.validate({"velocity": {"inertia": {"start": 0.9, "end": 0.4}}, "topology": "ring"})
    mistakes = [{"partciles": 1}, {"topology": "rign"}, {"velocity": {"name": "drift", "pul": 1}}]
    assert not any(map(validator.is_valid, mistakes))


@pytest.mark.parametrize(
    "text", ["%YAML 1.3\n---\nseed: 1", "seed: !!bool x", "seed: !!timestamp x", "seed: !!int ''"]
)
def test_yaml_that_its_parser_trips_over_gets_a_message(text):
    with pytest.raises(psokit.ConfigError, match=r"cannot read .*run\.yaml"):
        psokit.run(write("run.yaml", text))


def test_each_run_loads_its_files_anew_and_finds_its_paths_beside_the_config():
    write("project/lib/__init__.py", "from pathlib import Path\nK = float(Path('k').read_text())")
    write(
        "project/model.py",
        """
        import lib
        C = float(open("c").read())
        def f(x, scale, data): return scale * (lib.K + C + float(data.read_text()))
        """,
    )
    table = 'objective = { name = "python", function = "model.py:f" }\nspace = { x = [0, 1] }\n'
    config = write("project/run.toml", table + 'iterations = 0\nargs = [2]\npaths = { data = "d" }')
    for value in (1, 7):
        for name in ("k", "c", "project/d"):
            write(name, str(value))
        assert psokit.run(config).fun == 6 * value
    assert psokit.run(config, paths={"data": write("d", "0").name}).fun == 28
