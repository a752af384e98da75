"""Run a command once its steps are imported: `python -m benchmarks.metered run ...`.

The last line printed is the JSON of a `timing.Metered`.
"""

import gc
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from pathlib import Path


def _memory(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def main() -> None:
    # As the command does before its own imports.
    gc.set_threshold(100_000)
    from scorewatch.cli.main import main as scorewatch
    from scorewatch.pipeline.run import STEPS

    steps: dict[str, float] = defaultdict(float)

    def clocked(step: str, work: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: object) -> None:
            start = time.perf_counter()
            work(*arguments)
            steps[step] += time.perf_counter() - start

        return call

    for step, function in STEPS.items():
        module = import_module(f"scorewatch.pipeline.{step}")
        setattr(module, function, clocked(step, getattr(module, function)))
    for name in ("great_expectations", "scorewatch.pipeline.notify"):
        import_module(name)
    # Resets the peak to the present size.
    Path("/proc/self/clear_refs").write_text("5")
    size, clock, cpu = _memory("VmRSS"), time.perf_counter(), time.process_time()
    try:
        scorewatch()
    finally:
        used = {"seconds": time.perf_counter() - clock, "cpu_seconds": time.process_time() - cpu}
        print(
            json.dumps(used | {"added_bytes": _memory("VmHWM") - size, "steps": [*steps.items()]})
        )


if __name__ == "__main__":
    main()
