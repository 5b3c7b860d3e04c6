"""`suggest`, `observe`, and the report of a single run."""

import csv
import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import start_python, write

LAB = """
    preset = "adaptive"
    max_evaluations = 60
    [space]
    heat = [20, 90]
    salt = { choices = ["=NaCl", "KCl"] }
    """


def rows_of(text):
    return list(csv.DictReader(text.lstrip("\ufeff").splitlines()))


def stored(name):
    return rows_of(Path("lab", name).read_text(encoding="utf-8"))


def test_a_spreadsheet_that_is_sorted_rounded_and_filled_in_bit_by_bit(cli):
    write("lab.toml", LAB)
    points = rows_of(cli("suggest", "lab.toml", "--out", "lab", "-n", 9).stdout)
    assert list(points[0]) == ["id", "heat", "salt", "fun"]
    assert {point["salt"] for point in points} == {"'=NaCl", "KCl"}

    def observe(results, extra="", code=0):
        lines = [
            f"{results.get(k, '')};{p['salt']};{float(p['heat']):.1f};{p['id']}".replace(".", ",")
            for k, p in enumerate(points)
        ]
        write("sheet.csv", "\ufeffFun;Salt;Heat;ID\r\n" + "\r\n".join([*lines[::-1], extra]))
        return cli("observe", "lab", "sheet.csv", code=code)

    assert "Recorded 2 results; 7 pending" in observe({1: 2.5, 4: "failed"}).stdout
    for results, extra, message in [
        ({1: 2.5, 4: "failed"}, "", "no new result"),
        ({1: 2.6, 2: 1}, "", "line 9: the point 1 has already been observed"),
        ({2: 1}, "1;KCl;50;99", "line 11: no point 99 has been suggested"),
        ({}, f"1;KCl;{20 if float(points[0]['heat']) > 55 else 90};0", "clear the id"),
    ]:
        assert message in observe(results, extra, code=2).stderr
    assert "The best is 0.5" in observe({1: 2.5, 2: 1}, "0,5;kcl;33,5;").stdout
    assert [row["fun"] for row in stored("trials.csv")] == ["2.5", "1.0", "nan", "0.5"]
    assert [row["id"] for row in stored("pending.csv")] == list("035678")
    assert json.loads(Path("lab/result.json").read_text())["x"] == {"heat": 33.5, "salt": "KCl"}
    assert "pending: 6" in cli("report", "lab").stdout


def test_commands_that_start_at_once_lose_nothing(cli):
    write("lab.toml", LAB)
    points = rows_of(cli("suggest", "lab.toml", "--out", "lab", "-n", 6).stdout)
    commands = [
        ("observe", "lab", write(f"{p['id']}.csv", f"id,fun\n{p['id']},{p['id']}")) for p in points
    ]
    commands += [("suggest", "lab.toml", "--out", "lab", "-n", 2)] * 4
    processes = [start_python("-m", "psokit", *command) for command in commands]
    outputs = [process.communicate() for process in processes]
    assert [process.returncode for process in processes] == [0] * 10, outputs
    assert [float(row["fun"]) for row in stored("trials.csv")] == list(range(6))
    suggested = sorted(int(row["id"]) for out, _ in outputs[6:] for row in rows_of(out))
    assert suggested == [int(row["id"]) for row in stored("pending.csv")] == list(range(6, 14))


def test_the_report_of_a_run_runs_no_code_and_shows_text_as_text(cli):
    model = """
        import psokit
        open("ran", "w")
        def f(**x):
            assert x["b"] < 4, "<script>mesh"
            return psokit.Outcome(x["<i>$a^$"] + x["b"] ** 2, [x["b"] - 3], {"note": "<b>"})
        def g(**x): return x["b"]
        """
    write("model.py", model)
    table = {"objective": {"name": "python", "function": "model.py:f"}, "on_error": "skip"}
    table |= {"space": {"<i>$a^$": [1, 2], "b": [-5, 5]}, "iterations": 9, "seed": 1}
    table["constraints"] = [{"function": "model.py:g", "lower": 0.5}]
    done = cli("run", write("run.json", json.dumps(table)), "--out", "out")
    assert len(rows_of(Path("out/trials.csv").read_text(encoding="utf-8"))) == 1000
    Path("ran").unlink()
    assert cli("report", "out").stdout == done.stdout
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert not Path("ran").exists() and not re.search("<script|<i>|<b>", page)
    assert "http" not in re.sub(r"base64,[^\"]+|http-equiv", "", page)
    for text in ("on its lower bound", "&lt;script&gt;mesh", "<td>g</td>", "≥ 0.5", "outcome[0]"):
        assert text in page


