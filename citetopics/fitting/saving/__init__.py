"""Saving a fit, whole or while it runs."""
