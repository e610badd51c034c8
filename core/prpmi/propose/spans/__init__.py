"""Copy a value from the row's own cells or from its evidence, without a language model.

Counting finds the phrases that start and end as answers do, and the mentions of known values.
Boosted trees then judge that shortlist.
"""

from prpmi.propose.spans.learning import learn_spans

__all__ = ["learn_spans"]
