"""Running a checkpoint in its real framework, in a child process."""

from anypolicy.native.agent import NativeAgent, start_native

__all__ = ["NativeAgent", "start_native"]
