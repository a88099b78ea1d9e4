"""Any bytes give a maze that can be solved, or a one-line error that names the file."""

import warnings

import numpy as np

from clearlearn import InputError
from clearlearn.rl import Maze

PIECES = [
    *"#.SGX FTH\n\r\t\0\x0c\x85é\u2028\ufeff", "\r\n", "slip: ", "trap = ", "0.9", "1e999", "-1",
    "nan", "٣", "\nslip: 0.9\n", "\ntrap: 1e7\n", "\ntrap 0\n", "\nslip=5e-324\n", "\nslip 1e-17\n",
]  # fmt: skip
HUGE = [
    b"\n" * 3_999_999, b" " * 3_999_999, b"a" * 3_999_999, b". " * 1_999_999, b"S\n" * 1_999_999,
    b"slip" + b" " * 3_000_000, b"slip: 1" + b"0" * 3_000_000 + b"\nSG", b"G" * 4_000_001,
    b"." * 200_000 + b"\n." * 200_000, b" " * 3_000_000 + b"SG", b"SG" + b" " * 3_000_000 + b"\n",
]  # fmt: skip


def damaged(random):
    cells = random.choice(list("#...X"), random.integers(1, 8, 2))
    cells.flat[random.integers(cells.size, size=2)] = "S", "G"
    text = list("\n".join(map(random.choice(["", "", " "]).join, cells)))
    for _ in range(random.integers(3)):
        at = random.choice([0, random.integers(len(text))])
        text[at : at + random.integers(2)] = [PIECES[random.integers(len(PIECES))]]
    content = bytearray("".join(text).encode(random.choice(["utf-8", "utf-8-sig", "utf-16"])))
    if random.random() < 0.1:
        content[random.integers(len(content))] = random.integers(256)
    return bytes(content)


def count_solved(contents, path, method="value-iteration"):
    warnings.simplefilter("ignore")
    solved = 0
    for content in contents:
        path.write_bytes(content)
        try:
            maze = Maze.from_file(path)
        except InputError as error:
            assert path.name in str(error) and str(error).isprintable() and len(str(error)) < 400
            continue
        found, solved = maze.solve(method), solved + 1
        assert found.best_value * 1.011 - 1e-6 <= found.value <= found.best_value + 1e-3 < 0
        assert 0 <= found.goal_chance <= 1 and str(found) and found.to_dict()
    return solved


def test_damaged_mazes_are_solved_or_refused(capped, tmp_path):
    random = np.random.default_rng(0)
    contents = [damaged(random) for _ in range(200)] + HUGE
    assert 30 < capped(count_solved, contents, tmp_path / "maze.txt", megabytes=1000) < 150
