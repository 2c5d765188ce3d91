"""The stage body for `premise_retriever`."""

from proofloom.pipeline.stage_context import StageContext
from proofloom.search.premises.graph_rows import read_imports, read_theorems, read_uses
from proofloom.search.premises.library import PremiseLibrary
from proofloom.search.premises.retriever import ASSET, PremiseRetriever
from proofloom.search.premises.training import train_ranker


def build_premise_retriever(context: StageContext) -> None:
    imports = read_imports(context.home.storage, context.get_input_records("declarations"))
    theorems = read_theorems(context.inputs)
    context.add_metadata(ASSET, theorems=len(theorems))
    if not len(theorems):
        return
    library = PremiseLibrary.build(theorems, read_uses(context.inputs), imports)
    ranker = train_ranker(library)
    (directory := context.scratch_directory / "retriever").mkdir()
    PremiseRetriever(library, ranker).save(directory)
    context.publish_artefact(ASSET, directory)
    tree_count = ranker.num_trees() if ranker else 0
    context.add_metadata(ASSET, pairs=int(library.written.nnz), trees=tree_count)
