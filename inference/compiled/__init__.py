"""Coordinate ascent and stepwise EM on the kernels: their memory, threads and schedules."""
