"""Ready-made corpora.

`toy` and `api_docs` need no download. The others are fetched once and cached, or read from the
folder that the environment variable `CITETOPICS_DATA` names.
"""

from citetopics.datasets.docstrings import api_docs
from citetopics.datasets.public import associated_press, citeseer, cora
from citetopics.datasets.tiny import toy

__all__ = ["api_docs", "associated_press", "citeseer", "cora", "toy"]
