"""The time that the hooks add to each tool call in the real client."""

import itertools
import statistics
import tempfile

from tests.bench.scenarios import furnish
from tests.e2e.claude import Claude
from tests.e2e.model import bash
from tests.support.sandbox import Sandbox

CALLS, ROUNDS = 30, 5


def gaps(claude):
    """The time from each request to the next, with one `echo` between them."""
    claude.model.requests.clear()
    claude.run("go", main=[*[bash("echo 1")] * CALLS, "done"])
    return [later.at - earlier.at for earlier, later in itertools.pairwise(claude.model.to())]


def main():
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        clients = {"without": Claude(Sandbox(first)), "with": Claude(Sandbox(second))}
        furnish(clients["with"].box)
        samples = {name: [] for name in clients}
        for _, name in itertools.product(range(ROUNDS), clients):
            samples[name] += gaps(clients[name])
        for client in clients.values():
            client.close()
    without, with_hooks = (statistics.median(samples[name]) * 1000 for name in clients)
    print(
        f"A tool call takes {without:.0f} ms without the hooks and {with_hooks:.0f} ms with them:"
    )
    print(f"{with_hooks - without:.0f} ms more, or {with_hooks / without:.2f}x.")


main()
