"""Feed-forward layers. Kernels are [in, out]; pictures are [channels, height, width]."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from anypolicy.errors import unsupported
from anypolicy.graph.tensor import Tensor
from anypolicy.spaces import Array

Padding = Literal["valid", "same"]

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda x: x,
    "relu": lambda x: x.op("Relu"),
    "relu6": lambda x: x.clip(0, 6),
    "tanh": lambda x: x.op("Tanh"),
    "sigmoid": lambda x: x.op("Sigmoid"),
    "elu": lambda x: x.op("Elu"),
    "celu": lambda x: x.op("Elu"),
    "selu": lambda x: x.op("Selu"),
    "softplus": lambda x: x.op("Softplus"),
    "softsign": lambda x: x.op("Softsign"),
    "swish": lambda x: x * x.op("Sigmoid"),
    "silu": lambda x: x * x.op("Sigmoid"),
    "mish": lambda x: x * x.op("Softplus").op("Tanh"),
    "gelu": lambda x: x * ((x / 2**0.5).op("Erf") + 1) * 0.5,
    "hardtanh": lambda x: x.clip(-1, 1),
    "hardswish": lambda x: x.op("HardSwish"),
    "logsigmoid": lambda x: x.op("Neg").op("Softplus").op("Neg"),
    "identity": lambda x: x,
    "hardsigmoid": lambda x: x.op("HardSigmoid", alpha=1 / 6),
    "hardshrink": lambda x: x.op("Shrink"),
    "softshrink": lambda x: x.op("Shrink", bias=0.5),
    "tanhshrink": lambda x: x - x.op("Tanh"),
}


def activate(x: Tensor, name: str, *, leak: float | None = None) -> Tensor:
    """Apply an activation by name. Libraries differ in leaky ReLU's slope, so that needs `leak`."""
    key = name.lower().replace("_", "")
    if key == "leakyrelu" and leak is not None:
        return x.op("LeakyRelu", alpha=float(leak))
    if key not in ACTIVATIONS:
        raise unsupported(f"the activation {name!r} is not one that we know")
    return ACTIVATIONS[key](x)


def dense(x: Tensor, kernel: Array, bias: Array | None = None) -> Tensor:
    """`x @ kernel + bias` along the last axis."""
    if kernel.ndim != 2 or x.shape[-1:] != kernel.shape[:1]:
        raise unsupported(f"a layer with the kernel {kernel.shape} follows one of shape {x.shape}")
    if bias is not None and bias.shape != kernel.shape[1:]:
        raise unsupported(f"a layer has the kernel {kernel.shape} but the bias {bias.shape}")
    if len(x.shape) > 1:
        return x @ kernel if bias is None else x @ kernel + bias
    # A kernel that was stored as [out, in] is used where it lies.
    transposed = not kernel.flags.c_contiguous and kernel.T.flags.c_contiguous
    return x.op("Gemm", kernel.T if transposed else kernel, bias, transB=int(transposed))


def noisy_dense(
    x: Tensor, kernel: Array, bias: Array, kernel_sigma: Array, bias_sigma: Array, *, own_bias_noise: bool
) -> Tensor:
    """A layer with factorised Gaussian noise in a sampled graph; its mean in a greedy one."""
    mean = dense(x, kernel, bias)
    if not x.graph.sampled:
        return mean

    def draw(size: int) -> Tensor:
        noise = x.graph.noise(size)
        return noise.op("Sign") * noise.op("Abs").op("Sqrt")

    inputs, outputs = draw(kernel.shape[0]), draw(kernel.shape[1])
    bias_noise = draw(kernel.shape[1]) if own_bias_noise else outputs
    return mean + dense(x * inputs, kernel_sigma) * outputs + bias_noise * bias_sigma


def layer_norm(x: Tensor, scale: Array, bias: Array, epsilon: float) -> Tensor:
    """Along the last axis."""
    if scale.shape != x.shape[-1:] or bias.shape != scale.shape:
        raise unsupported(f"a layer norm of shape {scale.shape} follows a layer of shape {x.shape}")
    return x.op("LayerNormalization", scale, bias, epsilon=epsilon, axis=-1)


def channels_first(picture: Tensor) -> Tensor:
    """[height, width, channels] as the float picture that `conv` takes."""
    if len(picture.shape) != 3:
        raise unsupported(f"its convolutions need a picture, but the observation has shape {picture.shape}")
    height, width, channels = picture.shape
    if channels == 1:
        return picture.cast().reshape(1, height, width)
    return picture.transpose(2, 0, 1).cast()


def channels_last(picture: Tensor) -> Tensor:
    """The inverse of `channels_first`. Flatten the result for TensorFlow's order."""
    channels, height, width = picture.shape
    return picture.reshape(1, 1, channels) if height == width == 1 else picture.transpose(1, 2, 0)


def conv(
    x: Tensor, kernel: Array, bias: Array | None, stride: tuple[int, int] = (1, 1), padding: Padding = "valid"
) -> Tensor:
    """`kernel` is [out, in, height, width]. "same" is TensorFlow's: the odd pixel goes last."""
    if kernel.ndim != 4 or len(x.shape) != 3 or kernel.shape[1] != x.shape[0]:
        raise unsupported(f"a convolution with the kernel {kernel.shape} follows a layer of shape {x.shape}")
    pads = _pads(x.shape[1:], kernel.shape[2:], stride, padding)
    if any(x.shape[i + 1] + pads[i] + pads[i + 2] < kernel.shape[i + 2] for i in range(2)):
        raise unsupported(f"a kernel of {kernel.shape[2:]} is larger than its picture of {x.shape[1:]}")
    if kernel.shape[1:] == x.shape and not any(pads):  # twice as fast as a matrix product
        return dense(x.flatten(), kernel.reshape(len(kernel), -1).T, bias).reshape(len(kernel), 1, 1)
    if bias is not None and bias.shape != kernel.shape[:1]:
        raise unsupported(f"a convolution has the kernel {kernel.shape} but the bias {bias.shape}")
    return x.op("Conv", kernel, bias, strides=list(stride), pads=pads)


def max_pool(x: Tensor, size: tuple[int, int], stride: tuple[int, int], padding: Padding) -> Tensor:
    pads = _pads(x.shape[1:], size, stride, padding)
    return x.op("MaxPool", kernel_shape=list(size), strides=list(stride), pads=pads)


def _pads(
    picture: tuple[int, ...], kernel: tuple[int, ...], stride: tuple[int, int], padding: Padding
) -> list[int]:
    if min(stride) < 1:
        raise unsupported(f"a layer has the stride {stride}")
    if padding == "valid":
        return [0, 0, 0, 0]
    totals = [max((-(-n // s) - 1) * s + k - n, 0) for n, k, s in zip(picture, kernel, stride, strict=True)]
    return [total // 2 for total in totals] + [total - total // 2 for total in totals]


def dueling(value: Tensor, advantages: Tensor) -> Tensor:
    """Advantages are [actions] or [actions, atoms]; the value has as many atoms."""
    value = value.reshape(1, *advantages.shape[1:])
    return value + (advantages - advantages.reduce("Mean", 0, keep=True))


def expected_value(atom_logits: Tensor, support: Array) -> Tensor:
    """Q-values from [actions, atoms] logits over the values in `support`."""
    return (atom_logits.softmax() * np.asarray(support, np.float32)).reduce("Sum")
