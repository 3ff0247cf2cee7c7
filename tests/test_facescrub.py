import collections
import contextlib
import hashlib
import http.server
import io
import threading
import time

import numpy as np
import pytest
from helpers import TINY, as_flags, write_tree
from PIL import Image

from r3cgan_tf import UserError
from r3cgan_tf.cli.main import main
from r3cgan_tf.data import catalogue
from r3cgan_tf.data.public import facescrub, facescrub_download, facescrub_lists

HEADER = "name\timage_id\tface_id\turl\tbbox\tsha256\n"


def load(folder):
    return catalogue.load(catalogue.Request("facescrub100", folder, 0, 8), seed=0)


def photo(number):
    """Black, but for the box 10,5,30,25."""
    image, file = Image.new("RGB", (40, 30)), io.BytesIO()
    image.paste((number, 100, 200), (10, 5, 30, 25))
    image.save(file, "PNG")
    return file.getvalue()


def line(name, url, number):
    return f"{name}\t1\t1\t{url}\t10,5,30,25\t{hashlib.sha256(photo(number)).hexdigest()}\n"


@pytest.fixture
def server(monkeypatch, tmp_path):
    requests = collections.Counter()
    (local := tmp_path / "local.bin").write_bytes(photo(9))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests[self.path] += 1
            _, kind, number = self.path.split("/")
            moves = {"moved": f"/ok/{number}", "loop": self.path, "tofile": local.as_uri()}
            statuses = {"dead": 404} | (
                {"busy": 429, "down": 503} if requests[self.path] <= int(number) else {}
            )
            self.send_response(302 if kind in moves else statuses.get(kind, 200))
            self.send_header("Location", moves.get(kind, ""))
            self.end_headers()
            with contextlib.suppress(OSError):
                for _ in range({"slow": 100, "huge": 100}.get(kind, 0)):
                    self.wfile.write(b"x" * (1 if kind == "slow" else 10_000))
                    time.sleep(0.1 * (kind == "slow"))
                self.wfile.write(photo(int(number) + (kind == "changed")))

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(facescrub_download, "TOTAL_SECONDS", 2.0)
    monkeypatch.setattr(facescrub_download, "MAX_BYTES", 100_000)
    monkeypatch.setattr(facescrub_download, "RETRY_PAUSES", (0.01,))
    monkeypatch.setattr(http.server.ThreadingHTTPServer, "request_queue_size", 64)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, daemon=True).start()
        running.url, running.requests = f"http://127.0.0.1:{running.server_port}", requests
        running.local = local.as_uri()
        yield running
        running.shutdown()


def test_only_faces_that_match_their_hash_are_kept(tmp_path, server, capsys):
    kinds = ["ok", "moved", "dead", "slow", "changed", "huge", "loop", "tofile"]
    lines = [line("Actor One", f"{server.url}/{kind}/{i}", i) for i, kind in enumerate(kinds)]
    lines += [lines[0], "short\tline\n", line("Actor One", server.local, 9)]
    (tmp_path / "facescrub_actors.txt").write_text(HEADER + "".join(lines))
    (tmp_path / "facescrub_actresses.txt").write_text(line("../Two", f"{server.url}/ok/20", 20))
    data = load(tmp_path)
    assert len(data.classes) == 2 and "Actor One" in data.classes
    assert sorted(data.train.images[:, 0, 0, 0]) == [0, 1, 20]
    assert (data.train.images[..., 1] == 100).all()
    told = capsys.readouterr().err
    assert all(
        words in told
        for words in ("3 saved", "4 dead", "1 links that were busy", "1 changed", "1 files over")
    )
    asked = server.requests.total()
    assert load(tmp_path).fingerprint() == data.fingerprint()
    assert server.requests.total() == asked


