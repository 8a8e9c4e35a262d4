"""`citetopics compare` with several seeds."""

import numpy as np
import pandas as pd
import pytest

import citetopics as ct
from citetopics.cli.main import main

COMPARE = ["compare", "toy", "--model", "link-lda", "--topics", "2", "--max-iterations", "4"]


def test_each_row_is_the_mean_of_its_seeds(tmp_path, capsys):
    flags = "--method cavi --method gibbs --start random --seed 5 --seeds 2"
    assert main([*COMPARE, *flags.split(), "--out", str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "comparison.csv", index_col="name")
    fits = {
        name: [ct.load(tmp_path / f"{name}.seed-{seed}.safetensors") for seed in (5, 6)]
        for name in table.index
    }
    assert [fit.settings["seed"] for fit in fits["link-lda.gibbs"]] == [5, 6]
    expected = ct.compare(fits, ct.datasets.toy().split(0)[1]).drop(columns="method")
    np.testing.assert_allclose(table[expected.columns], expected, atol=1e-9)
    assert table.gap.iloc[0] == 0 and table.filter(regex="^(gap|training)").iloc[1].isna().all()
    assert (table.perplexity_deviation > 0).all()
    assert "mean of 2 seeds" in capsys.readouterr().out


@pytest.mark.parametrize("seeds", ["0", "-1"])
def test_no_seeds_is_refused(seeds, tmp_path, capsys):
    assert main([*COMPARE, "--seeds", seeds, "--out", str(tmp_path)]) == 1
    assert "--seeds must be" in capsys.readouterr().err
