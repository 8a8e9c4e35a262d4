"""The one engine: kernels for the factors of a graph, threads, and the two schedules."""
