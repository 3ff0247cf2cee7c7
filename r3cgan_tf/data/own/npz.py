"""An .npz file, whose keys say what each array is: x_train, val_labels, test_images."""

import dataclasses
import re
import zipfile
import zlib
from pathlib import Path

import numpy as np

from r3cgan_tf.data import words
from r3cgan_tf.data.arrays import from_arrays, label_names
from r3cgan_tf.data.dataset import Dataset, Skipped
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.words import HELD_OUT, LABELLED, NO_CLASS, TEST, TRAIN, VALIDATION
from r3cgan_tf.errors import UserError

MAX_BYTES = 8 << 30

_KINDS = {"y": "y|labels?|targets?", "x": "x|im(age|g)s?|data"}
_NAMES = re.compile("classes|(class|label|target)_?names", re.IGNORECASE)


def _meaning(key: str) -> tuple[str, str] | None:
    """Whether it holds images or labels, and of which split."""
    own = [word.lower() for word in words.words_of(key)]
    for kind, pattern in _KINDS.items():
        if (rest := " ".join(w for w in own if not re.fullmatch(pattern, w))) != " ".join(own):
            role = words.role(rest) if rest else TRAIN
            return (kind, TRAIN if role == LABELLED else role) if role else None
    return ("x", NO_CLASS) if words.role(key) == NO_CLASS else None


def _load(path: Path) -> tuple[dict[tuple[str, str], np.ndarray], list[str] | None, list[Skipped]]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ValueError(f"it unpacks to more than the limit of {MAX_BYTES >> 30} GB")
    with np.load(path, allow_pickle=False) as stored:
        keys: dict[tuple[str, str], str] = {}
        names, skipped = None, []
        for key in stored:
            if _NAMES.fullmatch(key):
                names = stored[key].astype(str).ravel().tolist()
            elif not (meaning := _meaning(key)):
                skipped.append(Skipped(key, "an array whose name does not say what it is"))
            elif keys.setdefault(meaning, key) != key:
                raise ValueError(f"{keys[meaning]} and {key} mean the same; keep one")
        if not {("x", TRAIN), ("y", TRAIN)} <= set(keys):
            raise ValueError(f"it needs x_train and y_train, and has {', '.join(stored)}")
        for (kind, role), key in list(keys.items()):
            if role in HELD_OUT and ("y" if kind == "x" else "x", role) not in keys:
                skipped.append(Skipped(key, f"the {role} split needs both images and labels"))
            elif (kind, role) == ("y", NO_CLASS):
                skipped.append(Skipped(key, "the labels of unlabelled images stay hidden"))
        left_out = {each.file for each in skipped}
        return {m: stored[key] for m, key in keys.items() if key not in left_out}, names, skipped


def read(path: Path, size: int | None, how: Preprocessing, *, checked: bool) -> Dataset:
    try:
        arrays, names, skipped = _load(path)
        x, y = arrays["x", TRAIN], arrays["y", TRAIN]
        labels = label_names(y, len(x), "y_train")
        if (more := arrays.get(("x", NO_CLASS))) is not None:
            if more.dtype != x.dtype:
                raise ValueError(f"its images are both {x.dtype} and {more.dtype}")
            x, labels = np.concatenate([x, more]), labels + [None] * len(more)
    except UserError:
        raise
    except (ValueError, TypeError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"Cannot read {path} as an .npz of plain arrays: {error}.") from None
    held_out = [
        arrays[k, split] for split in (TEST, VALIDATION) for k in "xy" if (k, split) in arrays
    ]
    numbered = all(label is None or label.isdecimal() for label in labels)
    if names and not (numbered and len(set(names)) == len(names)):
        names = None
    data = from_arrays(
        x, np.array(labels), *held_out, size=size, how=how, names=names, checked=checked
    )
    notes = [words.VALIDATION_AS_TEST] * (("x", VALIDATION) in arrays and ("x", TEST) not in arrays)
    return dataclasses.replace(data, skipped=tuple(skipped), notes=(*data.notes, *notes))
