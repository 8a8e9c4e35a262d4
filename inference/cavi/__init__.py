"""Coordinate ascent by hand: each model composes factors. Nothing here imports Pyro."""
