"""Tests that the deployment files refer to existing commands, options and settings."""

import re
from pathlib import Path

import yaml

from proofloom.cli.main import main
from proofloom.settings import load_settings

DEPLOY_DIRECTORY = Path(__file__).parents[2] / "deploy"


def test_compose_services_have_valid_commands_and_settings(monkeypatch):
    services = yaml.safe_load((DEPLOY_DIRECTORY / "compose.yaml").read_text())["services"]
    proofloom_services = [
        service for service in services.values() if service["image"] == "proofloom"
    ]
    assert len(proofloom_services) == 3
    for service in proofloom_services:
        _, name, *arguments = service["command"]
        main.commands[name].make_context(name, arguments)
        for variable, value in service["environment"].items():
            monkeypatch.setenv(variable, re.sub(r"\$\{.*?\}", "secret", value))
        settings = load_settings(DEPLOY_DIRECTORY)
        assert settings.cluster.redis and settings.s3.secret_access_key
    assert settings.cluster.runs_at_once == services["worker"]["deploy"]["replicas"]


def test_helm_variables_set_worker_counts_to_cpu_request(tmp_path, monkeypatch):
    values = yaml.safe_load((DEPLOY_DIRECTORY / "helm-values.yaml").read_text())
    launcher = values["runLauncher"]["config"]["k8sRunLauncher"]
    for assignment in launcher["envVars"]:
        monkeypatch.setenv(*assignment.split("="))
    settings, core_count = load_settings(tmp_path), int(launcher["resources"]["requests"]["cpu"])
    assert settings.lean.workers == settings.papers.workers == core_count
