"""What a user asked to train, and the job that this is: a run to go on with, or a new one."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from r3cgan_tf.config import Settings
from r3cgan_tf.data import catalogue, preprocessing
from r3cgan_tf.data.catalogue import Reader, Request
from r3cgan_tf.data.dataset import Dataset
from r3cgan_tf.errors import UserError
from r3cgan_tf.methods import registry
from r3cgan_tf.runs import presets
from r3cgan_tf.runs.folder import RUNS, RunFolder, default_folder
from r3cgan_tf.runs.record import Record
from r3cgan_tf.support.progress import tell
from r3cgan_tf.training.cluster import Cluster


@dataclass(frozen=True)
class Order:
    """Only what was typed."""

    settings: Mapping[str, Any]
    data: Mapping[str, Any]  # fields of a `Request`
    run_dir: Path | None = None
    preset: str | None = None
    init_from: str | Path | None = None
    read: Reader = catalogue.read
    whole: bool = False  # a run that was begun with more typed than this is another run

    @property
    def request(self) -> Request:
        return Request(**{"dataset": catalogue.DEFAULT, **self.data})


def prepare(order: Order, cluster: Cluster) -> tuple[Path, Record, Dataset]:
    """What was not typed comes from the run that is there, and only else from today's defaults."""
    order = dataclasses.replace(order, read=functools.cache(order.read))

    def from_chief(find: Callable[[], str]) -> str:
        with cluster.watched():
            return cluster.text_from_chief(find() if cluster.is_chief else "")

    def stored(path: Path | None) -> Record | None:
        text = from_chief(lambda: _config_text(path))
        return Record.of(json.loads(text)) if text else None

    run_dir, record = order.run_dir, stored(order.run_dir)
    typed = _typed(order, record.method if record else Settings.method)
    if not record:
        order.request.check_outside(run_dir or RUNS)
    if not run_dir and (found := from_chief(lambda: _begun(order, typed))):
        run_dir, record = Path(found), stored(Path(found))
    return _resumed(order, typed, run_dir, record) if run_dir and record else _new(order, typed)


def _config_text(run_dir: Path | None) -> str:
    if run_dir and (folder := RunFolder(run_dir)).config.exists():
        return json.dumps(folder.record().as_config())
    return ""


def _typed(order: Order, usual_method: str) -> dict[str, Any]:
    typed = presets.understood(order.settings, usual_method)
    if order.preset:
        typed["preset"] = presets.chosen(order.preset)
    if order.init_from:
        typed["init_from"] = str(Path(order.init_from).expanduser().resolve())
    return typed


def _todays(order: Order, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a run that began now."""
    preset = presets.chosen(typed.get("preset"))
    return presets.resolve(preset, order.request.with_defaults(typed)).values() | {"preset": preset}


def _default_folder(order: Order, digest: bytes) -> Path:
    return default_folder(Path(order.request.dataset).resolve().stem, digest)


def _new(order: Order, typed: dict[str, Any]) -> tuple[Path, Record, Dataset]:
    request, old_run = order.request, typed.get("init_from")
    old = RunFolder(Path(old_run)).record() if old_run else None
    how, given = (old.preprocessing, old.given) if old else (preprocessing.USUAL, {})
    data = catalogue.hide_labels(
        request, order.read(request, how), typed.get("seed", Settings.seed)
    )
    fingerprint, found = data.fingerprint(), request.found() if request.dataset else None
    record = Record(
        _todays(order, typed), typed, data.task(), how, fingerprint, found, old_run, given
    )
    digest = hashlib.sha256(ascii((sorted(typed.items()), fingerprint)).encode()).digest()
    return order.run_dir or _default_folder(order, digest), record, data


def _resumed(
    order: Order, typed: dict[str, Any], run_dir: Path, record: Record
) -> tuple[Path, Record, Dataset]:
    def refusal(cause: str) -> UserError:
        return UserError(f"The run in {run_dir} {cause}. Use another --run_dir.")

    differences = _contradicted(record, typed)
    if differences := differences or (
        _no_longer_typed(order, typed, record) if order.whole else []
    ):
        raise refusal(f"was started with {', '.join(differences[:5])}")
    if not record.request and "dataset" not in order.data:
        raise UserError(f"The run in {run_dir} was started on arrays. Give them to fit again.")
    earlier = dataclasses.asdict(record.request) if record.request and not order.whole else {}
    request = Request(**{**earlier, **order.data})
    request.check_outside(run_dir)
    data = _training_data(order, request, record)
    if difference := record.data_difference(data):
        raise refusal(difference)
    found = request.found() if request.dataset else record.request
    return run_dir, dataclasses.replace(record, request=found), data


def _contradicted(record: Record, typed: Mapping[str, Any]) -> list[str]:
    if typed.get("method", record.method) != record.method:
        return record.differences({"method": typed["method"]})
    # An option that is newer than the run has its default there.
    defaults = {name: each.default for name, each in registry.options_of(record.method).items()}
    return dataclasses.replace(record, settings=defaults | record.settings).differences(typed)


def _no_longer_typed(order: Order, typed: Mapping[str, Any], record: Record) -> list[str]:
    """Of what was typed then and is not now, whatever would now be something else."""
    dropped = [name for name in record.typed if name not in typed]
    now = _todays(order, typed) if dropped else {}
    values = {name: now[name] for name in dropped if name in now}
    return record.differences(values | {"init_from": typed.get("init_from")})


def _training_data(order: Order, request: Request, record: Record) -> Dataset:
    """The run's own size and count of labels stand in only for those that it left untyped too."""
    then, how = record.request or request, record.preprocessing
    data = order.read(request, how) if then.image_size else record.read(request, order.read)
    if then.labels is None:
        return record.with_hidden_labels(request, data)
    return catalogue.hide_labels(request, data, record.settings["seed"])


def _begun(order: Order, typed: Mapping[str, Any]) -> str:
    """The folder in runs/ that this same command began, whatever the defaults were then."""
    paths = RUNS.glob(_default_folder(order, b"").name + "[0-9a-f]" * 8)
    stopped = []
    for folder in map(RunFolder, sorted(paths, key=lambda path: -path.stat().st_mtime)):
        try:
            record = folder.record()
            if _contradicted(record, {"method": Settings.method, **typed}):
                continue
            if record.data_difference(_training_data(order, order.request, record)):
                continue
        except UserError:  # damaged, or of other data
            continue
        if not (differences := _no_longer_typed(order, typed, record)):
            return str(folder.path)
        if folder.result() is None:
            stopped.append((folder.path, differences[0]))
    for path, difference in stopped[:3]:
        tell(
            f"A stopped run on this data has {difference}. To go on with it, give --run_dir={path}"
        )
    return ""
