from . import kernel_ops as kernel_ops
from . import normal_kernels as normal_kernels
from . import normal_op as normal_op
from . import pair_kernels as pair_kernels
