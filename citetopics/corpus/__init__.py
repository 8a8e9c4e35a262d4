"""Corpora: the `Corpus` itself, and the ways to get one."""
