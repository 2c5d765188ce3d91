"""The body of the stage that learns edit rules."""

from proofloom.pipeline.stage_context import StageContext
from proofloom.repair.search.edit_rules import EditRule
from proofloom.repair.search.rule_mining import RepairPair, mine_edit_rules

_PAIRS_QUERY = """
    SELECT statement_hash AS theorem, incorrect_proof AS broken, correct_proof AS repaired
    FROM repair_examples WHERE kind = 'real' AND split = 'train'
"""


def build_edit_rules(context: StageContext) -> None:
    rules = mine_edit_rules(RepairPair(**row) for row in context.inputs.rows(_PAIRS_QUERY))
    context.outputs["edit_rules"].add_rows(rule._asdict() for rule in rules)


def read_edit_rules(context: StageContext) -> list[EditRule]:
    query = f"SELECT {', '.join(EditRule._fields)} FROM edit_rules"
    return [EditRule(**row) for row in context.inputs.rows(query)]
