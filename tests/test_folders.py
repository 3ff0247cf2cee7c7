import contextlib
import shutil
import time
import zipfile

import numpy as np
import psutil
import pytest
from helpers import labels, load, started, write_image, write_tree
from PIL import Image

from r3cgan_tf import UserError
from r3cgan_tf.data import cache, decoding, inspection, sources


def test_each_image_keeps_its_label_when_others_are_skipped(tmp_path):
    for name, red in [("a/1.png", 10), ("b/3.png", 30), ("test/b/5.png", 50)]:
        write_image(tmp_path / name, (red, 0, 0))
    (tmp_path / "a/2.jpg").write_text("<html>")
    (tmp_path / "test/b/4.png").touch()
    (tmp_path / "a/gone.png").symlink_to("nowhere")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    data = load(tmp_path)
    assert labels(data, data.train) == {"a/1.png": "a", "b/3.png": "b"}
    assert data.train.images[:, 0, 0, 0].tolist() == [10, 30]
    assert data.test.images[:, 0, 0, 0].tolist() == [50]
    assert {each.file for each in data.skipped} == {"a/2.jpg", "a/gone.png", "test/b/4.png"}


def test_grey_data_has_one_channel_until_one_image_has_colour(tmp_path):
    for name in ("a/1.png", "b/1.png"):
        write_image(tmp_path / name, (70, 70, 70))
    assert load(tmp_path).train.images.tolist() == np.full((2, 8, 8, 1), 70).tolist()
    write_image(tmp_path / "b/2.png")
    assert load(tmp_path).train.images.shape == (3, 8, 8, 3)


def test_decoding_happens_once_and_again_after_a_change(tmp_path, monkeypatch):
    write_tree(tmp_path, "a/1.png", "b/1.png")
    before, first = sorted(tmp_path.rglob("*")), load(tmp_path).fingerprint()
    with monkeypatch.context() as patch:
        patch.setattr(cache, "decode_all", None)
        assert load(tmp_path).fingerprint() == first
    write_image(tmp_path / "a/1.png", (1, 2, 3))
    assert load(tmp_path).train.images[0, 0, 0].tolist() == [1, 2, 3]
    assert sorted(tmp_path.rglob("*")) == before


def test_an_interrupted_or_cut_cache_is_rebuilt(tmp_path, monkeypatch):
    write_tree(tmp_path, *(f"{'ab'[i // 20]}/{i:02d}.png" for i in range(40)))

    def interrupted(*arguments):
        yield next(decoding.decode_all(*arguments))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(cache, "decode_all", interrupted)
        load(tmp_path)
    with open(load(tmp_path).train.images.filename, "r+b") as file:
        file.truncate(100)
    assert load(tmp_path).train.images[:, 0, 0, 0].tolist() == list(range(40))


@pytest.mark.parametrize("zipped", [False, True])
def test_worker_processes_keep_the_order(tmp_path, monkeypatch, zipped):
    path = write_tree(tmp_path / "data", *(f"{'ab'[i // 20]}/{i:02d}.png" for i in range(40)))
    monkeypatch.setattr(decoding, "_FILES_FOR_PROCESSES", 10)
    monkeypatch.setattr(decoding, "_PROCESS_CHUNK", 3)
    path = shutil.make_archive(tmp_path / "packed", "zip", path) if zipped else path
    assert load(path).train.images[:, 0, 0, 0].tolist() == list(range(40))


def test_workers_end_with_a_parent_that_is_killed(tmp_path):
    write_tree(tmp_path, "1.png")
    script = f"""
import itertools, pathlib
from r3cgan_tf.data import decoding, preprocessing, sources
source, names = sources.Folder(pathlib.Path({str(tmp_path)!r})), itertools.repeat("1.png")
for _ in decoding.decode_all(source, names, 8, 3, preprocessing.USUAL):
    print(flush=True)
"""
    with started("-c", script) as process:
        process.stdout.readline()
        workers = psutil.Process(process.pid).children()
        process.kill()
        deadline = time.monotonic() + 20
        while (alive := list(filter(is_running, workers))) and time.monotonic() < deadline:
            time.sleep(0.1)
    for worker in alive:
        worker.kill()
    assert workers and not alive


def is_running(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("split", ["test", "val"])
def test_a_held_out_image_is_not_trained_on_under_another_name(tmp_path, split):
    write_tree(tmp_path, "train/a/1.png", "train/b/1.png", "train/b/2.png", "test/a/1.png")
    Image.open(tmp_path / "train/b/1.png").save(tmp_path / "test/a/twin.bmp")
    if split == "val":
        (tmp_path / "val/b").mkdir(parents=True)
        (tmp_path / "test/a/twin.bmp").rename(tmp_path / "val/b/twin.bmp")
    data = load(tmp_path)
    assert labels(data, data.train) == {"train/a/1.png": "a", "train/b/2.png": "b"}
    larger = data.train.pictures(np.arange(2), (16, 16, 3), data.preprocessing)
    assert data.train.images[:, 0, 0, 0].tolist() == larger[:, 0, 0, 0].tolist() == [0, 2]
    assert [twin.train for twin in data.twins] == [each.file for each in data.skipped]
    assert "Left out train/b/1.png: also in a held-out split" in inspection.in_brief(data)
    (tmp_path / "train/b/2.png").unlink()
    data = load(tmp_path)  # the class has no other label, so the held-out one goes
    assert len(data.train.labels) == 2 and [*data.validation.files, *data.test.files] == [
        "test/a/1.png"
    ]


def test_a_zip_past_the_limit_or_cut_short_is_refused(tmp_path, monkeypatch):
    with zipfile.ZipFile(path := tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.png", bytes(2 << 20))
    monkeypatch.setattr(sources, "MAX_ZIP_BYTES", 1 << 20)
    with pytest.raises(UserError, match="limit"):
        load(path)
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(UserError, match="not a whole zip"):
        load(path)
