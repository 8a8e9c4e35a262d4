"""The bound of a Pyro model and guide without sampling, and the checks that it is right."""
