"""A sheet gives the numbers that its writer meant, or is refused."""

import csv
from pathlib import Path

import pandas
import pytest

import psokit

SPACE = {"dose": (0, 5000)}


def values(content, space=SPACE, column="fun"):
    Path("sheet.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return psokit.Optimizer(space, known="sheet.csv").result().trials[column].tolist()


@pytest.mark.parametrize("delimiter", "\t;")
@pytest.mark.parametrize("number", ["1,234", "1.234", "-12,500"])
def test_a_doubtful_number_cannot_vouch_for_itself(delimiter, number):
    sheet = f"dose|fun\n1|987\n2|{number}\n3|{number}\n".replace("|", delimiter)
    with pytest.raises(psokit.ConfigError, match=r"line 3: fun is .*thousands separator"):
        values(sheet)
    mark = number[-4]
    vouched = values(f"{sheet}4{delimiter}0{mark}125\n")
    assert vouched == [987, *[float(number.replace(",", "."))] * 2, 0.125]


def test_the_same_holds_for_text_in_a_frame_and_for_choices():
    with pytest.raises(psokit.ConfigError, match="thousands separator"):
        psokit.Optimizer(SPACE, known=pandas.DataFrame({"dose": [1], "fun": ["1,234"]}))
    with pytest.raises(psokit.ConfigError, match="thousands separator"):
        values("size;fun\n1,000;5\n", {"size": psokit.Choice([1, 1000])})
    assert values("size;fun\n0,50;5\n", {"size": psokit.Choice([0.5, 5])}, "size") == [0.5]


@pytest.mark.parametrize(
    "sheet",
    [
        "dose,fun,notes\n1,4,2\n",
        "dose,fun,notes\n1,5,4.25\n",
        "dose,fun,who\n1,4,2\n2,7,Ann\n",
        "dose,fun,who\n1,4,2\n2,7\n",
        "dose,fun,batch\n1,4,2,\n",
        "dose,fun,notes\n1,1,234.5\n",
        "dose,fun,room,notes\n1,4,2,25\n2,9,25,ok\n",
    ],
)
def test_a_decimal_comma_that_pushes_a_number_into_the_notes_is_refused(sheet):
    with pytest.raises(psokit.ConfigError, match=r"line 2: .* may be one number or two cells"):
        values(sheet)


def test_whole_numbers_side_by_side_are_read_where_nothing_is_amiss():
    assert values("dose,fun,batch\n1,4,2\n2,7,2\n") == [4, 7]
    assert values("dose,fun,notes\n1,4,run 2\n2,7,\n") == [4, 7]
    assert values("dose,fun,notes\n1.0,4.0,2\n") == [4]
    assert values("dose,fun\n1.234,2.345\n") == [2.345]
    assert values("dose,fun,room,notes\n1,4,25,\n2,9,25,ok\n") == [4, 9]
    counts = dict.fromkeys("nm", psokit.Integer(1, 9))
    assert values("n,m,fun,seconds\n3,4,1.25,12\n2,5,2.5,\n", counts) == [1.25, 2.5]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_each_encoding_that_windows_saves_gives_the_same(encoding):
    space = {"Größe": psokit.Choice(["5 µm", "5 €", "é"])}
    sheet = "Größe;fun\r\n5 €;1,5\r\n5 µm;2\r\n".encode(encoding)
    assert values(sheet, space, "Größe") == ["5 €", "5 µm"]


def test_a_large_cell_is_read_and_the_process_keeps_its_own_limit():
    limit, row = csv.field_size_limit(), [0.5] * 40_000
    space = {"w": psokit.Real(0, 1, shape=len(row))}
    assert values(f'w,fun\n"{row}",3\n', space) == [3]
    assert csv.field_size_limit() == limit < len(str(row))