def test_a_busy_link_is_tried_after_a_pause_and_later_on_request(tmp_path, server):
    """Each such link fails as many times as its number."""
    paths = ["ok/10", "ok/11", "busy/1", "down/2", "dead/5"]
    lines = [
        line(f"A {i % 2}", f"{server.url}/{p}", int(p.split("/")[1])) for i, p in enumerate(paths)
    ]
    (tmp_path / "facescrub_actors.txt").write_text("".join(lines))
    assert sorted(load(tmp_path).train.images[:, 0, 0, 0]) == [1, 10, 11]
    flags = {"dataset": "facescrub100", "data_dir": tmp_path, "labels": 0}
    assert main(["inspect", *as_flags(flags), "--retry_downloads"]) == 0
    assert sorted(load(tmp_path).train.images[:, 0, 0, 0]) == [1, 2, 10, 11]
    assert [server.requests[f"/{path}"] for path in paths] == [1, 1, 2, 3, 1]


def test_a_stopped_download_resumes_and_trains(tmp_path, server, monkeypatch):
    lines = [line(f"Actor {i % 2}", f"{server.url}/ok/{i}", i) for i in range(40)]
    (tmp_path / "facescrub_actors.txt").write_text("".join(lines))
    fetch = facescrub_download._fetch

    def stopping(opener, url):
        if url.endswith("/30"):
            raise KeyboardInterrupt
        return fetch(opener, url)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(facescrub_download, "_fetch", stopping)
        load(tmp_path)
    where = {"data_dir": tmp_path, "run_dir": tmp_path / ".run", "labels": 4, "image_size": 8}
    assert main(["--dataset=facescrub100", *as_flags(TINY | where)]) == 0
    assert list(server.requests.values()) == [1] * 40
    assert len(load(tmp_path).test.labels) == 4


@pytest.mark.parametrize(
    ("face", "whole_photo"),
    [
        ("faces/{}/{}.jpg", "images/{}/{}.jpg"),
        ("download/{}/face/{}.jpg", "download/{}/{}.jpg"),
        ("set/actor_faces/{}/{}.jpg", "set/images/{}/{}.jpg"),
        ("facescrub_aligned/{}/{}.png", "images/{}/{}.jpg"),
        ("train/{}/{}.jpg", "images/{}/{}.jpg"),
    ],
)
def test_the_largest_identities_in_each_layout(tmp_path, monkeypatch, face, whole_photo):
    monkeypatch.setattr(facescrub, "IDENTITIES", 2)
    pairs = [(f"Actor_{n}", i) for n in (3, 10, 20) for i in range(n)]
    write_tree(tmp_path, *(form.format(*pair) for form in (face, whole_photo) for pair in pairs))
    for i in range(30):
        (tmp_path / face.format("Actor_3", f"broken{i}")).touch()
    data = load(tmp_path)
    assert data.classes == ("Actor 10", "Actor 20")
    assert (data.counts(data.train), data.counts(data.test)) == ([9, 18], [1, 2])
    assert np.all(data.train.images[..., 0] < len(pairs))


def test_a_given_test_split_is_kept(tmp_path):
    data = load(write_tree(tmp_path, "train/A_B/1.jpg", "train/C_D/1.jpg", "test/A_B/2.jpg"))
    assert data.test.files == ["test/A_B/2.jpg"]


def test_with_nothing_it_says_what_to_do(tmp_path):
    with pytest.raises(UserError, match=r"(?s)Request the lists.*facescrub_actors\.txt"):
        load(tmp_path / "absent")


def test_other_images_are_not_taken_for_faces(tmp_path):
    write_tree(tmp_path, "pets/big_dog/1.png", "train/cat/1.png", "images/First_Last/1.jpg")
    with pytest.raises(UserError, match="Request the lists"):
        load(tmp_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("delimiter", ["\t", ";", ","])
def test_a_list_saved_by_a_spreadsheet(tmp_path, encoding, delimiter):
    clean = HEADER + line("Actor É", "http://127.0.0.1/a.jpg", 1)
    saved = clean.replace("10,5,30,25", '"10,5,30,25"').replace("\t", delimiter)
    (tmp_path / "clean").write_bytes(clean.encode())
    (tmp_path / "saved").write_bytes(saved.replace("\n", "\r\n\r\n").encode(encoding))
    (face,) = facescrub_lists.read_list(tmp_path / "saved")
    assert [face] == facescrub_lists.read_list(tmp_path / "clean")
    assert face[:3] == ("Actor É", "http://127.0.0.1/a.jpg", (10, 5, 30, 25))
