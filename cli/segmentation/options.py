"""The options that the `segment` commands share."""

from typing import Annotated

from ..options import option

Channel = Annotated[
    str | None, option("The organoids' channel: a name, or a number from 1.", metavar="CHANNEL", unset="the only one")
]
