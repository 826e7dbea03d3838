class LocalPostgresError(Exception):
    """The local PostgreSQL cannot be used. The message is written for the person at the terminal."""
