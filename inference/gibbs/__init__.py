"""Collapsed Gibbs sampling, derived from a story's graph."""
