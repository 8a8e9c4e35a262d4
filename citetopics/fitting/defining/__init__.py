"""Defining a model: `Model`, and the five that are built in."""
