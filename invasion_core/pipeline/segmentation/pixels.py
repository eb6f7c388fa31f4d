"""Which pixels of an image file are segmented."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from invasion_core.imaging.channels import organoid_channel
from invasion_core.imaging.segmentation.grey import grey_stack
from invasion_core.io.images.model import Image, as_shown, pages_as_channels


def as_segmented(image: Image, channel: str | None) -> Image:
    """A palette becomes colours, and the pages of a plain stack are channels if one is asked for."""
    image = as_shown(image)
    return pages_as_channels(image) if image.plain_stack and channel is not None else image


def channel_of(image: Image, channel: str | None) -> str | None:
    """The name of the channel that shows the organoids, or None for the mean of a picture's colours."""
    return None if image.is_rgb and channel is None else organoid_channel(image.channel_names, channel)


def grey_slices(image: Image, channel: str | None, t: int = 0, z: int | None = None) -> NDArray[Any]:
    """The (Z, Y, X) stack of one time point, or just its slice `z`. The image has been through `as_segmented`."""
    name = channel_of(image, channel)
    planes = (image.data[t, each] for each in (range(image.data.shape[1]) if z is None else [z]))
    if name is None:
        return np.concatenate([grey_stack(np.moveaxis(plane, 0, -1)) for plane in planes])
    # Copied, so that the other channels are not kept.
    return np.concatenate([grey_stack(plane[image.channel_names.index(name)].copy()) for plane in planes])
