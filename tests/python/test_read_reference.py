"""References from text and other files."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracle import noise
from recording_files import write_sigmf

from pulsecomp import RecordingError, read_reference

COMPLEX = [1.5 - 2j, -0.25 + 0.5j, 3]
REAL = [1.5, -0.25, 3]


@pytest.fixture
def from_text(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return read_reference(tmp_path / "a.csv")

    return read


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("1.5,-2\n-0.25,0.5\n3,0", COMPLEX),
        ("\ufeffPulse 3, 20 MHz\r\n\r\nI,Q,\r\n1.5,-2,\r\n,,\r\n-.25,+.5,\r\n3,0,\r\n", COMPLEX),
        ("20 MHz chirp\rQ\tI\r-2\t1.5\r0.5\t-0.25\r0\t3\r", COMPLEX),
        ("sep=;\nReal part;Imag part\n1,5;\u22122\n-2,5E-01;0,5\n3;0\n", COMPLEX),
        ('"1,5","-2"\n"-0,25","0,5"\n"3","0"\n', COMPLEX),
        (",,\n,re,im\n,1.5,-2\n,-0.25,0.5\n,3,0\n", COMPLEX),
        ("time (s),I (V),Q (V)\n0,1.5,-2\n1e-6,-0.25,0.5\n2e-6,3,0\n", COMPLEX),
        ("label,I,Q,note\na,1.5,-2,first\nb,-0.25,0.5,\nc,3,0,last\n", COMPLEX),
        (",0,1\n0,1.5,-2\n1,-0.25,0.5\n2,3,0\n", COMPLEX),
        ("1.5-2i,-0.25+0.5i,3+0i\n", COMPLEX),
        ("% from MATLAB\n   1.5000 - 2.0000i  -0.2500 + 0.5000i   3.0000 + 0.0000i\n", COMPLEX),
        (" (1.5+-2.0j)\n (-0.25+0.5j)\n (3+0j)\n", COMPLEX),
        ("[ 1.5 -2.j  -0.25+0.5j  3.  +0.j ]", COMPLEX),
        ("   1.5000000e+00  -2.5000000e-01   3.0000000e+00\n", REAL),
        ("[1.5; -0.25; 3];\n", REAL),
        ("time,amplitude\n0,1.5\n1,-0.25\n2,3\n", REAL),
        ("time,amplitude,remarks\n0,1.5,first\n1,-0.25,\n2,3,last\n", REAL),
        ("time,channel A\n(ms),(mV)\n0,1.5\n1,-0.25\n2,3\n", REAL),
        ("Q,I\nV,V\n-2,1.5\n0.5,-0.25\n0,3\n", COMPLEX),
        ("amplitude;\n1,5;\n-0,25;\n3;\n", REAL),
        ("1,-1\n", [1, -1]),
        ("1,0\n0,1\n-1,0\n", [1, 1j, -1]),
        ("1\nj\n-1\n-j\n", [1, 1j, -1, -1j]),
        ("+1 +1 -1", [1, 1, -1]),
    ],
)
def test_text_as_people_save_it(from_text, text, right):
    assert_array_equal(from_text(text), right)


@given(
    st.integers(3, 40),
    st.sampled_from([" ", ",", ";", "\t", ", "]),
    st.sampled_from(["", "made by numpy", "chirp"]),
    st.sampled_from(["complex", "row", "columns", "real"]),
)
def test_whatever_savetxt_writes(from_text, length, delimiter, header, layout):
    x = noise(length, length)
    table = {"complex": x, "row": x[None], "columns": np.c_[x.real, x.imag], "real": x.real}[layout]
    text = io.StringIO()
    np.savetxt(text, table, delimiter=delimiter, header=header)
    assert_array_equal(from_text(text.getvalue()), x.real if layout == "real" else x)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("0\n0\n", "zero"),
        ("1.O\n2\n", "line 1: '1.O' is not a number"),
        ("1\n#N/A\n2\n", "line 2: '#N/A'"),
        ("nan\n1\n", "line 1: 'nan' is not a finite"),
        ("1\n1e99\n", "line 2: '1e99' is not a finite"),
        ("1\n(2.5)\n", "line 2"),
        ("1.0,2\n3.0\n", "line 2, '3.0', has 1 value"),
        ("1.5,2\n3,4\nTotal,6\n", "line 3: 'Total'"),
        ("0,5\n-0,25\n", "decimal comma"),
        ("1,5\n-0,25\n3\n", "comma marks decimals"),
        ("1,234;5\n-2,345;6\n", "thousands"),
        ("0,1.5\n1,2.5\n2,0.5\n3,1.0\n", "index or time"),
        ("0,1\n0.5,1.5\n-0.5,2.5\n", "pandas"),
        ("I,Q\nn/a,0.5\n1,2\n", "line 2: 'n/a'"),
        ("about 1,0.5\n1,2\n", "line 1: 'about 1'"),
        ("I,Q\n0.5,\n1,\n", "both I and Q"),
        ("16.384;5\n-1.200;6\n", "thousands"),
        ("time,amplitude\n0,\n1,\n2,\n3,\n", "'time', is an index or time"),
        ("1,2,3\n4,5,6\n", "2 rows of 3"),
        ("magnitude,phase\n1,0.5\n1,0.7\n", "'magnitude, phase'"),
    ],
)
def test_doubtful_text_is_refused(from_text, text, message):
    with pytest.raises(RecordingError, match=f"a.csv: .*{message}"):
        from_text(text)


def test_utf16_is_named(from_text):
    with pytest.raises(RecordingError, match="UTF-8"):
        from_text("1\n2\n", "utf-16")


def test_a_reference_must_suit_the_recording(tmp_path):
    x = noise(6)
    path = write_sigmf(tmp_path / "a", x)
    assert_array_equal(read_reference(path, 1e6), x)
    with pytest.raises(RecordingError, match="rate is 1000000 Hz.* 2000000 Hz"):
        read_reference(path, 2e6)
    with pytest.raises(RecordingError, match="2 channels"):
        read_reference(write_sigmf(tmp_path / "b", x, num_channels=2))
    cut = write_sigmf(tmp_path / "c", x.tobytes()[:-1])
    with pytest.raises(RecordingError, match="mid-sample"):
        read_reference(cut)
    assert_array_equal(read_reference(cut, verify=False), x[:-1])


def test_rows_of_an_array_are_a_bank(tmp_path):
    np.save(tmp_path / "a.npy", noise((3, 5)))
    assert_array_equal(read_reference(tmp_path / "a.npy"), noise((3, 5)))
