"""The one place where ONNX Runtime sessions are made."""

from collections.abc import Callable, Mapping
from functools import partial

import onnxruntime
from onnxruntime import InferenceSession, OrtValue

from anypolicy.errors import CheckpointError
from anypolicy.spaces import Array

onnxruntime.disable_telemetry_events()


def open_session(model: bytes, weights: Mapping[str, Array]) -> InferenceSession:
    """A session for a model whose external constants are `weights`."""
    options = onnxruntime.SessionOptions()
    # One thread gives the same bits at every batch size; cores are spent on episodes instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    values = [OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    if values:
        options.add_external_initializers(list(weights), values)
    try:
        return InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    except Exception as error:  # ONNX Runtime's errors share no base class
        raise CheckpointError(f"ONNX Runtime rejects this network, so it may be damaged: {error}") from error


def bind(session: InferenceSession, arrays: Mapping[str, Array]) -> Callable[[], object]:
    """A call that runs the session in place on the arrays named as its inputs and outputs."""
    binding = session.io_binding()
    for each in session.get_inputs():
        binding.bind_ortvalue_input(each.name, OrtValue.ortvalue_from_numpy(arrays[each.name]))
    for each in session.get_outputs():
        binding.bind_ortvalue_output(each.name, OrtValue.ortvalue_from_numpy(arrays[each.name]))
    # The public wrapper and fresh run options would add a third to a small network's time.
    run = partial(session._sess.run_with_iobinding, binding._iobinding, onnxruntime.RunOptions())
    run.__dict__["keeps_alive"] = binding, arrays
    return run
