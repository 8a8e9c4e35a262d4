"""Judging a fit on documents that it has not seen."""
