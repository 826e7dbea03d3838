"""Alembic's entry point. persistence/setup.py supplies the connection, already within a transaction."""

from alembic import context

connection = context.config.attributes["connection"]
# A migration that cannot get its lock gives up, so that requests do not queue behind it.
connection.exec_driver_sql("SET LOCAL lock_timeout = '10s'")
# What functions that run as the owner will search: never a temporary table first.
connection.exec_driver_sql("SELECT set_config('search_path', current_setting('search_path') || ', pg_temp', true)")
context.configure(connection=connection)
context.run_migrations()
