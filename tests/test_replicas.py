import contextlib
import json
import socket

import numpy as np
import pytest
from helpers import TINY, as_flags, blocks, python, started, stopping_at, wait_for

import r3cgan_tf
from r3cgan_tf.cli.main import main
from r3cgan_tf.runs import presets
from r3cgan_tf.runs.folder import RunFolder


@contextlib.contextmanager
def workers(*commands):
    """A real process on loopback for each command."""
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in commands]
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in held]}
    tasks = ({"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(len(held)))
    with contextlib.ExitStack() as stack:
        yield [
            stack.enter_context(started(*command, TF_CONFIG=json.dumps(task), no_proxy="127.0.0.1"))
            for command, task in zip(commands, tasks, strict=True)
        ]


def ends(process):
    told = process.communicate(timeout=200)[1]
    return process.returncode, told


@pytest.fixture
def train(tmp_path):
    images, labels = blocks(60)
    np.savez(tmp_path / "a.npz", x_train=images, y_train=labels, x_test=images ^ 1, y_test=labels)
    values = TINY | {"dataset": tmp_path / "a.npz", "labels": 9, "method": "supervised"}
    return lambda name, **more: ["run.py", *as_flags(values | more), f"--run_dir={tmp_path}/{name}"]


def test_two_replicas_act_as_one_device():
    done = python("tests/replica_checks.py", 2)
    assert done.returncode == 0, done.stderr


@pytest.mark.sweep
def test_two_workers_act_as_one_device():
    with workers(*[["tests/replica_checks.py", 1]] * 2) as processes:
        for status, told in map(ends, processes):
            assert status == 0, told


@pytest.mark.sweep
def test_the_replicas_flag_trains_a_run_that_opens_on_one_device(train, tmp_path):
    done = python(*train("run", replicas=3, steps=80))
    assert "3 devices, with batch sizes rounded up" in done.stderr, done.stderr
    images, labels = blocks(60)
    assert np.mean(r3cgan_tf.load(tmp_path / "run").predict(images).labels == labels) > 0.9


@pytest.mark.sweep
def test_a_killed_worker_ends_the_job_and_a_restart_resumes(train, tmp_path):
    length = {"steps": 0, "minutes": 0.1, "checkpoint_seconds": 0.5}
    commands, folder = (train("chief", **length), train("other", **length)), tmp_path / "chief"
    with workers(*commands) as (chief, other):
        wait_for(RunFolder(folder).saved, chief)
        other.kill()
        status, told = ends(chief)
    assert status == 2 and "Another worker has stopped" in told and "Traceback" not in told, told
    with workers(*commands) as processes:
        (status, told), (other_status, other_told) = map(ends, processes)
    assert status == other_status == 0 and "Resuming from step" in told, told + other_told
    assert r3cgan_tf.load(folder).summary["test_error"] < 10
    assert not (tmp_path / "other").exists()


@pytest.mark.sweep
def test_workers_resume_with_the_settings_that_only_the_chief_has_stored(train, tmp_path):
    values = TINY | {"method": "supervised", "labels": 9, "callbacks": [stopping_at(2)]}
    r3cgan_tf.fit(tmp_path / "a.npz", run_dir=tmp_path / "chief", **values)
    commands = (["run.py", f"--run_dir={tmp_path}/{name}"] for name in ("chief", "other"))
    with workers(*commands) as processes:
        (status, told), (other_status, other_told) = map(ends, processes)
    assert status == other_status == 0 and "Resuming from step 2" in told, told + other_told


@pytest.mark.sweep
def test_only_the_chief_needs_the_backbone(train, tmp_path):
    values = {"method": "sngan", "backbone": "tests/tiny_dinov2", "classifier_size": 14}
    more = values | {"fine_tune": "yes", "steps": 10}
    with workers(train("chief", **more), train("other", **more)) as processes:
        (status, told), (other_status, other_told) = map(ends, processes)
    assert status == other_status == 0, told + other_told
    assert r3cgan_tf.load(tmp_path / "chief").summary["test_error"] < 10


@pytest.mark.sweep
def test_workers_with_other_flags_are_refused(train, tmp_path):
    with workers(train("run"), train("run", seed=1)) as processes:
        for status, told in map(ends, processes):
            assert status == 2 and "workers differ" in told, told
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("text", ["{", "[1]", '{"cluster": {"ps": ["a:1"]}, "task": {}}'])
def test_a_bad_tf_config_gets_a_message(monkeypatch, capsys, text):
    monkeypatch.setenv("TF_CONFIG", text)
    assert main([]) == 2 and "TF_CONFIG must be" in capsys.readouterr().err


def test_batch_sizes_are_global():
    settings = presets.resolve("cpu", {"labelled_batch": 32, "mixed_batch": 4})
    assert settings.divisible_by(2) == settings and settings.per_replica(2).labelled_batch == 16
    assert (settings.divisible_by(5).labelled_batch, settings.divisible_by(5).mixed_batch) == (
        35,
        5,
    )
