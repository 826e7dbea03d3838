"""Runs the SQL files that stand beside a revision, for what is easier to write in SQL than with `op`."""

from importlib.resources import files
from typing import Any

from alembic import op


def run(*names: str) -> None:
    # Straight to the driver, which alone accepts several statements at once.
    connection: Any = op.get_bind().connection.dbapi_connection
    for name in names:
        script = files("claimboard.migrations.versions").joinpath(name).read_text()
        connection.run_async(lambda driver, script=script: driver.execute(script))
