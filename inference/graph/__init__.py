"""A Pyro story, read once into the graph that every method and prediction uses."""
