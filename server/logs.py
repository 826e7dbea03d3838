"""Logs go to standard error: readable in a terminal, and one JSON object a line elsewhere."""

import sys

import structlog


def configure() -> None:
    # Plain tracebacks: richer ones print local variables, which hold tokens and users' text.
    if sys.stderr.isatty():
        rendering = [structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)]
    else:
        rendering = [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
    structlog.configure(
        processors=[structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), *rendering],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
