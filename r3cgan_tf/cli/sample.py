"""Writes generated images: as files for each class, a grid or an animation."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from absl import flags

from r3cgan_tf.cli import options
from r3cgan_tf.data.sources import is_image
from r3cgan_tf.data.tones import to_image
from r3cgan_tf.data.words import NO_CLASS
from r3cgan_tf.errors import UserError
from r3cgan_tf.inference.model import Model
from r3cgan_tf.runs.folder import RunFolder
from r3cgan_tf.support import files, outputs
from r3cgan_tf.support.progress import progress_bar, tell

FORMATS = ("files", "grid", "z_animation", "class_animation")

_MAX_GRID_TILES, _MAX_ANIMATED = 10_000, 20
_FRAME_MILLISECONDS = 60
_SAMPLE_NAME = re.compile(r"seed\d+-\d+")


def define(values: flags.FlagValues) -> None:
    options.define_run_dir(values)
    flags.DEFINE_string("out", None, "The folder that gets the images.", flag_values=values)
    flags.DEFINE_integer(
        "per_class", 10, "Images of each class. Default: 10.", 1, flag_values=values
    )
    flags.DEFINE_integer(
        "top_up",
        None,
        "In place of --per_class: what each class's labelled images lack to be this many. "
        "Only samples that the classifier puts in their class are kept.",
        1,
        flag_values=values,
    )
    flags.DEFINE_multi_string(
        "label", [], "Only this class; give it again for more. Default: all.", flag_values=values
    )
    flags.DEFINE_enum(
        "format", FORMATS[0], FORMATS, "Default: files, as <class>/*.png.", flag_values=values
    )
    flags.DEFINE_float(
        "truncation",
        0,
        "Keeps z within this bound, such as 1.5: more typical images, less varied. 0 is off.",
        flag_values=values,
    )
    options.define_seed(values, "The same seed gives the same images.")


def _check_no_real_images(folder: Path) -> None:
    """Another run's data, or this one's if it has moved."""
    names = (path.name for path in folder.glob("[!.]*") if is_image(path.name))
    if real := next((name for name in names if not _SAMPLE_NAME.match(name)), None):
        raise UserError(
            f"{folder} holds {real}, and generated images must not mix with real ones. "
            "Give another --out."
        )


def _streams(
    model: Model, names: list[str], values: flags.FlagValues
) -> tuple[int, dict[str | None, Iterator[np.ndarray]]]:
    """How many samples there will be, and each class's, in pieces."""
    total, how = values.per_class * len(names), (values.seed, values.truncation)
    if not model.checked_sampler().by_class:
        return total, {None: model.sample_in_pieces(None, total, *how)}
    if not values.top_up:
        return total, {k: model.sample_in_pieces(k, values.per_class, *how) for k in names}
    total = sum(model.lacking(name, values.top_up) for name in names)
    return total, {k: model.top_up_in_pieces(k, values.top_up, *how) for k in names}


def _write_files(model: Model, classes: list[int], out: Path, values: flags.FlagValues) -> str:
    total, streams = _streams(model, [model.classes[k] for k in classes], values)
    folders = {k: out / (NO_CLASS if k is None else files.safe_name(k)) for k in streams}
    for folder in folders.values():
        if folder.exists():  # a new one is where `out` is
            model.record.request.check_outside(folder, "out")
        _check_no_real_images(folder)
    with progress_bar("Sampling", total=total) as bar:
        for name, folder in folders.items():
            for index, image in enumerate(image for piece in streams[name] for image in piece):
                if not index:
                    folder.mkdir(parents=True, exist_ok=True)
                path = folder / f"seed{values.seed}-{index:05d}.png"
                outputs.save_sample(to_image(image), path)
                bar.update()
    return f"{total:,} images under {out}"


def _write_picture(model: Model, classes: list[int], out: Path, values: flags.FlagValues) -> Path:
    from r3cgan_tf.inference import pictures
    from r3cgan_tf.inference.sampler import truncated

    sampler, limit, animated = model.checked_sampler(), values.truncation, values.format != "grid"
    if animated and max(len(classes), values.per_class) > _MAX_ANIMATED:
        raise UserError(
            f"An animation takes up to {_MAX_ANIMATED} classes, and as many images of each. "
            "Choose with --label and --per_class."
        )
    if len(classes) * values.per_class > _MAX_GRID_TILES:
        raise UserError(f"A grid holds up to {_MAX_GRID_TILES:,} images. Lower --per_class.")
    rng = np.random.default_rng(values.seed)
    a, b = (pictures.grid_noise(rng, len(classes), values.per_class, sampler) for _ in range(2))
    if values.format == "z_animation":
        frames = pictures.z_frames(sampler, classes, a, b, limit)
    elif values.format == "class_animation":
        frames = pictures.class_frames(sampler, classes, truncated(a, limit))
    else:
        frames = iter([pictures.class_grid(sampler, classes, truncated(a, limit))])
    first, *others = map(pictures.mosaic, frames)
    kind = "gif" if animated else "png"
    with outputs.writing(path := out / f"{values.format}-seed{values.seed}.{kind}") as file:
        first.save(file, kind, append_images=others, duration=_FRAME_MILLISECONDS, loop=0)
    return path


def run(values: flags.FlagValues) -> None:
    run_dir, out = options.path(values, "run_dir"), options.path(values, "out")
    if not 0 <= values.truncation < math.inf:
        raise UserError(f"--truncation must be 0 or more, not {values.truncation}.")
    if values.top_up and (values["per_class"].present or values.format != "files"):
        raise UserError(
            "--top_up writes files, and sets how many. Give no --per_class or --format."
        )
    RunFolder(run_dir).record().request.check_outside(out, "out")
    model = Model.open(run_dir)
    sampler = model.checked_sampler(
        by_class=bool(values.label or values.top_up) or values.format == "class_animation"
    )
    if not sampler.by_class:
        tell(f"--method={model.record.method} cannot generate by class. These have none.")
    classes = [model.class_index(name) for name in dict.fromkeys(values.label or model.classes)]
    write = _write_files if values.format == "files" else _write_picture
    print(f"Wrote {write(model, classes, out, values)}")
