"""Every preset, with no opening or polish, still makes the run that it made in release 0.1.0."""

import json

import pytest
from released import FIXTURES, GOLDEN_RUNS, golden_run

GOLDEN = json.loads((FIXTURES / "golden.json").read_text())


@pytest.mark.parametrize(("preset", "variant"), GOLDEN_RUNS)
def test_a_golden_run_keeps_its_bits(preset, variant):
    additions = {"opening": False, "noisy": False} if preset == "adaptive" else {}
    run, expected = golden_run(preset, variant, **additions), GOLDEN[f"{preset} {variant}"]
    if preset == "adaptive":  # its matrix products round as the machine's BLAS does
        expected = {key: pytest.approx(value, rel=1e-6) for key, value in expected.items()}
    assert run == expected
