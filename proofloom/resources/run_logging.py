"""Log forwarding between the `proofloom` logger and a Dagster run's log, in both directions."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg

logger = logging.getLogger(__name__)

#: The attribute of a record that was already forwarded, which is therefore not forwarded back.
FORWARDED = "proofloom_forwarded"
#: Dagster's own messages that are not events: those of Pipes, and its notice of a skipped check.
DAGSTER_NOTICE_PATTERN = re.compile(r"\[pipes\]|op '\w+' did not yield or return expected outputs")


class RunLogHandler(logging.Handler):
    """Copies records to a run's log."""

    def __init__(self, run_log: logging.Logger) -> None:
        super().__init__()
        self._run_log = run_log

    def filter(self, record: logging.LogRecord) -> bool:
        return not hasattr(record, FORWARDED)

    def emit(self, record: logging.LogRecord) -> None:
        self._run_log.log(record.levelno, self.format(record), extra={FORWARDED: True})


class StepMessageHandler(logging.Handler):
    """Copies the messages of a run's steps, but not Dagster's events, to the `proofloom` logger."""

    def filter(self, record: logging.LogRecord) -> bool:
        return not (hasattr(record, FORWARDED) or getattr(record, "dagster_event", None))

    def emit(self, record: logging.LogRecord) -> None:
        message = getattr(record, "dagster_meta", {}).get("orig_message", "")
        if not DAGSTER_NOTICE_PATTERN.match(message):
            logger.log(record.levelno, f"  {message}", extra={FORWARDED: True})


@contextmanager
def forward_logs(run_log: logging.Logger) -> Iterator[None]:
    """Copy the records of the `proofloom` logger to `run_log` while the context is open.

    The logger's level is INFO unless it was set. Dagster's `managed_python_loggers` is not used,
    because it depends on each deployment's instance settings, and its records cannot be told apart
    from a step's own messages, so the command line would print them twice.
    """
    package_logger, handler = logging.getLogger("proofloom"), RunLogHandler(run_log)
    previous_level = package_logger.level
    package_logger.setLevel(previous_level or logging.INFO)
    package_logger.addHandler(handler)
    try:
        yield
    finally:
        package_logger.removeHandler(handler)
        package_logger.setLevel(previous_level)


@dg.logger({}, description="Prints the messages of steps, without Dagster's own events.")
def create_terminal_logger(context: dg.InitLoggerContext) -> logging.Logger:
    terminal_logger = logging.Logger("proofloom")
    terminal_logger.addHandler(StepMessageHandler(logging.INFO))
    return terminal_logger