def test_a_failed_experiment_is_added_once_and_any_variables_given_are_checked(cli):
    write("lab.toml", LAB)
    cli("suggest", "lab.toml", "--out", "lab", "-n", 2)
    for rows in ("", "0,,,1\n"):
        cli("observe", "lab", write("new.csv", f"id,heat,salt,fun\n,50,KCl,failed\n{rows}"))
    assert len(stored("trials.csv")) == 2
    refused = cli("observe", "lab", write("new.csv", "id,heat,fun\n1,999,2\n"), code=2)
    assert "outside the space" in refused.stderr


def test_suggestions_are_in_utf_8_whatever_the_consoles_encoding():
    write("lab.toml", '[space]\n"T°" = { choices = ["α"] }\nx = [0, 1]')
    command = [sys.executable, "-m", "psokit", "suggest", "lab.toml", "--out", "lab"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert rows_of(printed.decode())[0]["T°"] == "α"


def test_suggest_leaves_the_folder_of_a_run_alone_and_the_report_agrees_with_it(cli):
    write("model.py", "def cost(x):\n    return 1e308 * x")
    objective = 'objective = { name = "python", function = "model.py:cost" }'
    write("run.toml", f"{objective}\nmax_evaluations = 250\nspace.x = [-1, 1]")
    summary = cli("run", "run.toml", "--out", "lab").stdout
    assert "its own objective" in cli("suggest", "run.toml", "--out", "lab", code=2).stderr
    assert summary in cli("report", "lab").stdout


def test_a_file_that_cannot_be_replaced_costs_no_ids_and_no_results(cli):
    write("lab.toml", LAB)
    cli("suggest", "lab.toml", "--out", "lab")
    pending = Path("lab/pending.csv")
    with ExitStack() as stack:
        if sys.platform == "win32":  # as Excel holds it
            stack.enter_context(pending.open())
        else:
            pending.unlink()
            pending.symlink_to("nowhere/pending.csv")
        suggested = cli("suggest", "lab.toml", "--out", "lab")
        observed = cli("observe", "lab", write("results.csv", "id,fun\n1,4.5\n"))
    assert rows_of(suggested.stdout)[0]["id"] == "1" and "Recorded 1 result" in observed.stdout
    assert "pending.csv" in suggested.stderr and "out of date" in observed.stderr
    assert [row["fun"] for row in stored("trials.csv")] == ["4.5"]


def test_repeating_an_observe_that_was_killed_brings_the_files_up_to_date(cli):
    write("lab.toml", LAB)
    cli("suggest", "lab.toml", "--out", "lab", "-n", 2)
    before = Path("lab/pending.csv").read_bytes()
    cli("observe", "lab", write("results.csv", "id,fun\n0,4.5\n"))
    Path("lab/pending.csv").write_bytes(before)  # as a kill right after the checkpoint leaves it
    assert "no new result" in cli("observe", "lab", "results.csv", code=2).stderr
    assert [row["id"] for row in stored("pending.csv")] == ["1"]


def test_results_that_are_typed_into_the_pending_file_are_not_overwritten(cli):
    write("lab.toml", LAB)
    cli("suggest", "lab.toml", "--out", "lab")
    pending = Path("lab/pending.csv")
    pending.write_bytes(pending.read_bytes().rstrip() + b"4.5\r\n")
    assert "left as it is" in cli("suggest", "lab.toml", "--out", "lab").stderr
    assert "best is 4.5" in cli("observe", "lab", pending).stdout
    assert [row["id"] for row in stored("pending.csv")] == ["1"]


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text.replace(",\n", ",4,25\n"),
        lambda text: text + ",33,KCl,\n",
        lambda text: text.replace("fun", "fun (g)").replace(",\n", ",4.25\n"),
        lambda text: text.replace("fun", "fun,notes").replace(",\n", ",,cloudy\n"),
        lambda text: text + '"4.25',
    ],
)
def test_nothing_that_is_typed_into_the_pending_file_is_lost(cli, edit):
    write("lab.toml", LAB)
    cli("suggest", "lab.toml", "--out", "lab")
    pending = Path("lab/pending.csv")
    pending.write_text(typed := edit(pending.read_text("utf-8")), "utf-8")
    assert "left as it is" in cli("suggest", "lab.toml", "--out", "lab").stderr
    assert pending.read_text("utf-8") == typed


def test_an_experiment_of_ones_own_stays_in_the_pending_file_until_it_is_recorded(cli):
    write("lab.toml", LAB)
    cli("suggest", "lab.toml", "--out", "lab")
    pending = Path("lab/pending.csv")
    pending.write_bytes(pending.read_bytes().rstrip() + b"failed\r\n,33,KCl,4.25\r\n")
    assert "left as it is" in cli("suggest", "lab.toml", "--out", "lab").stderr
    assert "Recorded 2 results" in cli("observe", "lab", pending).stdout
    assert [row["id"] for row in stored("pending.csv")] == ["1"]
