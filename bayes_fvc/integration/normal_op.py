"""The three-level normal density as a PyTensor operation, so that NUTS runs the scoring kernel."""

from typing import Any

from bayes_fvc.integration import normal_kernels
from bayes_fvc.integration.kernel_ops import KernelOp

_N_LEVELS = 4


class NormalMarginal(KernelOp):
    """Each sample's log m under one draw. The other outputs are what its gradient reuses."""

    function = normal_kernels.log_marginal
    n_smooth = _N_LEVELS

    def output_shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        return [(None,) * ndim for ndim in (1, 3, 2, 3, 3, 3)]

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        return [shapes[-1], *(tuple(each.shape) for each in node.outputs[1:])]

    def gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        return list(_Gradient().make_node(*inputs, *outputs[1:], cotangent).outputs)


class _Gradient(KernelOp):
    function = normal_kernels.gradient

    def output_shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        return [level.type.shape for level in inputs[:_N_LEVELS]]

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple]:
        return shapes[:_N_LEVELS]
