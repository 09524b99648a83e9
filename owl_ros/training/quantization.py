"""Writes an int8 copy of a transformer's ONNX graph, which a CPU runs about 1.7 times as fast.

Plain dynamic quantization changes a ViT's embeddings by several percent, since a few channels and a
few tokens have values far above the rest. So each channel is rescaled, as in SmoothQuant (Xiao et
al., 2023), and each token gets a scale of its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from owl_ros.arrays import Array
from owl_ros.vision.runtime.backbone import Backbone
from owl_ros.vision.runtime.reference import bundled_photo

B = TypeVar("B", bound=Backbone)

_PHOTOS = ("table", "cat", "bottles")  # Not the reference's photo, which checks the result
_CONTRIB = "com.microsoft"  # The domain of ONNX Runtime's own operators
_MIN_SPREAD = 1e-2  # Added to a channel's standard deviation, since some channels are constant


def with_int8(backbone: B, folder: Path) -> B:
    """Writes the int8 copy beside a backbone's graph, and returns the backbone that names it."""
    out = (folder / backbone.graph).with_suffix(".int8.onnx")
    samples = [backbone.preprocess(bundled_photo(name)) for name in _PHOTOS]
    write_int8(folder / backbone.graph, samples, out)
    return backbone.model_copy(update={"int8_graph": out.name})


def write_int8(graph: Path, samples: Sequence[Array], out: Path) -> None:
    """Quantizes the products with weight matrices in the graph's encoder layers.

    The heads stay in fp32, since they are small and lose the most. `samples` are inputs of the
    graph from a few real pictures, on which the channels are measured.
    """
    model = onnx.load(graph)
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    products = defaultdict(list)  # By the name of their input
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights and "/encoder/" in node.name:
            products[node.input[0]].append(node)
    norms = {
        node.output[0]: node
        for node in model.graph.node
        if node.op_type == "LayerNormalization"
        and products.get(node.output[0])
        == [n for n in model.graph.node if node.output[0] in n.input]
    }
    moments = _moments(model, list(norms), samples)

    def read(name: str) -> Array:
        return numpy_helper.to_array(weights[name])

    def store(name: str, values: Array) -> str:
        weights[name] = numpy_helper.from_array(values, name)
        return name

    replaced = {}  # The new nodes, by the output of the node whose place they take
    for source, nodes in products.items():
        matrices = [read(node.input[1]) for node in nodes]
        mean, scale = np.zeros(len(matrices[0]), np.float32), np.ones(len(matrices[0]), np.float32)
        if norm := norms.get(source):  # Its weight and bias take up the rescaling at no cost.
            mean, spread = moments[source]
            scale = np.sqrt((spread + _MIN_SPREAD) / np.hstack(matrices).std(axis=1))
            norm.input[1] = store(f"{source}.weight", read(norm.input[1]) / scale)
            norm.input[2] = store(f"{source}.bias", (read(norm.input[2]) - mean) / scale)
        peak, divided = f"{source}.peak", f"{source}.divided"
        added = [
            helper.make_node("Abs", [source], [f"{source}.abs"]),
            helper.make_node("ReduceMax", [f"{source}.abs"], [peak], axes=[-1]),
            helper.make_node("Div", [source, peak], [divided]),
        ]
        for node, matrix in zip(nodes, matrices, strict=True):
            name = node.output[0]
            integers, steps = _quantized(matrix * scale[:, None])
            inputs = [divided, store(f"{name}.weight", integers), store(f"{name}.steps", steps)]
            scaled = f"{name}.scaled" if norm else name
            added += [
                helper.make_node("DynamicQuantizeMatMul", inputs, [f"{name}.raw"], domain=_CONTRIB),
                helper.make_node("Mul", [f"{name}.raw", peak], [scaled]),
            ]
            if norm:
                offset = store(f"{name}.offset", mean @ matrix)
                added.append(helper.make_node("Add", [scaled, offset], [name]))
            replaced[name], added = added, []

    nodes = [new for node in model.graph.node for new in replaced.get(node.output[0], [node])]
    used = {name for node in nodes for name in node.input}
    kept = [tensor for name, tensor in weights.items() if name in used]
    body = helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    opsets = [*model.opset_import, helper.make_opsetid(_CONTRIB, 1)]
    onnx.save(helper.make_model(body, opset_imports=opsets, ir_version=model.ir_version), out)


def _moments(
    model: Any, names: Sequence[str], samples: Sequence[Array]
) -> dict[str, tuple[Array, Array]]:
    """The mean and the standard deviation of each channel of the named values."""
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), None, ["CPUExecutionProvider"]
    )
    del model.graph.output[len(model.graph.output) - len(names) :]
    runs = [session.run(names, {model.graph.input[0].name: sample}) for sample in samples]
    rows = (np.vstack([v.reshape(-1, v.shape[-1]) for v in own]) for own in zip(*runs, strict=True))
    return {name: (v.mean(axis=0), v.std(axis=0)) for name, v in zip(names, rows, strict=True)}


def _quantized(matrix: Array) -> tuple[Array, Array]:
    """An (inputs, outputs) matrix as int8, and the (outputs,) size of each column's step.

    Without VNNI, x86 adds the products of two neighbouring rows in 16 bits. That cannot overflow if
    their magnitudes sum to at most 128, which keeps more precision than 7-bit weights would.
    """
    pairs = np.abs(np.pad(matrix, [(0, len(matrix) % 2), (0, 0)]))
    steps = np.maximum((pairs[::2] + pairs[1::2]).max(axis=0) / 127, 1e-12).astype(np.float32)
    return np.round(matrix / steps).astype(np.int8), steps
