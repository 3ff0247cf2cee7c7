"""What is done on, and said of, devices that are not here: each is a mock."""

import types

import pytest
import tensorflow as tf
from helpers import TINY, as_flags

from r3cgan_tf.cli.main import main
from r3cgan_tf.support import hardware, runtime
from r3cgan_tf.training import tensorflow_driver


@pytest.mark.parametrize(
    ("details", "xla", "bfloat16"),
    [
        ([{"device_name": "H100", "compute_capability": (9, 0)}], True, True),
        ([{"compute_capability": (8, 6)}, {"compute_capability": (7, 5)}], True, False),
        ([{"device_name": "METAL"}], False, False),
        ([{"device_name": "Radeon", "compute_capability": None}], False, False),
    ],
)
def test_xla_and_bfloat16_only_where_tensorflow_has_them(monkeypatch, details, xla, bfloat16):
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: details)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda device: device)
    assert (runtime.has_accelerator(), runtime.has_xla(), runtime.has_bfloat16()) == (
        True,
        xla,
        bfloat16,
    )
    assert details[0].get("device_name", "a GPU") in hardware.in_words()


@pytest.mark.parametrize(
    ("capability", "bfloat16"), [("8.0", True), ("7.5", False), ("gfx90a", False)]
)
def test_bfloat16_under_jax(monkeypatch, capability, bfloat16):
    import jax

    monkeypatch.setattr(runtime, "backend", lambda: "jax")
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    device = types.SimpleNamespace(device_kind="card", compute_capability=capability)
    monkeypatch.setattr(jax, "devices", lambda: [device])
    assert runtime.has_accelerator() and runtime.has_bfloat16() == bfloat16


@pytest.mark.parametrize(
    ("vendor", "driver", "libraries", "advice"),
    [
        ("0x8086", False, False, None),
        ("0x10de", False, False, "no driver"),
        ("0x10de", True, False, 'pip install ".[cuda]"'),
        ("0x10de", True, True, "says: cuInit failed: CUDA_ERROR"),
    ],
)
def test_an_unused_card_is_explained(monkeypatch, tmp_path, vendor, driver, libraries, advice):
    (card := tmp_path / "0000:01:00.0").mkdir()
    (card / "class").write_text("0x030000\n")
    (card / "vendor").write_text(f"{vendor}\n")
    monkeypatch.setattr(hardware, "_PCI", tmp_path)
    monkeypatch.setattr(runtime, "gpus", list)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: driver)
    monkeypatch.setattr(hardware, "_has_libraries", lambda: libraries)
    monkeypatch.setitem(
        hardware._PROBES, "tensorflow", "exit('E0 x.cc:1] cuInit failed: CUDA_ERROR')"
    )
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert advice in hardware.why_no_gpu() if advice else hardware.why_no_gpu() is None
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    assert hardware.why_no_gpu() is None


def test_running_out_of_memory_names_the_batch_flags(monkeypatch, tmp_path, capsys):
    def fails(*_):
        raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")

    monkeypatch.setattr(tensorflow_driver.TensorFlowDriver, "step", fails)
    assert main(as_flags(TINY | {"run_dir": tmp_path, "method": "supervised"})) == 2
    told = capsys.readouterr().err
    assert "Device: " in told and "--labelled_batch=4 --unlabelled_batch=8" in told.splitlines()[-1]
