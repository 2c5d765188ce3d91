"""Tests of log forwarding between the `proofloom` logger and a run's log."""

import logging

import dagster as dg
import pytest

from proofloom.core.terminal import configure_logging
from proofloom.resources.run_logging import create_terminal_logger, forward_logs

logger = logging.getLogger("proofloom.example")


@dg.op
def emit_logs(context):
    with forward_logs(context.log):
        logger.debug("debug record")
        logger.info("info record, 100% done")
        logger.warning("warning %s", "record")
        context.log.info("step record")
    logger.warning("late record")


@dg.job(logger_defs={"terminal": create_terminal_logger})
def log_messages():
    emit_logs()


@pytest.fixture(autouse=True)
def package_logger(monkeypatch):
    """Yield the `proofloom` logger in the unconfigured state that a run's process has."""
    package_logger = logging.getLogger("proofloom")
    previous_level = package_logger.level
    monkeypatch.setattr(package_logger, "handlers", [])
    monkeypatch.setattr(package_logger, "propagate", True)
    package_logger.setLevel(logging.NOTSET)
    yield package_logger
    package_logger.setLevel(previous_level)


def assert_run_log_has_each_record_once():
    with dg.DagsterInstance.ephemeral() as instance:
        result = log_messages.execute_in_process({"loggers": {"terminal": {}}}, instance)
        entries = [entry for entry in instance.all_logs(result.run_id) if not entry.dagster_event]
    assert [(entry.level, entry.user_message, entry.step_key) for entry in entries] == [
        (logging.INFO, "info record, 100% done", "emit_logs"),
        (logging.WARNING, "warning record", "emit_logs"),
        (logging.INFO, "step record", "emit_logs"),
    ]


def test_package_records_reach_run_log_without_logging_configuration(package_logger):
    assert_run_log_has_each_record_once()
    assert (package_logger.level, package_logger.handlers) == (logging.NOTSET, [])


def test_command_line_omits_notice_of_skipped_output(capsys):
    @dg.op(out=dg.Out(is_required=False))
    def skip_output():
        yield from ()

    @dg.job(logger_defs={"terminal": create_terminal_logger})
    def run_skipping_op():
        skip_output()

    configure_logging()
    assert run_skipping_op.execute_in_process({"loggers": {"terminal": {}}}).success
    assert capsys.readouterr().err == ""


def test_command_line_run_prints_each_record_once(capsys):
    configure_logging()
    assert_run_log_has_each_record_once()
    assert capsys.readouterr().err.splitlines() == [
        "info record, 100% done",
        "warning record",
        "  step record",
        "late record",
    ]
