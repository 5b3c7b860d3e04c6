import numpy as np
import pytest
from matplotlib.figure import Figure
from support import sphere

import psokit


def test_plots_draw_the_run_on_the_given_axes():
    x0 = [[0, 0], [10, 0]]
    result = psokit.minimize(
        sphere, [(0, 10)] * 2, x0=x0, particles=2, iterations=4, record_positions=True
    )
    left, right = Figure().subplots(1, 2)
    assert psokit.plot.convergence(result, left) is left
    assert np.array_equal(left.lines[0].get_ydata(), result.history.fun)
    assert psokit.plot.diversity(result, right).lines[0].get_xydata()[0].tolist() == [2, 0.5]


def test_a_plot_of_positions_says_how_to_record_them():
    with pytest.raises(psokit.ConfigError, match="record_positions"):
        psokit.plot.diversity(psokit.minimize("quartic", iterations=1))
