"""FaceScrub-100: the 100 identities with the most usable faces."""

import hashlib
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from r3cgan_tf.data import cache, words
from r3cgan_tf.data.dataset import Dataset, Split, classes_of, indexed
from r3cgan_tf.data.originals import Files
from r3cgan_tf.data.preprocessing import Preprocessing
from r3cgan_tf.data.public import facescrub_download
from r3cgan_tf.data.public.facescrub_lists import LIST_NAMES, find_lists, read_list
from r3cgan_tf.data.sources import Folder, is_image
from r3cgan_tf.errors import UserError
from r3cgan_tf.support.progress import tell

IDENTITIES = 100
SIZE = 64
TEST_SHARE = 0.1

_CROPPED = re.compile(r"(.*[_ -])?(faces?|aligned|cropped)", re.IGNORECASE)
_OURS = re.compile(r"facescrub|^act(or|resse?)s?$", re.IGNORECASE)


def _in_a_plain_layout(path: list[str]) -> bool:
    """Such as train/First_Last/1.jpg, where nothing but the shape says that these are faces."""
    if len(path) < 2 or not re.search("[_ ]", path[-2]):
        return False
    return all(words.role(part) or _OURS.search(part) for part in path[:-2])


def _find_faces(folder: Path) -> dict[str, str]:
    """The identity of each face, from the fullest copy of each identity's faces."""
    paths = [name.split("/") for name in Folder(folder).names() if is_image(name)]
    # The folder may hold other data sets too.
    paths = [path for path in paths if "facescrub" in "/".join(path[:-1]).lower()] or paths
    cropped = [path for path in paths if any(map(_CROPPED.fullmatch, path[:-1]))]
    faces = cropped or filter(_in_a_plain_layout, paths)
    copies: dict[str, dict[tuple[str, ...], list[str]]] = defaultdict(lambda: defaultdict(list))
    for path in faces:
        folders = [part for part in path[:-1] if not words.role(part)]
        while folders and _CROPPED.fullmatch(folders[-1]):
            folders.pop()
        if folders:
            identity = words.class_name(folders[-1]).replace("_", " ")
            copies[identity][tuple(folders[:-1])].append("/".join(path))
    return {name: who for who, each in copies.items() for name in max(each.values(), key=len)}


def _faces_on_disk(folder: Path) -> dict[str, str]:
    if folder.is_dir() and (faces := _find_faces(folder)):
        return faces
    if not (lists := find_lists(folder)):
        raise UserError(
            f"{folder} holds neither FaceScrub's cropped faces nor its lists.\n"
            "1. Request the lists from the data set's owners, H.-W. Ng and S. Winkler: "
            "https://vintage.winklerbros.net/facescrub.html\n"
            f"2. Put {' and '.join(LIST_NAMES)} in that folder, or give theirs as --data_dir.\n"
            "3. Run this command again. It downloads, checks and crops the faces."
        )
    facescrub_download.download([face for path in lists for face in read_list(path)], folder)
    return _find_faces(folder)


def retry(folder: Path) -> None:
    faces = [face for path in find_lists(folder) for face in read_list(path)]
    if not (faces and (folder / facescrub_download.FACES).is_dir()):
        raise UserError(f"{folder} has no finished download of FaceScrub beside its lists.")
    facescrub_download.download(faces, folder, again=True)


def _is_held_out(name: str) -> bool:
    return any(words.role(part) in words.HELD_OUT for part in name.split("/")[:-1])


def read(folder: Path, size: int | None, how: Preprocessing, cache_home: Path) -> Dataset:
    identity_of = _faces_on_disk(folder)
    # Test faces go first, so that a face in both splits stays out of training.
    ordered = sorted(identity_of, key=lambda name: (not _is_held_out(name), name))
    found = cache.decoded(Folder(folder), ordered, [], size or SIZE, how, cache_home)
    names, images = found.names, found.images
    rows_of, seen = defaultdict(list), set()
    for row, image in enumerate(np.asarray(images)):
        if (digest := hashlib.sha256(image).digest()) not in seen:
            seen.add(digest)
            rows_of[identity_of[names[row]]].append(row)
    largest = sorted(rows_of, key=lambda who: (-len(rows_of[who]), who))[:IDENTITIES]
    if len(largest) < IDENTITIES:
        tell(
            f"Only {len(largest)} identities are under {folder}: this is not all of FaceScrub-100."
        )
    rows = sorted(row for who in largest for row in rows_of[who])
    held_out = {row for row in rows if _is_held_out(names[row])}
    if not held_out:
        rng = np.random.default_rng(0)
        for own in map(rows_of.__getitem__, largest):
            held_out.update(rng.choice(own, round(TEST_SHARE * len(own)), replace=False).tolist())
    train, test = [row for row in rows if row not in held_out], sorted(held_out)
    classes = classes_of(*([identity_of[names[row]] for row in part] for part in (train, test)))

    def split(part: list[int]) -> Split:
        files = [names[row] for row in part]
        labels = indexed(map(identity_of.get, files), classes)
        return Split(images[part], labels, files, Files(Folder(folder).read, files))

    return Dataset(split(train), split([]), split(test), classes, found.how, tuple(found.skipped))
