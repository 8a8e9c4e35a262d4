"""The mean-field families Q, as Pyro guides. Their parameters bear the papers' names.

`config_enumerate` lets `TraceEnum_ELBO` sum the topics out. Gamma is constrained to exceed alpha,
as equation 8 shows that its optimum does.
"""
