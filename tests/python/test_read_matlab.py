"""MATLAB's .mat files."""

import ctypes
import ctypes.util
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from oracle import noise
from recording_files import command, piped

from pulsecomp import RecordingError, lfm, read, read_reference

pytestmark = pytest.mark.filterwarnings("error::pulsecomp.RecordingWarning")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_7_3(path, variables):
    """SciPy cannot write this version, so matio does."""
    matio = ctypes.CDLL(ctypes.util.find_library("matio"))
    matio.Mat_CreateVer.restype = matio.Mat_VarCreate.restype = pointer = ctypes.c_void_p
    file = pointer(matio.Mat_CreateVer(path.encode(), None, 0x0200))
    for name, array in variables.items():
        parts = [np.asfortranarray(part) for part in (array.real, array.imag)]
        pair = (pointer * 2)(*(part.ctypes.data for part in parts))
        kind = {"float64": (6, 9), "float32": (7, 7), "int16": (10, 3)}[parts[0].dtype.name]
        shape = (ctypes.c_size_t * array.ndim)(*array.shape)
        data, flags = (pair, 0x0800) if np.iscomplexobj(array) else (pointer(pair[0]), 0)
        variable = pointer(
            matio.Mat_VarCreate(name.encode(), *kind, len(shape), shape, data, flags)
        )
        assert matio.Mat_VarWrite(file, variable, int(array.size < 10**6)) == 0
        matio.Mat_VarFree(variable)
    matio.Mat_Close(file)


def saved(version="5", **variables):
    if version == "7.3":
        save_7_3("a.mat", variables)
    else:
        scipy.io.savemat("a.mat", variables, do_compression=version == "7")
    return "a.mat"


every_version = pytest.mark.parametrize("version", ["5", "7", "7.3"])


@every_version
@pytest.mark.parametrize("shape", [(50, 1), (1, 50), (50, 7), (50, 7, 3), (1, 50, 7)])
@pytest.mark.parametrize("dtype", ["complex128", "complex64", "float64", "int16"])
def test_pulses_are_columns(version, shape, dtype):
    x = 1000 * noise(shape)
    x = (x if dtype.startswith("c") else x.real).astype(dtype)
    right = x.T.squeeze() / (32768 if dtype == "int16" else 1)
    recording = read(saved(version, x=x, fs=np.full((1, 1), 1e6)))
    assert_array_equal(recording.samples, right)
    assert recording.samples_per_pulse == (50 if right.ndim > 1 else None)
    flat = right.reshape(recording.channels, -1)
    assert_array_equal(read("a.mat", start=33, count=40).samples, flat[:, 33:73].squeeze())


@pytest.mark.parametrize(
    ("version", "shape"), [("5", (1, 4_300_000)), ("7.3", (1, 4_300_000)), ("7.3", (4300, 500, 2))]
)
def test_an_array_larger_than_a_block(version, shape):
    x = np.arange(np.prod(shape)).reshape(shape) * (1 - 2j)
    assert np.array_equal(read(saved(version, x=x)).samples, x.T.squeeze())


@every_version
def test_two_real_columns_or_rows_are_i_and_q(version):
    x = noise(40)
    pairs = np.c_[x.real, x.imag]
    saved(version, columns=pairs, rows=pairs.T)
    assert_array_equal(read("a.mat:columns").samples, x)
    assert_array_equal(read("a.mat:rows").samples, x)
    assert_array_equal(read("a.mat:columns", channels=2).samples, pairs.T)


@every_version
def test_the_number_of_channels_picks_their_axis(version):
    cube = noise((20, 3, 8))
    with pytest.raises(RecordingError, match="20x3x8.* 3 or 8, with --channels"):
        read(saved(version, cube=cube))
    assert_array_equal(read("a.mat", channels=3).samples, cube.transpose(1, 2, 0))
    assert_array_equal(read("a.mat", channels=8).samples, cube.T)


def test_a_reference_is_a_row_or_a_column_and_a_bank_is_columns():
    bank = noise((30, 3))
    saved(row=bank[:, :1].T, column=bank[:, :1], bank=bank)
    np.save("column.npy", bank[:, :1])
    np.save("row.npy", bank[:, :1].T)
    for path in ("a.mat:row", "a.mat:column", "column.npy", "row.npy"):
        assert_array_equal(read_reference(path), bank[:, 0], strict=True)
    assert_array_equal(read_reference("a.mat:bank"), bank.T)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("", r"FILE.mat:NAME; it holds 'rx' \(9x4 single\), 'tx' \(1x5 single\), 's' \(1x1 struct"),
        (":xr", "no variable 'xr'; it holds 'rx'"),
        (":s", "class of 's' is struct"),
        (":flags", "class of 'flags' is logical"),
        (":deep", "only three axes"),
    ],
)
def test_a_doubtful_variable_is_refused(name, message):
    others = {"s": {"x": 1}, "flags": np.ones(4, bool), "deep": np.ones((3, 3, 3, 3))}
    with pytest.raises(RecordingError, match=message):
        read(saved(rx=noise((9, 4)), tx=noise(5), **others) + name)


def test_what_hdf5storage_writes():
    """Its class names are padded with nulls, where MATLAB's are said to end in one."""
    x = noise((50, 3))
    content = Path(saved("7.3", x=x, fs=np.ones((1, 1)))).read_bytes()
    label = b"MATLAB_class\0\0\0\0\x13"
    assert content.count(label + b"\0") == 2
    header = b"MATLAB 7.3 MAT-file, Platform: hdf5storage 0.2.2".ljust(116)
    Path("a.mat").write_bytes(header + content[116:].replace(label + b"\0", label + b"\1"))
    assert_array_equal(read("a.mat").samples, x.T)
    with pytest.raises(RecordingError, match="hdf5storage.*scipy.io.savemat"):
        read("a.mat:y")


@every_version
def test_a_cut_file_is_refused(version, capfd):
    os.truncate(saved(version, x=noise((100, 100))), os.path.getsize("a.mat") - 500)
    with pytest.raises(RecordingError, match="cut off"):
        read("a.mat")
    assert not capfd.readouterr().err


def test_what_is_no_mat_file():
    with pytest.raises(RecordingError, match="pipe"):
        read(piped("pipe", Path(saved(x=noise(50))).read_bytes()))
    Path("octave.mat").write_text("# name: x\n# type: matrix\n 1 2 3\n")
    with pytest.raises(RecordingError, match="save -v7"):
        read("octave.mat")


def test_the_command_takes_both_from_one_file_and_spares_it():
    sweep = lfm(5e6, 20e-6, 10e6)
    echoes = np.tile(np.pad(sweep, (300, 500)), (4, 1))
    saved(rx=echoes.T, tx=sweep, wrong=echoes)
    done = command("compress", "a.mat:rx", "--reference", "a.mat:tx", "-o", "y.npy")
    assert done.returncode == 0, done.stderr
    assert abs(np.load("y.npy")).argmax(axis=1).tolist() == [300] * 4

    done = command("compress", "a.mat:wrong", "--reference", "a.mat:tx", "-o", "z.npy")
    assert done.returncode == 1 and "1000 pulses of 4 samples" in done.stderr
    os.link("a.mat", "same.cf32")
    done = command("compress", "y.npy", "--reference", "a.mat:tx", "-o", "same.cf32", "--force")
    assert done.returncode == 1 and "is an input" in done.stderr
