"""Keeping Ray from starting a cluster or contacting anything."""

import os
import sys
from typing import Any

_SWITCHES = ("RAY_ENABLE_AUTO_CONNECT", "RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")


def _same(value: Any, **_: Any) -> Any:
    return value


_STAND_INS = {
    "init": lambda *_, **__: None,  # a training script passed as code= may well call it
    "put": _same,
    "get": _same,
    "wait": lambda values, **_: (values, []),
    "get_gpu_ids": list,
}


def keep_ray_in_this_process() -> None:
    os.environ.update(dict.fromkeys(_SWITCHES, "0"))  # read as Ray is imported
    import ray

    vars(ray).update(_STAND_INS)
    for name in ("ray.worker", "ray._private.worker"):
        if name in sys.modules:
            vars(sys.modules[name])["init"] = _STAND_INS["init"]
    for name in ("ray.util", "ray.services", "ray._private.services"):
        if name in sys.modules:  # the real look-up points a socket at a public address
            vars(sys.modules[name])["get_node_ip_address"] = lambda *_, **__: "127.0.0.1"
