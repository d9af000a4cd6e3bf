"""What many path holds add to a call, as whole hook processes. Exits 1 past a limit."""

import json
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from agentstate.broadcasts.holds import MAX_RULES
from tests.support.sandbox import Sandbox

LIMIT = 2.0
FILES = 2000
SHAPES = (
    "services/s{}/**",
    "**/*.ext{}",
    "docs/page{}.md",
    "**/gen{}/*.py",
    "{root}/vendor/v{}/**",
)
CALLS = {
    "An edit": (1000, "Edit", {"file_path": "src/app.py"}),
    "A denied edit": (1000, "Edit", {"file_path": "services/s0/main.py"}),
    "A shell write": (1000, "Bash", {"command": "echo x > src/app.py"}),
    f"`rm -rf` of {FILES:,} files": (100, "Bash", {"command": "rm -rf build"}),
    f"`rm` of {FILES:,} named files": (100, "Bash", {"command": "rm build/*/*"}),
}


def furnish(box, holds):
    for number in range(FILES):
        box.write(f"build/part{number % 20}/file{number}.o", "")
    rules = [
        "path:" + SHAPES[number % len(SHAPES)].format(number, root=box.project)
        for number in range(holds)
    ]
    for start in range(0, holds, MAX_RULES):
        box.state.publish(f"Hands off {start}", hold=rules[start : start + MAX_RULES])
    box.close()
    return box.session()


def seconds(agent, name, tool, tool_input):
    payload = agent.payload("PreToolUse", tool_name=tool, tool_input=tool_input, tool_use_id="t")
    data = json.dumps(payload).encode()
    started = time.perf_counter()
    answer = agent.box.hook(data)
    elapsed = time.perf_counter() - started
    assert answer.verdict == ("deny" if "denied" in name else None), (name, answer)
    return elapsed


def main(rounds=15):
    samples = defaultdict(list)
    with tempfile.TemporaryDirectory(prefix="as-bench-") as root:
        agents = {n: furnish(Sandbox(Path(root, str(n))), n) for n in (1, 100, 1000)}
        for _ in range(rounds):
            for name, (many, tool, tool_input) in CALLS.items():
                for holds in (1, many):
                    samples[name, holds].append(seconds(agents[holds], name, tool, tool_input))
    print(f"| Call | Path holds | Time | Against one hold (limit {LIMIT}x) |\n|---|---|---|---|")
    ratios = []
    for name, (many, _, _) in CALLS.items():
        one, all_of_them = (statistics.median(samples[name, holds]) for holds in (1, many))
        ratios.append(all_of_them / one)
        print(f"| {name} | {many:,} | {all_of_them * 1000:.0f} ms | {ratios[-1]:.2f}x |")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
