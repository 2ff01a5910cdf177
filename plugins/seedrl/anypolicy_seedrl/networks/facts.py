"""What no checkpoint says of its network. SEED's own classes fix it; for any other it is asked for."""

from anypolicy.plugin import Request

_BYTE_SCALE = 1 / 255


def activation(request: Request, *, stock: bool = True) -> str:
    if stock and request.option("activation") is None:
        return request.fact("activation", "relu", "SEED's class")
    return request.ask("activation", "of the hidden layers, by its Keras name", "relu")


def observation_scale(request: Request, *, stock: bool, pictures: bool = True) -> float:
    if stock and request.option("observation_scale") is None:
        return request.fact("observation_scale", _BYTE_SCALE, "SEED's class")
    about = f"the factor on observations: 1, or {_BYTE_SCALE} if the network divides by 255 as SEED's do"
    return request.ask("observation_scale", about, _BYTE_SCALE, assumable=pictures)
