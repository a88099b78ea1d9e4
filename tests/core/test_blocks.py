import time

import pytest

from clearlearn.core.blocks import parallel_map, row_blocks, summed, thread_count, using_threads


def test_blocks_cover_every_row_once():
    for n_rows, size in [(1, 5), (10, 3), (12, 4), (7, 0)]:
        blocks = [range(n_rows)[rows] for rows in row_blocks(n_rows, size)]
        assert [row for block in blocks for row in block] == list(range(n_rows))
        assert max(map(len, blocks)) <= max(size, 1)


def test_summaries_merge_in_block_order_whichever_ends_first():
    def summarise(block):
        time.sleep(0.02 * (block == 0))
        return ([block],)

    with using_threads(3):
        assert summed(summarise, range(9)) == (list(range(9)),)


def test_a_worker_starts_no_threads_of_its_own_and_its_error_arrives():
    with using_threads(3):
        assert parallel_map(lambda _: thread_count(), range(6)) == [1] * 6
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda item: 1 / (item - 4), range(8))
        assert thread_count() == 3
