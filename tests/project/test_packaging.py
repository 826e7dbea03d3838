import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """What a clone would hold. A copy, since building replaces the node_modules that other tests are using."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    copy = tmp_path_factory.mktemp("checkout")
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


def source_files(checkout):
    packages = [marker.parent for marker in checkout.glob("*/__init__.py") if marker.parent.name != "tests"]
    files = [*checkout.glob("*.py"), *(path for package in packages for path in package.rglob("*") if path.is_file())]
    return {f"claimboard/{path.relative_to(checkout)}" for path in files}


def test_the_wheel_holds_every_source_file_and_the_built_pages(checkout, tmp_path):
    sources = source_files(checkout)
    # This builds the source distribution and then the wheel from that, so it checks both.
    subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, checkout], check=True)

    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        pages = "".join(wheel.read(f"claimboard/server/static/{name}.html").decode() for name in ("index", "graphiql"))
    static = {name for name in packed if name.startswith("claimboard/server/static/")}
    linked = {f"claimboard/server/static{url}" for url in re.findall(r'(?:src|href)="([^"]+)"', pages)}

    assert packed - static == sources
    assert linked and linked <= static
    assert any("graphql.worker" in name for name in static)
    assert "claimboard/server/static/third-party-licenses.md" in static


def test_the_pins_name_no_download_address():
    assert "://" not in (ROOT / "constraints.txt").read_text()
    assert '"resolved"' not in (ROOT / "web" / "package-lock.json").read_text()
