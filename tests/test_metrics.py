"""Each metric against its formula, and the extractors against their sources."""

import functools
import http.server
import io
import shutil
import tarfile
import threading

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from helpers import ROOT, blocks
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import softmax

from r3cgan_tf import UserError
from r3cgan_tf.errors import Unavailable
from r3cgan_tf.evaluation import extractors, features, neighbours, tfgan


@pytest.mark.parametrize(("count", "width"), [(5000, 12), (20, 12), (5, 40)])
def test_frechet_distance(rng, count, width):
    a = (rng.standard_normal((count, width)) @ rng.random((width, width))).astype(np.float32)
    b = rng.standard_normal((count + 3, width), np.float32) + 1
    x, y = np.cov(a.T), np.cov(b.T)
    cross = np.sqrt(scipy.linalg.eigvals(x @ y).real.clip(0)).sum()
    expected = np.square(a.mean(0) - b.mean(0)).sum() + np.trace(x + y) - 2 * cross
    assert tfgan.frechet_distance(a, b) == pytest.approx(expected, rel=1e-4)


def test_kernel_distance_is_what_tfgan_gives_for_the_whole_sets(rng):
    a, b = rng.standard_normal((2400, 6)), rng.standard_normal((2100, 6)) + 0.5
    distance = tfgan.functions().kernel_classifier_distance_from_activations
    whole = float(distance(tf.constant(a), tf.constant(b)))
    assert tfgan.kernel_distance(a, b) == pytest.approx(whole)
    aa, bb, ab = ((x[:50] @ y[:50].T / 6 + 1) ** 3 for x, y in ((a, a), (b, b), (a, b)))
    expected = (aa.sum() - aa.trace() + bb.sum() - bb.trace()) / (50 * 49) - 2 * ab.mean()
    assert tfgan.kernel_distance(a[:50], b[:50]) == pytest.approx(expected)


def test_classifier_score(rng):
    logits = 3 * rng.standard_normal((200, 7), np.float32)
    p = softmax(logits, 1).reshape(10, 20, 7)
    scores = np.exp((p * np.log(p / p.mean(1, keepdims=True))).sum(2).mean(1))
    assert tfgan.classifier_score(logits) == pytest.approx((scores.mean(), scores.std()), rel=1e-4)


@given(st.integers(1, 40), st.integers(1, 6), st.integers(1, 300))
def test_neighbours_do_not_depend_on_the_block_size(count, k, block):
    rng = np.random.default_rng(count)
    a, b = rng.random((9, 4), np.float32), rng.random((count, 4), np.float32)
    radii = np.sort(cdist(b, b))[:, min(3, count - 1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_VALUES_AT_ONCE", block)
        assert np.array_equal(neighbours.nearest(a, b, k)[1], cdist(a, b).argsort()[:, :k])
        assert neighbours.share_covered(a, by=b) == (cdist(a, b) <= radii).any(1).mean()


def test_near_copies_are_found_through_noise_and_mirrors(rng):
    pool, fresh = rng.integers(0, 230, (2, 50, 8, 8, 3), np.uint8)
    noisy = pool[:10] + rng.integers(0, 25, (10, 8, 8, 3), np.uint8)
    images = np.concatenate([noisy, pool[:10, :, ::-1], fresh[:19], np.full_like(pool[:1], 115)])
    assert neighbours.share_of_copies(images, pool, flip=False) == 0.25
    assert neighbours.share_of_copies(images, pool, flip=True) == 0.5


def test_real_features_are_cached_by_content():
    seen = []

    def apply(images):
        seen.append(len(images))
        return (images.reshape(len(images), -1).astype(np.float32),) * 2

    extractor, images = extractors.Extractor("", "test", 64, 7, apply), blocks(20)[0]
    rows = np.arange(20)
    first = features.of_real(extractor, images, rows).features[:]
    assert np.array_equal(first, images.reshape(20, -1))
    assert np.array_equal(features.of_real(extractor, images.copy(), rows).features[:], first)
    assert seen == [7, 7, 6]
    features.of_real(extractor._replace(sha256="other"), images, rows)
    images[3, 0, 0] += 1
    features.of_real(extractor, images, rows)
    assert len(seen) == 9


@pytest.mark.parametrize("name", extractors.HUB_MODELS)
def test_ported_networks_give_timms_answers(name):
    try:
        extractor = extractors.load(name)
    except Unavailable as error:
        pytest.skip(str(error))
    with np.load(ROOT / "tests/timm_answers.npz") as answers:
        found = extractor.apply(answers["images"])
        for part, values in zip(("features", "logits"), found, strict=True):
            np.testing.assert_allclose(values, answers[f"{name}/{part}"], atol=1e-3)


def test_tfgans_inception_is_downloaded_once_and_fed_as_tfgan_feeds_it(
    small_inception, tmp_path, monkeypatch
):
    shutil.make_archive(tmp_path / "1", "gztar", small_inception)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    monkeypatch.setenv("R3CGAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    load = extractors.load.__wrapped__
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(extractors, "TFGAN_INCEPTION", f"{address}/missing")
        with pytest.raises(Unavailable, match=r"404.*--extractor=inception_v3"):
            load("tfgan_inception")
        monkeypatch.setattr(extractors, "TFGAN_INCEPTION", f"{address}/1.tar.gz")
        fetched = load("tfgan_inception")
        server.shutdown()
    assert load("tfgan_inception").sha256 == fetched.sha256
    black_and_white = np.array([0, 255], np.uint8).repeat(64).reshape(2, 8, 8, 1)
    np.testing.assert_allclose(fetched.apply(black_and_white)[0].T, [[-1, 1]] * 27, atol=1e-3)
    with pytest.raises(UserError, match="does not hold the resnet18 weights"):
        load("resnet18", tmp_path / "1.tar.gz")


@pytest.mark.parametrize(("name", "link"), [("../../a", ""), ("variables", "../..")])
def test_the_download_is_unpacked_only_into_its_folder(tmp_path, monkeypatch, name, link):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        member = tarfile.TarInfo(name)
        member.type, member.linkname = tarfile.SYMTYPE if link else tarfile.REGTYPE, link
        archive.addfile(member)
        archive.addfile(tarfile.TarInfo("variables/a"))
    file.seek(0)
    monkeypatch.setenv("R3CGAN_CACHE", str(tmp_path))
    monkeypatch.setattr("urllib.request.urlopen", lambda *_, **__: file)
    with pytest.raises(Unavailable, match="outside the destination"):
        extractors.load.__wrapped__("tfgan_inception")
    assert not list(tmp_path.rglob("a"))


def test_inception_gets_what_its_own_resize_would_make(small_inception):
    """Of two columns, that ramps over the first half and holds the last over the second."""
    image = np.zeros((2, 2, 2, 3), np.uint8)
    image[:, :, 1] = 255
    features, _ = extractors.load("tfgan_inception", small_inception).apply(image)
    assert features[0].reshape(3, 3, 3)[0, :, 0] == pytest.approx([-0.34, 0.83, 1], abs=0.02)
