"""`foldplan pack`, on problems cut from a full rectangle, so that the best height is known."""

import random

import pytest
from support.command import run
from support.runs import check_offsets, read_blocks

HEADER = "id,lower,upper,size"


def jigsaw(seed, count, height):
    """Lays pieces on the lowest level stretch of a skyline until it is flat at `height`."""
    rng, length = random.Random(seed), count // 4
    skyline, pieces = [0] * length, []
    while (floor := min(skyline)) < height:
        lower = upper = skyline.index(floor)
        most = rng.randint(1, length // 2)
        while upper < length and skyline[upper] == floor and upper - lower < most:
            upper += 1
        size = min(rng.randint(1, 16) * height // 64, height - floor)
        skyline[lower:upper] = [floor + size] * (upper - lower)
        pieces.append((lower, upper, size))
    rng.shuffle(pieces)
    return pieces


def pack(tmp_path, pieces, *options, status=0):
    rows = [f"b{i},{lower},{upper},{size}" for i, (lower, upper, size) in enumerate(pieces)]
    (tmp_path / "in.csv").write_text("\n".join([HEADER, *rows]))
    done = run("pack", tmp_path / "in.csv", "-o", tmp_path / "out.csv", *options, status=status)
    blocks = read_blocks(tmp_path / "out.csv")
    assert [block[:3] for block in blocks] == pieces
    return done, blocks


@pytest.mark.parametrize("seed", range(6))
def test_a_jigsaw_goes_back_together(tmp_path, seed):
    _, blocks = pack(tmp_path, jigsaw(seed, 80, 1024), "--capacity", "1KiB")
    check_offsets(blocks, 1024)


def test_too_small_a_capacity_still_gives_offsets(tmp_path):
    done, blocks = pack(tmp_path, [(0, 2, 8), (1, 3, 8), (2, 4, 8)], "--capacity", 15, status=3)
    assert "16 are alive at once" in done.stderr
    check_offsets(blocks, 16)


def test_many_buffers_pack_near_the_bound(tmp_path):
    rng = random.Random(0)
    pieces = [(i, i + rng.randint(1, 20), rng.randint(1, 1000)) for i in range(5000)]
    height = max(sum(p[2] for p in pieces[max(i - 20, 0) : i + 1] if p[1] > i) for i in range(5000))
    _, blocks = pack(tmp_path, pieces, "--capacity", height * 5 // 4)
    check_offsets(blocks, height * 5 // 4)


@pytest.mark.parametrize(
    "text",
    [
        f"\ufeff{HEADER}\r\na,0,2,8\r\nb,1,3,4\r\n",
        "Buffers of my model\n\nSize;ID;Upper;Lower\n8;a;2;0\n;;;\n4;b;3;1\n",
        f"{HEADER}\na,0,2,8\nb,1,3,4\nTotal,1,5,12\n",
        f"{HEADER}\na,0,2,8\nb,1,3,4\nTotal,,,12\n",
        f"{HEADER}\na,0,2,8\nb,1,3,4\n,,,12\n",
        'id\tlower\tupper\tsize\n"a"\t0\t2\t8.0\nb\t 1\t3\t4\n',
    ],
)
def test_tables_as_spreadsheets_save_them(tmp_path, text):
    (tmp_path / "in.csv").write_bytes(text.encode())
    run("pack", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == f"{HEADER},offset\na,0,2,8,0\nb,1,3,4,8\n"


@pytest.mark.parametrize(
    ("row", "message"),
    [("a,3,1,8", "upper 1 is before lower 3"), ("a,0,1,-8", "negative"), ("a,0,1,1.000", "1.000")],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "in.csv").write_text(f"{HEADER}\n{row}\n")
    done = run("pack", tmp_path / "in.csv", "-o", tmp_path / "out.csv", status=1)
    assert "line 2" in done.stderr
    assert message in done.stderr
    assert not (tmp_path / "out.csv").exists()


def test_a_buffer_may_be_called_sum(tmp_path):
    (tmp_path / "in.csv").write_text(f"{HEADER}\nproduct,0,2,8\nsum,1,3,8\n")
    run("pack", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert len(read_blocks(tmp_path / "out.csv")) == 2


def test_the_highest_buffer_needs_no_padding(tmp_path):
    (tmp_path / "in.csv").write_text(f"{HEADER},alignment\na,0,2,100,64\nb,1,3,100,64\n")
    command = ["pack", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--capacity"]
    run(*command, 228)
    check_offsets(read_blocks(tmp_path / "out.csv"), 228)
    assert "rounded up to 64" in run(*command, 227, status=3).stderr
