import signal

import pyro
import pytest
import torch

# The tensors here are small, and tests may run side by side.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def own_param_store():
    with pyro.get_param_store().scope():
        yield


@pytest.fixture
def usual_ctrl_c():
    """A job in the background inherits an ignored SIGINT."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)
