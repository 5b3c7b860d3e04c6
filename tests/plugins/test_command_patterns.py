"""Values that the `command` objective picks out of ordinary output."""

import math
import sys
import tracemalloc

import pytest
from support import write

import psokit
from psokit_problems import Command, CommandError

GAIN = r"gain = (\S+)"
ONCE = {"x0": [0.5], "particles": 1, "iterations": 0}


def printing(content, patterns, **options):
    write("log", "").write_bytes(content)
    code = "import sys; sys.stdout.buffer.write(open('log', 'rb').read())"
    arguments = [sys.executable, "-I", "-S", "-c", code, *options.pop("arguments", ())]
    return Command(arguments=arguments, files=["log"], patterns=patterns, **options)


def test_values_as_programs_print_them():
    log = (
        b"\xef\xbb\xbffirst = 1\r\ncaf\xe9 \xff\x00\r\ngain = 1\r\ngain          =  7.5e+01\r\n"
        b"loop_gain = 3\r\n E =  2.0D+00\n E =-1.0D+03\nmass = 2.5, drag = (0.25-100);\n"
        b"step 1\rstep 2\r\x1b[32mlevel = \x1b[1m-3dB\x1b[0m\nsmall 8.3e-02\nIt took 4.5.\n"
        b'{"loss": 0.125}\nTotal\r\n   12\r\nodd = -nan(ind)\n'
    )
    expected = {
        r"^first = (\S+)$": 1,
        r"^gain = (\S+)$": 75,
        GAIN: 75,
        r"\w+_gain = (\S+)": 3,
        r"E = (\S+)": -1000,
        r"mass = (\S+)": 2.5,
        r"drag = (\S+)": 0.25e-100,
        r"^step (\d)$": 2,
        r"level = (\S+)dB": -3,
        r"small ([\d.]+)": 0.083,
        r"(?<=It took )(\S+)": 4.5,
        r'"loss":[ ]*(\S+)': 0.125,
        r"Total\n +(\d+(\.\d+)?)": 12,
    }
    patterns = {f"v{index}": pattern for index, pattern in enumerate(expected)}
    outcome = printing(log, patterns | {"fun": r"odd = (\S+)"}).cost({})
    assert list(outcome.info.values()) == list(expected.values()) and math.isnan(outcome.cost)


@pytest.mark.parametrize(
    ("log", "message", "is_mistake"),
    [
        (b"Gain: 3\nbye", r"(?s)no match for fun.*Its output ends:\nGain: 3\nbye", True),
        (b"gain = 10k", "no plain number for fun: '10k'", True),
        (b"gain = 1,5", "no plain number", True),
        (b"gain = 3\ngain = ******", "no plain number", False),
        (b"meas gain failed!", "no match", False),
    ],
)
def test_a_value_that_is_not_there_fails_the_point(log, message, is_mistake):
    with pytest.raises(CommandError, match=message) as caught:
        printing(log, {"fun": GAIN}).cost({})
    assert isinstance(caught.value, psokit.SetupError) == is_mistake


def test_a_long_log_is_searched_whole_in_little_memory():
    # Numbers lie across each power of two, where a reader might cut the log.
    log = bytearray(b"chatter\n" * 2**19)
    for power in range(12, 21):
        line = f"\n{power}12345 n{power} = {power}6789\n".encode()
        log[2**power - 4 : 2**power - 4 + len(line)] = line
        log[3 * 2**power // 2 - 19 : 3 * 2**power // 2 - 19 + len(line)] = line.replace(b"n", b"m")
    expected = {rf"(\d+) n{power}": power * 100_000 + 12345 for power in range(12, 21)}
    expected |= {rf"m{power} = (\d+)": power * 10_000 + 6789 for power in range(12, 21)}
    patterns = {f"v{index}": pattern for index, pattern in enumerate(expected)}
    command = printing(bytes(log), patterns | {"fun": r"n\d+ = (\d+)"})
    tracemalloc.start()
    try:
        outcome = command.cost({})
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()
    assert (outcome.cost, list(outcome.info.values())) == (206789, list(expected.values()))


def test_objectives_go_by_name_and_the_rest_into_info():
    patterns = {"gain": GAIN, "area": r"area (\S+)", "mass": r"mass (\S+)"}
    command = printing(b"mass 2\ngain = 7\narea 3", patterns, arguments=["{0}"])
    result = psokit.minimize(command, [(0, 1)], objectives=["mass", "gain"], **ONCE)
    assert (list(result.fun), result.info) == ([2, 7], {"area": 3})


def test_a_fit_has_named_outputs_beside_its_last_line():
    command = printing(b"gain = 7\n3 4", {"gain": GAIN}, arguments=["{0}"])
    result = psokit.minimize(command, [(0, 1)], residuals=True, **ONCE)
    assert (result.fun, result.info) == (25, {"gain": 7})


def test_patterns_read_the_output_file():
    code = "print('gain = 1'); print('gain = 2', file=open('out', 'w'))"
    arguments = [sys.executable, "-I", "-S", "-c", code]
    assert Command(arguments=arguments, output="out", patterns={"fun": GAIN}).cost({}) == 2


@pytest.mark.parametrize(
    ("own", "options", "message"),
    [
        ({"patterns": {"fun": "gain = ("}}, {}, "patterns.fun: .*unterminated"),
        ({"patterns": {"fun": "gain"}}, {}, "patterns.fun: .*with a group"),
        ({"patterns": {"a": GAIN}, "info": ["a"]}, {}, "each name must be its own"),
        ({"patterns": {"fun": GAIN}, "constraints": 1}, {}, "the last line is not read"),
        ({"patterns": {"a": GAIN}}, {"objectives": ["a", "b"]}, "the objective b has none"),
        ({"patterns": {"fun": GAIN}}, {"objectives": ["a", "b"]}, "the objectives are a, b"),
        ({"patterns": {"fun": GAIN}}, {"residuals": True}, "read from the last line"),
    ],
)
def test_patterns_that_cannot_work_are_refused_before_the_run(own, options, message):
    with pytest.raises(psokit.ConfigError, match=message):
        psokit.minimize({"name": "command", "arguments": ["x", "{0}"], **own}, [(0, 1)], **options)
