"""One call of `train`: claims the run folder, and starts, resumes or finds the run finished."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from r3cgan_tf.data.words import HELD_OUT
from r3cgan_tf.errors import UserError
from r3cgan_tf.evaluation import held_out
from r3cgan_tf.inference.model import Model
from r3cgan_tf.methods import registry
from r3cgan_tf.runs.folder import Checkpoint, RunFolder
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support import files, runtime
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training.job import Job


def train(job: Job) -> dict[str, Any]:
    """Returns the run's summary: empty if a callback stopped it, and on all but the chief."""
    folder, cluster = RunFolder(job.run_dir), job.cluster
    with cluster.watched(), contextlib.ExitStack() as held:
        _check_same_job(job)
        summary, old_weights = None, None
        if cluster.is_chief:
            if job.record.init_from and not folder.saved():
                old_weights = _old_weights(Path(job.record.init_from), job.record)
            elif not folder.saved() and (lost := sorted(set(job.record.given) - set(job.given))):
                raise UserError(
                    f"The run in {job.run_dir} ended before it had saved the weights of its "
                    f"{lost[0]}. Give that to fit again, as {lost[0]}=."
                )
            held.enter_context(folder.claimed(job.record))
            summary = folder.result()
        if cluster.from_chief([summary is not None])[0]:
            tell(f"The run in {job.run_dir} is already finished.")
            return _brought_up_to_date(summary, job) if summary else {}
        runtime.start()
        from r3cgan_tf.training.loop import Loop

        try:
            with runtime.out_of_memory(_smaller(job.record)):
                loop = Loop(job, old_weights)
                if cluster.is_chief:  # only now, so that refused networks leave no run behind
                    folder.write(loop.record)
                    if not folder.saved():
                        folder.write_seen(_seen(job))
                summary = loop.run()
            if cluster.is_chief and summary:
                files.write_json(folder.summary, summary)
        except OSError as error:
            raise UserError(
                f"Cannot write to {job.run_dir}: {error.strerror or error}. Earlier checkpoints "
                "are kept. Put that right, and run the same command again."
            ) from None
        cluster.total([0])  # a worker that left now would look lost to the chief
        return summary if cluster.is_chief and summary else {}


def _smaller(record: Record) -> str:
    sizes = {name: size for name, size in record.settings.items() if name.endswith("_batch")}
    if not record.task.backbone:
        sizes.pop("pretrained_batch", None)
    halves = " ".join(f"--{name}={max(2, size // 2)}" for name, size in sizes.items())
    return f"Stop what else uses it, or begin a new run with smaller batches: {halves}"


def _seen(job: Job) -> np.ndarray:
    """With those of the run that it starts from."""
    earlier = RunFolder(Path(job.record.init_from)).seen() if job.record.init_from else None
    own = job.data.train.digests()
    return np.unique(own) if earlier is None else np.union1d(own, earlier)


def _brought_up_to_date(summary: dict[str, Any], job: Job) -> dict[str, Any]:
    """The held-out images may have changed since the run ended."""
    folder = RunFolder(job.run_dir)
    data = held_out.unseen(job.data, folder.seen())
    if not held_out.are_current(summary, data):
        model = Model.open(job.run_dir, job.given)
        summary = summary | held_out.errors(model.predictor, data)
        if model.summary:  # which is of these weights
            files.write_json(folder.summary, summary)
    gone = set(HELD_OUT) - set(held_out.splits(data))
    return {key: value for key, value in summary.items() if key.partition("_")[0] not in gone}


def _check_same_job(job: Job) -> None:
    pauses = job.routine.checkpoint_seconds, job.routine.evaluate_seconds
    own = np.array([*job.record.digest(), *pauses])
    differs = not np.array_equal(own, job.cluster.from_chief(own))
    if job.cluster.total([differs])[0]:
        raise UserError("The workers differ in their flags or their data. Give all the same.")


def _old_weights(run_dir: Path, new: Record) -> Checkpoint:
    folder = RunFolder(run_dir)
    old = folder.record()
    shaping = (o for o in registry.options_of(new.method).values() if o.metadata.get("shapes"))
    pairs = {
        f"--{o.name}": (old.settings.get(o.name, o.default), new.settings.get(o.name, o.default))
        for o in shaping
    }
    pairs["the image shape"] = old.task.shape, new.task.shape
    if changed := [f"{name} was {a} and is {b}" for name, (a, b) in pairs.items() if a != b]:
        raise UserError(f"--init_from={run_dir} has other networks: {'; '.join(changed)}.")
    if old.task.names != new.task.names:
        odd = sorted(set(old.task.names) ^ set(new.task.names))
        cause = f"only one of them has {odd[0]!r}" if odd else "their order differs"
        raise UserError(f"--init_from={run_dir} and this data need the same classes: {cause}.")
    return folder.trained()
