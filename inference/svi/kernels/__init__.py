"""The loops behind a compiled plate's term. They follow the rules of `compiled/kernels`."""
