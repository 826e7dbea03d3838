"""Runs the benchmarks on a local PostgreSQL of their own. The last line is the ratios to the peers, as JSON."""

import argparse
import gc
import json
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

from claimboard.persistence.local.cluster import local_postgres

from . import backlogs, coordination, drain, live, scale, soak, versus

USUAL = {
    "scale": scale.run,
    "coordination": coordination.run,
    "backlogs": backlogs.run,
    "live": live.run,
    "drain": drain.run,
    "versus": versus.run,
}
PARTS = USUAL | {"soak": soak.run}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all but soak")
parser.add_argument("--keep", type=Path, help="a directory in which seeded data and the peers are kept between runs")
parser.add_argument("--rounds", type=int, default=5)
parser.add_argument("--seconds", type=int, default=4, help="the length of a round")
parser.add_argument("--minutes", type=int, default=10, help="the length of the soak")
options = parser.parse_args()
if not shutil.which("wrk"):
    sys.exit("The benchmarks need wrk. On Debian: apt-get install wrk")

# Otherwise the pauses of this process's own collector are timed as the server's.
gc.freeze()
gc.set_threshold(100_000)

with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as name:
    directory = Path(name)
    directory.mkdir(exist_ok=True)
    with local_postgres(directory / "data") as cluster_url:
        results = [PARTS[part](cluster_url, directory, options) for part in options.parts or USUAL]
print(json.dumps({name: ratio for result in results for name, ratio in (result or {}).items()}))
