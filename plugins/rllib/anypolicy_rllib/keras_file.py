"""A Keras `.h5` file as data. Its Lambda layers stay text, and nothing outside the file is opened."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from anypolicy.plugin import MAX_GRAPH_NODES, MAX_UNPACKED_BYTES, Array, CheckpointError, check_limit
from anypolicy.readers import in_helper

SIGNATURE = b"\x89HDF\r\n\x1a\n"
_BUILT_IN_FILTERS = {1, 2, 3, 32000}  # deflate, shuffle, checksum and LZF. For others, HDF5 loads a plugin.


@dataclass(frozen=True)
class Layer:
    kind: str
    settings: dict[str, Any]
    inputs: tuple[str, ...]


@dataclass(frozen=True)
class KerasFile:
    weights: dict[str, Array]
    """By variable name, in Keras's order."""
    layers: dict[str, Layer]
    """Empty if only weights were saved."""
    output: str | None
    """The layer of the first output."""


def read_keras(path: Path) -> KerasFile:
    """In the helper process, since HDF5's library can crash or hang on a damaged file."""
    return in_helper(_read, path.absolute())


def _read(path: Path) -> KerasFile:
    import h5py

    try:
        with h5py.File(path, "r", locking=False) as file:
            group = _member(file, "model_weights") if file.id.links.exists(b"model_weights") else file
            if "layer_names" not in group.attrs:
                raise CheckpointError(f"{path} is an HDF5 file, but holds no Keras model.")
            return KerasFile(_weights(group), *_architecture(file.attrs.get("model_config")))
    except CheckpointError:
        raise
    except Exception as error:
        raise CheckpointError(
            f"{path} is truncated or damaged ({type(error).__name__}: {str(error)[:200]}). Save it again."
        ) from None


def _weights(group: Any) -> dict[str, Array]:
    weights, size = {}, 0
    for layer_name in _names(group, "layer_names"):
        layer = _member(group, layer_name)
        for name in _names(layer, "weight_names"):
            dataset = _plain_dataset(_member(layer, name))
            size += max(dataset.size, int(np.prod(dataset.chunks or 0))) * dataset.dtype.itemsize
            check_limit(size, MAX_UNPACKED_BYTES, f"bytes of weights in {group.file.filename}")
            weights[name.removesuffix(":0")] = np.asarray(dataset[()])
    return weights


def _names(group: Any, attribute: str) -> list[str]:
    names = group.attrs[attribute]
    check_limit(len(names), MAX_GRAPH_NODES, f"names in {group.file.filename}")
    return [name.decode() if isinstance(name, bytes) else str(name) for name in names]


def _member(group: Any, name: str) -> Any:
    """One step at a time, as a whole path would be followed through links."""
    import h5py

    for part in name.split("/"):
        link = group.get(part, getlink=True)
        if link is not None and not isinstance(link, h5py.HardLink):
            raise _not_from_keras(group, f"{name} is a link")
        group = group[part]
    return group


def _plain_dataset(dataset: Any) -> Any:
    storage = dataset.id.get_create_plist()
    if dataset.is_virtual or storage.get_external_count():
        raise _not_from_keras(dataset, f"{dataset.name} is stored in another file")
    filters = {storage.get_filter(index)[0] for index in range(storage.get_nfilters())}
    if dataset.dtype.kind not in "biuf" or filters - _BUILT_IN_FILTERS:
        raise _not_from_keras(dataset, f"{dataset.name} is not a plain array of numbers")
    return dataset


def _not_from_keras(member: Any, what: str) -> CheckpointError:
    return CheckpointError(
        f"In {member.file.filename}, {what}, which Keras never writes. Save the model again."
    )


def _architecture(text: str | bytes | None) -> tuple[dict[str, Layer], str | None]:
    if text is None:
        return {}, None
    model = json.loads(text)["config"]
    layers: dict[str, Layer] = {}
    for layer in model["layers"]:
        before = list(layers)[-1:]  # all that a Sequential model says
        nodes = layer.get("inbound_nodes")
        inputs = before if nodes is None else [source[0] for node in nodes for source in node]
        layers[layer["config"]["name"]] = Layer(layer["class_name"], layer["config"], tuple(inputs))
    return layers, model["output_layers"][0][0] if "output_layers" in model else list(layers)[-1]
