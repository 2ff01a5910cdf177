"""RLlib restores what it finds, and leaves the rest of a network at random values without a word."""

from typing import Any, Iterable, Iterator, List, Mapping

import numpy as np


def check_restored(held: Mapping[Any, Any], stored: Mapping[Any, Any]) -> None:
    """Every array that the network now holds must be the checkpoint's."""
    _refuse([name for name, values in held.items() if not _same(values, stored.get(name))])


def check_no_hidden_layers(network: Any) -> None:
    """torch neither saves nor restores layers that a model keeps in a plain list or dict."""
    saved = set(map(id, network.parameters()))
    _refuse(
        [
            f"{type(module).__name__}.{name} (RLlib never saved it)"
            for module in network.modules()
            for name, value in vars(module).items()
            if isinstance(value, (dict, list, tuple))
            and any(id(each) not in saved for each in _parameters(value))
        ]
    )


def _parameters(container: Iterable[Any]) -> Iterator[Any]:
    for item in container.values() if isinstance(container, dict) else container:
        if hasattr(item, "named_parameters"):
            # A catalog model has a value branch even where it serves only as an encoder.
            yield from (each for name, each in item.named_parameters() if "_value_branch" not in name)


def _same(held: Any, stored: Any) -> bool:
    return (
        np.shape(held) == np.shape(stored)
        and stored is not None
        and np.allclose(held, stored, equal_nan=True)
    )


def _refuse(unset: List[Any]) -> None:
    if unset:
        names = ", ".join(map(str, unset[:6])) + (f" and {len(unset) - 6} more" if len(unset) > 6 else "")
        raise ValueError(
            f"the restore left weights unset: {names}. The agent would act on random values. Check that the "
            "code and the RLlib release are those that trained it"
        )
