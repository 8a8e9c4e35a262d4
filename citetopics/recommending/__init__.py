"""Rank what a new text should cite."""
