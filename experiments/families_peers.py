"""The peers of `families.py`. Each trains, and gives every word's chance for some seen words."""

import time

import numpy as np
import pandas as pd
import pyro
import pyro.distributions as dist
import torch
from common import example
from scipy import sparse


def hpfrec(
    train: sparse.csr_array, seen: sparse.csr_array, topics: int, shape: float, max_iterations: int
) -> tuple[np.ndarray, float]:
    """Hierarchical Poisson factorisation by coordinate ascent."""
    from hpfrec import HPF

    settings = {
        "ncores": 1,
        "reindex": False,
        "verbose": False,
        "random_seed": 1,
        "check_every": None,
    }
    model = HPF(topics, a=shape, c=shape, maxiter=max_iterations, **settings)
    started = time.process_time()
    model.fit(sparse.coo_array(train))
    seconds, theta = time.process_time() - started, np.ones((seen.shape[0], topics))
    for row in np.flatnonzero(np.diff(seen.indptr)):
        own = seen[[row]]
        counts = pd.DataFrame({"ItemId": own.indices, "Count": own.data})
        theta[row] = model.predict_factors(counts, maxiter=50, ncores=1, stop_thr=1e-5)
    rates = theta @ model.Beta.T
    return rates / rates.sum(1, keepdims=True), seconds


def pyro_prodlda(
    train: sparse.csr_array, seen: sparse.csr_array, topics: int, max_iterations: int
) -> tuple[np.ndarray, float]:
    """The recipe of Pyro's tutorial, under plain Pyro in float32: its networks, batches of 32, and
    Adam at 0.001 on `TraceMeanField_ELBO`."""
    parts, size = example("prodlda"), train.shape[1]
    pyro.set_rng_seed(0)
    encoder, decoder = parts["Encoder"](size, topics, 100, 0.2), parts["Decoder"](size, topics, 0.2)

    def model(counts: torch.Tensor) -> None:
        pyro.module("decoder", decoder)
        with pyro.plate("documents", len(counts)):
            logits = pyro.sample("logits", dist.Normal(torch.zeros(topics), 1.0).to_event(1))
            chances = decoder(logits.softmax(-1)).softmax(-1)
            pyro.sample("counts", dist.Multinomial(int(counts.sum(1).max()), chances), obs=counts)

    def guide(counts: torch.Tensor) -> None:
        pyro.module("encoder", encoder)
        with pyro.plate("documents", len(counts)):
            pyro.sample("logits", dist.Normal(*encoder(counts)).to_event(1))

    documents, new = (torch.tensor(x.toarray(), dtype=torch.float32) for x in (train, seen))
    with pyro.get_param_store().scope(), pyro.validation_enabled(False):
        loss, started = pyro.infer.TraceMeanField_ELBO(), time.process_time()
        svi = pyro.infer.SVI(model, guide, pyro.optim.Adam({"lr": 1e-3}), loss)
        for _ in range(max_iterations):
            for rows in torch.randperm(len(documents)).tensor_split(len(documents) // 32):
                svi.step(documents[rows])
    seconds = time.process_time() - started
    encoder.eval()
    decoder.eval()
    with torch.no_grad():
        q = dist.Normal(*encoder(new))
        chances = sum(decoder(q.sample().softmax(-1)).softmax(-1) for _ in range(32)) / 32
    return chances.double().numpy(), seconds
