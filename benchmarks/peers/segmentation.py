"""Segment Anything 2.1, through transformers at its own 1,024 pixels."""

import numpy as np
from skimage import measure

NAME = "facebook/sam2.1-hiera-tiny"
SIDE = 1024
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)[..., None, None]


class BoxedSam:
    """One pass of the encoder, and one of the decoder for all boxes: the least that it can spend on an image.

    It resizes as `Sam2Processor` does, which would need torchvision.
    """

    def __init__(self):
        from transformers import Sam2Model

        self.model = Sam2Model.from_pretrained(NAME).eval()

    def outlines(self, grey, boxes):
        import torch
        from torch.nn.functional import interpolate

        pixels = interpolate(torch.tensor((grey / np.float32(255) - MEAN) / SPREAD)[None], SIDE, mode="bilinear")
        boxes = torch.tensor(np.multiply(boxes, SIDE) / np.tile(grey.shape[::-1], 2), dtype=torch.float32)
        with torch.inference_mode():
            logits = self.model(pixels, input_boxes=boxes[None], multimask_output=False).pred_masks[0]
            masks = interpolate(logits, grey.shape, mode="bilinear")
        return [max(measure.find_contours(mask[0].numpy(), 0), key=len)[:, ::-1] + 0.5 for mask in masks]
