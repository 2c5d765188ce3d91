import ast
import re
from pathlib import Path

import dagster as dg
import pytest

from proofloom.assets.search import materialize_informal_taglines
from proofloom.cli.reference import render_pages
from proofloom.corpora.add import add_lean
from proofloom.definitions import build_definitions
from proofloom.llm.client import LLMClient
from proofloom.papers.add import add_papers
from proofloom.pipeline.stages import ASSETS, STAGES
from proofloom.resources.stage_resources import (
    STAGE_RESOURCES,
    EmbedderResource,
    LeanPoolResource,
    LLMResource,
)
from proofloom.resources.warehouse import WarehouseResource
from proofloom.warehouse.catalog import Catalog
from tests.support.papers import materialize_assets, query_rows, write_paper
from tests.support.projects import write_project

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"


class FixedReplyClient(LLMClient):
    def complete_prompts(self, prompts, parse, **options):
        return [parse("Chains have suprema.") for _ in prompts]


class FixedReplyLLM(LLMResource):
    def create_llm_client(self, home, model):
        return FixedReplyClient(home, model)


class UnavailableLean(LeanPoolResource):
    message: str

    def create_pool(self, project, settings, cache):
        raise dg.Failure(self.message)


class UnavailableEmbedder(EmbedderResource):
    def create_embedder(self, storage, config, role):
        raise dg.Failure("No embedder")


def test_code_location_loads_and_descriptions_stand_alone(home):
    definitions = build_definitions(home)
    dg.Definitions.validate_loadable(definitions)
    for spec in definitions.resolve_all_asset_specs():
        assert spec.group_name
        assert not re.match(r"(Each of )?(its|their|those|these)\b", spec.description, re.I)


def test_reference_pages_match_generated_output():
    """Compare the asset graph with its snapshot, `docs/assets.md`. `make docs` regenerates it."""
    assert {
        name: (DOCS_DIRECTORY / name).read_text(encoding="utf-8") for name in render_pages()
    } == render_pages()


def test_each_stage_has_its_own_function_with_declared_resources_and_source_links(home):
    definitions = build_definitions(home)
    for stage in STAGES:
        asset = definitions.get_assets_def(stage.name)
        assert asset.required_resource_keys & STAGE_RESOURCES.keys() == {*stage.resources} - {
            "torch"
        }
        for spec in asset.specs:
            body, function = spec.metadata["dagster/code_references"].code_references
            assert Path(body.file_path).parent.name == "bodies"
            assert (Path(function.file_path).stem, function.label) == (
                stage.group,
                f"materialize_{stage.name}",
            )
            for reference in (body, function):
                lines = Path(reference.file_path).read_text("utf-8").splitlines()
                definition = "\n".join(lines[reference.line_number - 1 :])
                assert ast.parse(definition).body[0].name == reference.label
    keys = {spec.key.to_user_string() for spec in definitions.resolve_all_asset_specs()}
    assert keys == {*ASSETS, "paper_sources", "lean_sources"}


def test_swapped_llm_resource_supplies_the_client(home, tmp_path):
    add_papers(home, [write_paper(tmp_path / "paper")], "2020-01")
    materialize_assets(home, "informal_edges")
    resources = {
        "warehouse": WarehouseResource(home=str(home.directory)),
        "llm": FixedReplyLLM(model="openai/fixed"),
    }
    dg.materialize([materialize_informal_taglines], partition_key="2020-01", resources=resources)
    assert query_rows(home, "SELECT DISTINCT tagline FROM taglines") == [("Chains have suprema.",)]


def test_swapped_resources_reach_the_runs_of_update_all(home, tmp_path):
    add_papers(home, [write_paper(tmp_path / "paper")], "2020-01")
    project = write_project(tmp_path / "project", {"Lib/A.lean": "theorem a : 1 = 1 := rfl\n"})
    add_lean(home, "lib", str(project))
    resources = {"lean": UnavailableLean(message="No Lean"), "embedder": UnavailableEmbedder()}
    job = build_definitions(home, resources).resolve_job_def("update_all")
    config = {"assets": ["proofs", "informal_embeddings"]}
    with dg.DagsterInstance.ephemeral() as instance:
        with pytest.raises(dg.Failure, match="Unfinished assets: informal_embeddings, proofs"):
            job.execute_in_process({"ops": {"update_assets": {"config": config}}}, instance)
        [run] = instance.get_runs(dg.RunsFilter(job_name="update_all"))
        log = "\n".join(entry.user_message for entry in instance.all_logs(run.run_id))
    assert "proofs failed: No Lean" in log
    assert "informal_embeddings failed: No embedder" in log
    assert Catalog(home).get_built_partitions("informal_taglines") == {"2020-01"}
