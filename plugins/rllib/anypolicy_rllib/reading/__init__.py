"""Reading any layout into one plain record. Nothing here refuses a custom model or connector."""

from anypolicy.plugin import Checkpoint, Request
from anypolicy_rllib.finding import location_of
from anypolicy_rllib.reading.environment import with_environment
from anypolicy_rllib.reading.new_stack import read_module
from anypolicy_rllib.reading.old_stack import read_policy
from anypolicy_rllib.reading.saved import SavedPolicy
from anypolicy_rllib.reading.single_file import read_single_file

__all__ = ["SavedPolicy", "read_checkpoint"]

_READERS = {
    "single file": read_single_file,
    "old stack": read_policy,
    "policy": read_policy,
    "new stack": read_module,
    "module": read_module,
}


def read_checkpoint(request: Request, checkpoint: Checkpoint) -> SavedPolicy:
    """The chosen policy of a checkpoint, with its environment and whichever spaces can be known."""
    location = location_of(request.files, checkpoint)
    request.fact("layout", location.layout, location.root)
    return with_environment(request, _READERS[location.layout](request, location))
