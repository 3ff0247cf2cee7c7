"""The classifier and the generator as one file each: for LiteRT, ONNX Runtime or Keras alone."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from r3cgan_tf.errors import UserError, first_line
from r3cgan_tf.inference.predictor import Predictor
from r3cgan_tf.inference.sampler import Sampler
from r3cgan_tf.networks import plain
from r3cgan_tf.support import outputs, runtime
from r3cgan_tf.tensors import Tensor

_ONNX_OPSET = 18


class Graph(NamedTuple):
    function: Callable[..., dict[str, Tensor]]
    inputs: list[tf.TensorSpec]


def _graphs(predictor: Predictor, sampler: Sampler | None) -> dict[str, Graph]:
    def classify(image: Tensor) -> dict[str, Tensor]:
        return predictor.served(image)

    image = tf.TensorSpec((None, *predictor.shape), tf.uint8, "image")
    graphs = {"classifier": Graph(classify, [image])}
    if not sampler:
        return graphs

    def generate(label: Tensor, z: Tensor) -> dict[str, Tensor]:
        return {"image": sampler.compiled.in_graph(ops.one_hot(label, len(sampler.classes)), z)}

    def generate_any(z: Tensor) -> dict[str, Tensor]:
        return {"image": sampler.compiled.in_graph(None, z)}

    z, label = (
        tf.TensorSpec((None, sampler.latent), name="z"),
        tf.TensorSpec([None], tf.int32, "label"),
    )
    own = Graph(generate, [label, z]) if sampler.by_class else Graph(generate_any, [z])
    return graphs | {"generator": own}


def _litert(graph: Graph, scratch: Path) -> Iterator[tuple[str, bytes]]:
    archive = keras.export.ExportArchive()
    function = tf.autograph.experimental.do_not_convert(graph.function)
    archive.add_endpoint("serving_default", function, graph.inputs)
    archive.write_out(str(scratch), verbose=False)
    for ending, optimizations in ((".tflite", []), ("_int8.tflite", [tf.lite.Optimize.DEFAULT])):
        converter = tf.lite.TFLiteConverter.from_saved_model(str(scratch))
        converter.optimizations = optimizations
        yield ending, converter.convert()


def _onnx(graph: Graph, scratch: Path) -> Iterator[tuple[str, bytes]]:
    import onnx
    from tf2onnx import convert, handler, utils

    @handler.tf_op("Erfc")
    class Erfc:
        """GELU has it, and ONNX has only 1 - erf."""

        @classmethod
        def version_9(cls, context: Any, node: Any, **_: Any) -> None:
            erf = context.make_node("Erf", node.input)
            one = context.make_const(utils.make_name("one"), np.array(1, np.float32))
            context.replace_inputs(node, [one.output[0], erf.output[0]])
            node.type = "Sub"

    function = tf.function(graph.function, autograph=False)
    model, _ = convert.from_function(function, graph.inputs, _ONNX_OPSET)
    onnx.checker.check_model(model)  # tf2onnx lets through what it does not know
    yield ".onnx", model.SerializeToString()


def _keras(graph: Graph, scratch: Path) -> Iterator[tuple[str, bytes]]:
    inputs = [keras.Input(s.shape[1:], dtype=s.dtype.name, name=s.name) for s in graph.inputs]
    with plain.spelt_out():
        said = graph.function(*inputs)
    keras.Model(inputs if len(inputs) > 1 else inputs[0], said).save(scratch / "model.keras")
    yield ".keras", (scratch / "model.keras").read_bytes()


_WRITERS = {"litert": _litert, "onnx": _onnx, "keras": _keras}


def export(predictor: Predictor, sampler: Sampler | None, out: Path, kind: str) -> Path:
    """Nothing is written unless all of it can be."""
    contents = {"classes.json": json.dumps(predictor.classes).encode()}
    for role, graph in _graphs(predictor, sampler).items():
        try:
            with tempfile.TemporaryDirectory() as scratch, runtime.native_stderr_hidden():
                contents |= {role + end: own for end, own in _WRITERS[kind](graph, Path(scratch))}
        except UserError, OSError:
            raise
        except Exception as error:  # a user's layer may have any operation
            raise UserError(
                f"The {role} cannot be written for {kind}: {first_line(error)}. "
                "The default format, a SavedModel, takes any network."
            ) from error
    for name in contents:
        outputs.check(out / name)
    for name, content in contents.items():
        with outputs.writing(out / name) as file:
            file.write(content)
    return out
