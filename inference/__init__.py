"""Fitting: the loop, SVI, coordinate ascent and its compiled twins."""
