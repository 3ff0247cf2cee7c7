"""What a user asked to train, and the job that this is: a run to go on with, or a new one."""

import contextlib
import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from r3cgan_tf.backbones import choice
from r3cgan_tf.config import Settings, Task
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

_NAMED_RUNS = 3


@dataclass(frozen=True)
class Order:
    """Only what was typed."""

    settings: Mapping[str, Any]
    data: Mapping[str, Any]  # fields of a `Request`
    run_dir: Path | None = None
    preset: str | None = None
    init_from: str | Path | None = None
    read: Reader = catalogue.read
    own_classifier: bool = False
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
    if found := from_chief(lambda: "" if order.run_dir else _begun(order, typed)):
        run_dir, record = Path(found), stored(Path(found))
    if run_dir and record:
        return _resumed(order, typed, run_dir, record)
    old = stored(Path(typed["init_from"]) if order.init_from else None)
    if order.init_from and not old:
        raise UserError(
            f"--init_from={order.init_from} is not a run folder: it has no config.json."
        )
    run_dir, record, data = _new(order, typed, old)

    def planned() -> str:
        if old:
            task = choice.inherited(record, old)
        else:
            task = choice.for_new_run(record, data, order.own_classifier)
        return json.dumps(dataclasses.asdict(task))

    # The chief's, since a plan depends on the speed of the machine.
    return run_dir, *_as_planned(order, record, data, Task.of(json.loads(from_chief(planned))))


def _as_planned(order: Order, record: Record, data: Dataset, task: Task) -> tuple[Record, Dataset]:
    settings = _todays(order, record.typed, task)
    if task.size != record.task.size:
        resized = dataclasses.replace(record, task=task).read(order.request, order.read)
        data = catalogue.hide_labels(order.request, resized, settings["seed"])
        record = dataclasses.replace(record, fingerprint=data.fingerprint())
    task = dataclasses.replace(data.task(), backbone=task.backbone)
    return dataclasses.replace(record, settings=settings, task=task), data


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


def _todays(order: Order, typed: Mapping[str, Any], task: Task) -> dict[str, Any]:
    """The settings of a run that began now."""
    preset, values = presets.chosen(typed.get("preset")), order.request.with_defaults(typed)
    return presets.resolve(preset, values, bool(task.critic)).values() | {"preset": preset}


def _default_folder(order: Order, digest: bytes) -> Path:
    return default_folder(Path(order.request.dataset).resolve().stem, digest)


def _new(order: Order, typed: dict[str, Any], old: Record | None) -> tuple[Path, Record, Dataset]:
    """One that starts from an `old` run's weights needs its networks and its preprocessing."""
    request, seed = order.request, typed.get("seed", Settings.seed)
    how, given = (old.preprocessing, old.given) if old else (preprocessing.USUAL, {})
    how = dataclasses.replace(how, twins_leave=preprocessing.USUAL.twins_leave)
    data = catalogue.hide_labels(request, order.read(request, how), seed)
    origin = data.fingerprint(), request.found(), typed.get("init_from")
    settings = _todays(order, typed, data.task())
    record = Record(settings, typed, data.task(), data.preprocessing, *origin, given)
    digest = hashlib.sha256(ascii((sorted(typed.items()), record.fingerprint)).encode()).digest()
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
    if not record.request.dataset and "dataset" not in order.data:
        raise UserError(f"The run in {run_dir} was started on arrays. Give them to fit again.")
    request = order.request if order.whole else dataclasses.replace(record.request, **order.data)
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
    now = _todays(order, typed, record.task) if dropped else {}
    values = {name: now[name] for name in dropped if name in now}
    return record.differences(values | {"init_from": typed.get("init_from")})


def _training_data(order: Order, request: Request, record: Record) -> Dataset:
    """The run's own size and count of labels stand in only for those that it left untyped too."""
    then, how = record.request, record.preprocessing
    data = order.read(request, how) if then.image_size else record.read(request, order.read)
    if then.labels is None:
        return record.with_hidden_labels(request, data)
    return catalogue.hide_labels(request, data, record.settings["seed"])


def _begun(order: Order, typed: Mapping[str, Any]) -> str:
    """The folder in runs/ that this same command began, whatever the defaults were then."""
    paths = RUNS.glob(_default_folder(order, b"").name + "[0-9a-f]" * 8)
    near: list[str] = []
    for folder in map(RunFolder, sorted(paths, key=lambda path: -path.stat().st_mtime)):
        with contextlib.suppress(UserError):  # damaged, or of other data
            record = folder.record()
            if _contradicted(record, {"method": Settings.method, **typed}):
                continue
            differences = _no_longer_typed(order, typed, record)
            if differences and (folder.result() is not None or len(near) == _NAMED_RUNS):
                continue
            if record.data_difference(_training_data(order, order.request, record)):
                continue
            if not differences:
                return str(folder.path)
            near.append(f"{differences[0]}. To go on with it, give --run_dir={folder.path}")
    for each in near:
        tell(f"A stopped run on this data has {each}")
    return ""
