"""Write each pass as an ONNX file whose layers compute with 8-bit integers.

That makes the layers three times as fast. The features before them and the taps after them stay in
single precision, since their errors would go straight into the estimates.
"""

from pathlib import Path

import onnx
import onnxruntime
import torch
from onnxruntime import quantization
from torch import Tensor, nn
from torch.nn import functional

from training.network import BINS, Pass, first_state
from training.unrolled import Batch, Unrolled

_INPUTS = "spectra", "means", "powers", "state"


def export(model: Unrolled, batch: Batch, folder: Path, kind: str) -> None:
    """Write KIND_1.onnx and so on. Each takes one source of any length.

    The integers span the values that `batch` gives.
    """
    seen: list[tuple[Tensor, ...]] = []
    for network in model.passes:
        network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs))
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        model(batch)
    for number, (network, inputs) in enumerate(zip(model.passes, seen, strict=True), 1):
        path = folder / f"{kind}_{number}.onnx"
        _quantise(_trace(network, kind), inputs, path)
        proto = _optimise(path)
        onnx.helper.set_model_props(proto, {"taper": f"{network.taper:.4f}"})
        onnx.save(proto, path)


class _Pointwise(nn.Module):
    """A linear layer as a convolution, which ONNX Runtime can fuse with its bias in integers."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight[..., None, None]), layer.bias

    def forward(self, h: Tensor) -> Tensor:
        return functional.conv2d(h.movedim(-1, 1), self.weight, self.bias).movedim(1, -1)


def _trace(trained: Pass, kind: str) -> onnx.ModelProto:
    network = Pass(1.0)
    network.load_state_dict(trained.state_dict())
    ends = (f"{end}.{band}" for end in ("read", "write") for band in range(len(network.read)))
    for name in *ends, "down", "gather.0", "spread.2", "up", "gate":
        network.set_submodule(name, _Pointwise(network.get_submodule(name)))
    shape = 1, 2, 3 if kind == "room" else 1, 40, BINS
    example = torch.ones(shape), torch.ones(shape), torch.ones(1, 4, 40, BINS), first_state(1, 40)
    free = torch.export.Dim.DYNAMIC
    spectra = {2: free, 3: free} if kind == "room" else {3: free}
    return torch.onnx.export(
        network.eval(),
        example,
        input_names=_INPUTS,
        output_names=["variances", "centres", "next_state"],
        dynamic_shapes=(spectra, spectra, {2: free}, {1: free}),
        opset_version=18,
        verbose=False,
    ).model_proto


class _Sources(quantization.CalibrationDataReader):
    """A pass's inputs, one source at a time."""

    def __init__(self, inputs: tuple[Tensor, ...]) -> None:
        self.rows = zip(*(each.float().cpu().numpy()[:, None] for each in inputs), strict=True)

    def get_next(self) -> dict | None:
        row = next(self.rows, None)
        return row and dict(zip(_INPUTS, row, strict=True))


def _quantise(proto: onnx.ModelProto, inputs: tuple[Tensor, ...], path: Path) -> None:
    """Write the pass with integers while its channels are last, but for the layer norm."""
    kinds = [node.op_type for node in proto.graph.node]
    turns = [k for k, kind in enumerate(kinds) if kind == "Transpose"]
    first = [k for k in turns if k < kinds.index("Conv")][-2]  # the last is the convolution's own
    norm = kinds.index("LayerNormalization")
    layers = (
        proto.graph.node[first:norm] + proto.graph.node[kinds.index("Split", norm) : turns[-1] + 1]
    )
    quantization.quantize_static(
        proto,
        path,
        _Sources(inputs),
        quant_format=quantization.QuantFormat.QOperator,
        nodes_to_quantize=[node.name for node in layers],
        activation_type=quantization.QuantType.QUInt8,
        per_channel=True,
        reduce_range=True,  # with a weight's eighth bit, sums overflow on processors without VNNI
        extra_options={"ForceQuantizeNoInputCheck": True},
    )


def _optimise(path: Path) -> onnx.ModelProto:
    """The graph as ONNX Runtime rearranges it, so that loading it later is quick.

    Only convolutions of floats would be arranged for the processor at hand, and none is left.
    """
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath, options.log_severity_level = str(path), 3
    onnxruntime.InferenceSession(path.read_bytes(), options, providers=["CPUExecutionProvider"])
    proto = onnx.load(path)
    graph = proto.graph
    assert not any(node.domain.endswith("nchwc") for node in graph.node)
    # An older runtime refuses the versions of domains that are merely listed.
    used = [each for each in proto.opset_import if each.domain in {n.domain for n in graph.node}]
    proto.ClearField("opset_import")
    proto.opset_import.extend(used)
    # The exporter's notes name local paths.
    for part in graph, *graph.node, *graph.input, *graph.output, *graph.initializer:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    for node in graph.node:
        node.ClearField("name")
    return proto
