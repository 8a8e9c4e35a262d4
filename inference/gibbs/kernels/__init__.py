"""The sampler's inner loops. They follow the rules of `compiled/kernels`."""
