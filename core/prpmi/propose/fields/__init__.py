"""Propose what retrieved fields say: copied, or mapped to the table's own vocabulary."""

from prpmi.propose.fields.proposer import learn_fields

__all__ = ["learn_fields"]
