"""What the page of a run says."""

import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import write

import psokit
from psokit.report.cells import interval, shown
from psokit.report.run import as_html
from psokit.storage.stored_run import read_run

PROFILE = Path("profile.csv")


def stored(function, space, name="run.npz", **options):
    psokit.minimize(function, space, checkpoint=name, seed=1, **options)
    return read_run(Path(name))


def table_under(heading, page):
    table = page.split(f"<h2>{heading}</h2>")[1].split("</table>")[0]
    rows = (re.findall("<td.*?>(.*?)</td>", row) for row in table.split("<tr>")[2:])
    return [[html.unescape(re.sub("<.*?>", "", cell)).strip() for cell in row] for row in rows]


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (195.1652098, 2.94, "195.2 ± 2.9"),
        (12345.6, 234.0, "12350 ± 230"),
        (1.0, 0.0996, "1.00 ± 0.10"),
        (-0.001, 0.5, "0.00 ± 0.50"),
        (1.23456e-9, 1.2e-11, "(1.235 ± 0.012)e-9"),
        (2.5, np.inf, "2.5 ± ∞"),
        (2.5, np.nan, "2.5"),
        (np.array([1.234, 5.0]), np.array([0.11, np.nan]), "[1.23 ± 0.11, 5]"),
    ],
)
def test_a_value_is_rounded_to_its_error(value, error, text):
    assert shown(value, error) == text


def test_the_ends_of_an_interval_are_told_apart():
    assert interval(1000.01234, 1000.05678) == ["1000.012", "1000.057"]
    assert interval(1234.5, 9876.5) == ["1200", "9900"]


def test_a_front_has_a_short_list_with_gains_and_losses():
    objectives = {"mass": "minimize", "<i>": "maximize"}
    options = {"objectives": objectives, "preset": "random-search", "max_evaluations": 200}
    run = stored(lambda n: [10 + n, n - 8], {"n": psokit.Integer(0, 16)}, **options)
    page = as_html(run, None, PROFILE)
    rows = table_under("The front", page)
    assert rows[0] == ["A best mass", "10", "-44.4%", "-8", "-8", "0"]
    assert rows[-1] == ["G best <i>", "26", "+44.4%", "8", "+8", "16"]
    assert np.diff([int(row[-1]) for row in rows]).max() == 4
    assert '"better">-44.4%' in page and '"worse">-8' in page and "<i>" not in page


def test_a_fit_has_its_residuals_and_its_profile():
    data = np.array([1.0, 2, 6])
    run = stored(lambda m: m - data, {"m": (-10, 10)}, residuals=True, max_evaluations=100)
    run = replace(run, result=replace(run.result, residuals=3 - data))
    drawn = psokit.plot.residuals(run.result, Figure().subplots()).lines[-1]
    assert drawn.get_ydata().tolist() == [2, 1, -3]
    write(PROFILE, "variable,low,high\nm,-3.57241,9.57241\nk,0.5,inf\n")
    page = as_html(run, None, PROFILE)
    assert table_under("The answer", page)[0][:2] == ["m", "3.0 ± 1.5"] and "Residuals" in page
    assert table_under("Profile intervals", page) == [["m", "-3.6", "9.6"], ["k", "0.5000", "open"]]


@pytest.mark.skipif(not hasattr(psokit.Result, "optima"), reason="results list no optima")
def test_another_optimum_that_is_as_good_is_listed():
    options = {"preset": "adaptive", "max_evaluations": 600, "keep_trials": False}
    run = stored(lambda flat: (flat**2 - 1) ** 2, {"flat": (-2, 2)}, **options)
    page = as_html(run, None, PROFILE)
    rows = table_under("Optima", page)
    assert [row[0] for row in rows] == ["1 best", "2 as good"] and "not the only answer" in page
    assert sorted(row[2:] for row in rows) == [["-1", ""], ["1", ""]]


def test_a_sample_has_a_page_of_its_own_and_is_not_passed_off_as_another_problems():
    options = {"searcher": "sobol-indices", "max_evaluations": 100}
    sample = stored(np.sum, [(0, 1), (0, 2)], "sample.npz", **options)
    alone = as_html(sample, sample, PROFILE)
    assert "0.800 ± 0.001" in alone and "Best" not in alone
    run = stored(np.sum, [(0, 1)] * 2, max_evaluations=10, keep_trials=False)
    assert "differs from the run above in its space" in as_html(run, sample, PROFILE)
