"""What `anypolicy.native` runs. The order matters: Ray is tamed before anything else can use it."""

import os
from typing import Any, Dict

from . import no_cluster


def restore(settings: Dict[str, Any]) -> Any:
    if settings["code"] is None:  # RLlib imports both libraries if it can, which takes seconds
        os.environ["RLLIB_TEST_NO_%s_IMPORT" % ("TF" if settings["framework"] == "torch" else "TORCH")] = "1"
    no_cluster.keep_ray_in_this_process()
    if settings["framework"] in ("tf2", "tfe"):
        from ray.rllib.utils.framework import try_import_tf

        try_import_tf()[0].enable_eager_execution()  # a pickled variable would start graph mode
    from .trusted_files import TrustedFiles

    files = TrustedFiles(settings["code"])
    if settings["stack"] == "new":
        from .new_stack import ModuleSession

        return ModuleSession(settings, files)
    from .old_stack import restore_policy

    return restore_policy(settings, files)
