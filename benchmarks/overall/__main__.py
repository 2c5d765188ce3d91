"""Every feature through every interface that offers it, at one size and at ten times that.

    python -m benchmarks.overall DATA [--seed N] [--homes DIRECTORY] [--interfaces NAME...]

DATA holds `latex` and `retrieval`. The baseline of each row is the same call in a warm Python
process, in the same run. With `--homes`, the homes are kept, and a second run only times queries.
"""

import argparse
import logging
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import httpx

from benchmarks.overall.builds import BUILDS, get_registration_actions, open_materializer
from benchmarks.overall.inputs import BenchmarkInputs, sample_inputs
from benchmarks.overall.queries import get_query_actions
from benchmarks.overall.timing import Cost, measure_cost
from benchmarks.serving import start_server
from proofloom.home import Home

logger = logging.getLogger(__name__)

SIZES = (1, 10)
INTERFACES = ("python", "command", "http", "dagster")
#: CPU time is counted in hundredths of a second, which one request does not reach.
REQUESTS = 5
Measurements = Iterator[tuple[str, str, Cost]]


def measure_builds(directory: Path, inputs: BenchmarkInputs, interface: str) -> Measurements:
    directory.mkdir(parents=True)
    (directory / "proofloom.toml").write_text(inputs.settings)
    home = Home.open(directory)
    for feature, actions in get_registration_actions(home, inputs).items():
        if interface in actions:
            yield feature, interface, measure_cost(actions[interface])
        else:
            actions["python"]()
    with open_materializer(home, interface) as bring_up_to_date:
        for feature, assets in BUILDS.items():
            yield feature, interface, measure_cost(partial(bring_up_to_date, assets))


def measure_queries(
    directory: Path, inputs: BenchmarkInputs, interfaces: list[str]
) -> Measurements:
    os.environ["PROOFLOOM_HOME"] = str(directory)
    with (
        start_server() as (_, port),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        for feature, actions in get_query_actions(Home.open(), inputs, client).items():
            for interface in (name for name in interfaces if name in actions):
                if interface == "http" or (interface == "python" and inputs.size == 1):
                    actions[interface]()
                repeats = REQUESTS if interface == "http" and feature != "many searches" else 1
                yield feature, interface, measure_cost(actions[interface], repeats)


def print_report(costs: dict[str, dict[str, list[Cost]]]) -> None:
    print("| Feature | Interface | CPU s, 1× | 10× | Growth | To Python, 10× | Wall s, 1× | 10× |")
    print("| --- " * 8 + "|")
    for feature, by_interface in costs.items():
        for interface, (small, large) in by_interface.items():
            ratios = large.cpu / small.cpu, large.cpu / by_interface["python"][1].cpu
            cells = (f"{n:.3g}" for n in (small.cpu, large.cpu, *ratios, small.wall, large.wall))
            print(f"| {feature} | {interface} | {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--homes", type=Path)
    parser.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=INTERFACES)
    options = parser.parse_args()
    interfaces = [name for name in INTERFACES if name in ("python", *options.interfaces)]
    costs: dict[str, dict[str, list[Cost]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as temporary_directory:
        homes = (options.homes or Path(temporary_directory)).resolve()
        for size in SIZES:
            inputs = sample_inputs(
                options.data, Path(temporary_directory, f"inputs-{size}"), size, options.seed
            )
            directories = {name: homes / f"{name}-{size}" for name in interfaces if name != "http"}
            parts = [
                measure_builds(f, inputs, name) for name, f in directories.items() if not f.exists()
            ]
            for part in (*parts, measure_queries(directories["python"], inputs, interfaces)):
                for feature, interface, cost in part:
                    logger.info(
                        f"{size}× {feature}, {interface}: {cost.cpu:.3f} s, {cost.wall:.3f} wall"
                    )
                    costs[feature][interface].append(cost)
    print_report(costs)


if __name__ == "__main__":
    main()
