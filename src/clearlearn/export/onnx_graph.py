"""Writing an ONNX graph as nested calls. Numbers are doubles throughout."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clearlearn.core.errors import InputError

try:
    from onnx import helper, numpy_helper
except ImportError:
    raise InputError("ONNX export needs the onnx extra: pip install 'clearlearn[onnx]'.") from None

DOUBLE, INT64, STRING, BOOL = 11, 7, 8, 9  # TensorProto's types

_OPSETS = {"": 20, "ai.onnx.ml": 4}


class Graph:
    """A value is its name. Any other argument becomes a constant."""

    def __init__(self, names: Iterator[str]) -> None:
        self.names = names
        self._nodes: list[Any] = []
        self._constants: dict[bytes, Any] = {}
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        name = next(self.names)
        arguments = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        domain = "ai.onnx.ml" if operator == "LabelEncoder" else ""
        self._nodes.append(
            helper.make_node(operator, arguments, [name], domain=domain, **attributes)
        )
        return name

    def input(self, name: str, kind: int, shape: Sequence[Any], doc: str = "") -> str:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape, doc))
        return name

    def output(self, name: str, value: str, kind: int, shape: Sequence[Any]) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, kind, shape))

    def known_or_zero(self, x: str) -> str:
        return self("Where", self("IsNaN", x), 0.0, x)

    def whole(self, x: str) -> str:
        return self("Cast", x, to=INT64)

    def proto(self, title: str) -> Any:
        constants = self._constants.values()
        return helper.make_graph(self._nodes, title, self._inputs, self._outputs, constants)

    def model(self, metadata: dict[str, str], **about: str) -> Any:
        """With the oldest file version that has these operators, for older runtimes."""
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        model = helper.make_model_gen_version(self.proto("model"), opset_imports=opsets, **about)
        helper.set_model_props(model, metadata)
        return model

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        tensor = numpy_helper.from_array(
            array.astype(np.int64) if array.dtype.kind == "i" else array
        )
        key = tensor.SerializeToString()
        if key not in self._constants:
            tensor.name = next(self.names)
            self._constants[key] = tensor
        return self._constants[key].name


def element_type(array: np.ndarray) -> int:
    return helper.np_dtype_to_tensor_dtype(array.dtype)
