"""One rank of the fits in test_scale.py: rank.py FOLDER [ITERATION AT WHICH TO DIE]."""

import os
import runpy
import signal
import sys
from pathlib import Path

import citetopics as ct
from citetopics.inference.compiled.schedules import BatchSchedule

MODELS = [
    ct.LinkPLSALDA(3),
    ct.LDA(3, estimate_alpha=True),
    ct.LinkLDA(3, alpha=[0.1, 0.3, 0.2], estimate_alpha=True),
    ct.CTM(3, shrinkage=0.2),
]
OWN = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "bayesian_link_lda.py"))
MODELS.append(OWN["make_model"](3))
OPTIONS = {"max_iterations": 12, "tolerance": 0, "threads": 1}

if __name__ == "__main__":
    folder, rank, size = Path(sys.argv[1]), int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    shard, step = ct.open_corpus(folder / "corpus").shard(rank, size), BatchSchedule.step

    def logged(self, iteration):
        if sys.argv[2:] == [str(iteration)] and rank == size - 1:
            os.kill(os.getpid(), signal.SIGKILL)
        with (folder / f"steps{rank}").open("a") as log:
            print(iteration, file=log)
        step(self, iteration)

    BatchSchedule.step = logged
    for model in MODELS:
        saving = {"checkpoint": folder / f"{model.name}.checkpoint", "checkpoint_seconds": 0}
        fit = ct.fit(model, shard, distributed=True, **saving, **OPTIONS)
        fit.save(folder / f"{model.name}{rank}.fit")
        online = ct.fit(model, shard, "online", batch_size=20, distributed=True, **OPTIONS)
        online.save(folder / f"{model.name}{rank}.online")
