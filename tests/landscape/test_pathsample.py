"""PATHSAMPLE's files, and cross-checks with the Wales group's programs where they have been fetched."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import vitalscape as vs
from vitalscape.landscape.graph import groups
from vitalscape.landscape.kinetics import passage_times
from vitalscape.landscape.thermodynamics import frustration, heat_capacity
from vitalscape.landscape.tree import build_tree

PEERS = Path(__file__).parents[2] / "data" / "peers" / "pylfl" / "bin" / "linux"


def test_export_and_import_lose_nothing(network, explored, tmp_path):
    explored.to_pathsample(tmp_path)
    back = vs.from_pathsample(tmp_path, network)
    for table in ("minima", "transition_states"):
        ours, theirs = (getattr(land, table).drop(columns="search") for land in (explored, back))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    vs.explore(network, searches=20, start=back).to_pathsample(tmp_path)  # a later export may replace it


def test_export_does_not_overwrite_another_database(explored, tmp_path):
    (tmp_path / "ts.data").write_text("1.0 0 1 1 2 1 1 1\n")
    with pytest.raises(vs.VitalscapeError, match="another database"):
        explored.to_pathsample(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["ts.data"]


def test_fortran_numbers_without_points(tmp_path):
    (tmp_path / "min.data").write_bytes(b"\xef\xbb\xbf -0.1D+01 2.0 1 1 1 1\r\n\r\n -2.0\t3.0 2\r\n")
    (tmp_path / "ts.data").write_text("0.5 1.0 1 1 2 1 1 1\n")
    land = vs.from_pathsample(tmp_path)
    assert land.minima.cost.to_dict() == {2: -2.0, 1: -1.0} and groups(land).tolist() == [2, 2]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("ts.data", "0.5 1 1 1 3", "min.data lacks"),
        ("ts.data", "0.5 1 1 1", "Line 1 of ts.data"),
        ("points.min", "x" * 24, "one point"),
    ],
)
def test_damaged_files_name_their_cause(tmp_path, name, text, cause):
    (tmp_path / "min.data").write_text("0 0 1\n1 0 1\n")
    (tmp_path / name).write_text(text)
    with pytest.raises(vs.VitalscapeError, match=cause):
        vs.from_pathsample(tmp_path)


@pytest.fixture
def peer(explored, tmp_path):
    if not (PEERS / "PATHSAMPLE").exists():
        pytest.skip("needs the Wales group's programs, which benchmarks/landscapes.py fetches")
    explored.to_pathsample(tmp_path)
    for name, id in zip("AB", explored.minima.index, strict=False):
        (tmp_path / f"min.{name}").write_text(f"1\n{id}\n")

    def run(name, keywords):
        header = "MLPVB3 2 1 3 2 200 0.0001\nNOPOINTS\nDIRECTION AB\n" * (name == "PATHSAMPLE")
        (tmp_path / ("pathdata" if header else "dinfo")).write_text(f"{header}{keywords}\n")
        (PEERS / name).chmod(0o755)
        return subprocess.run([PEERS / name], cwd=tmp_path, capture_output=True, text=True, timeout=60).stdout

    return run


def test_disconnectiondps_gives_the_same_groups(explored, peer, tmp_path):
    tree = build_tree(explored, levels=30)
    top, step = tree.levels[0], tree.levels[0] - tree.levels[1]
    peer(
        "disconnectionDPS",
        f"DELTA {step:.17f}\nFIRST {top:.17f}\nLEVELS 29\nMINIMA min.data\nTS ts.data\nDUMPNUMBERS",
    )
    levels = (tmp_path / "node_numbers").read_text().split("LEVEL")[1:]
    assert len(levels) == 29
    for level, text in enumerate(levels):
        below = tree.groups[level][tree.cost < tree.levels[level]]
        # It also lists a lone minimum at the first level beneath it, where its branch has already ended.
        ended = {frozenset([id]) for id in tree.cost.index.difference(below.index)}
        theirs = {frozenset(map(int, node.split()[1:])) for node in text.split("Node")[1:]}
        assert theirs - ended == {frozenset(ids) for ids in below.groupby(below).groups.values()}


def test_pathsample_gives_the_same_heat_capacity_and_frustration(explored, peer, tmp_path):
    peer("PATHSAMPLE", "TEMPERATURE 0.001\nCV 0.0005 0.005 0.0005")
    temperatures, theirs = np.loadtxt(tmp_path / "Cv.out")[:, :2].T
    ours = heat_capacity(explored, temperatures)
    assert np.ptp(ours) > 0.1 and np.ptp(theirs - ours) < 1e-6
    peer("PATHSAMPLE", "TEMPERATURE 0.001\nSHANNON 0.0005 0.005 0.0005 0.0000001 3")
    table = np.loadtxt(tmp_path / "Shannon.out")
    assert frustration(explored, table[:, 0]).to_numpy() == pytest.approx(table[:, 2:4], rel=1e-3)


@pytest.mark.parametrize("temperature", [0.002, 0.0001])
def test_pathsample_gives_the_same_passage_time(explored, peer, temperature):
    a, b = explored.minima.index[:2]
    printed = peer("PATHSAMPLE", f"TEMPERATURE {temperature}\nNGT 0 T")
    theirs = float(re.search(r"MFPT\(A<-B\)=\s*(\S+)", printed)[1])
    assert passage_times(explored, a, temperature).time[b] == pytest.approx(theirs, rel=1e-7)
