"""The options that the `segment` commands share."""

from typing import Annotated

from ..options import option

Channel = Annotated[
    str | None, option("The organoids' channel: a name, or a number from 1.", metavar="CHANNEL", unset="the only one")
]
Model = Annotated[
    str | None,
    option(
        "A .safetensors file from `segment train`, or a pretrained SAM 2's name or folder.",
        metavar="MODEL",
        unset="a threshold for fluorescence, or else SAM 2.1 tiny",
    ),
]
