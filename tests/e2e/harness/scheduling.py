"""The order in which the tests start, and how xdist's workers get them."""
from itertools import zip_longest

from xdist.scheduler import LoadScheduling


def long_ones_first(tests):
    """Start with the slow tests and then the heavy ones, so that the run does not end with a wait
    for one of them. A short test follows each, since a worker takes two tests at a time."""
    slow = [test for test in tests if test.get_closest_marker("slow")]
    others = [test for test in tests if not test.get_closest_marker("slow")]
    heavy = [test for test in others if test.get_closest_marker("heavy")]
    short = [test for test in others if not test.get_closest_marker("heavy")]
    return [test for pair in zip_longest(slow + heavy, short) for test in pair if test]


class OneAtATime(LoadScheduling):
    """Gives a worker another test only when it has finished one.

    xdist's own scheduler hands out dozens at once, so a worker that draws several long ones is
    still busy with them minutes after the others have finished.
    """

    QUEUE_LENGTH = 2  # A worker starts a test only once it knows the one that follows.

    def _send_tests(self, node, num):
        super()._send_tests(node, min(num, self.QUEUE_LENGTH - len(self.node2pending[node])))
