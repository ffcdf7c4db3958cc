"""Mask R-CNN in PyTorch, from torchvision's parts."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.rpn import RPNHead, concat_box_prediction_layers
from torchvision.models.resnet import Bottleneck, ResNet
from torchvision.ops import FrozenBatchNorm2d

from workloads.harness.tensors import Tensors
from workloads.models.mask_rcnn import ANCHOR_RATIOS, losses, proposal_count, rewrites, selection
from workloads.models.mask_rcnn.pooling import LevelPooler, TablePooler
from workloads.models.mask_rcnn.selection import picked
from workloads.models.spec import Spec
from workloads.pytorch.network import Network

# The sides to which a region is pooled for each head.
_BOX_SIDE, _MASK_SIDE = 7, 14
_COMMON_INPUTS = ("images", "uses_given_boxes", "proposals")


def _backbone(config: Mapping[str, Any]) -> BackboneWithFPN:
    resnet = ResNet(
        Bottleneck, config["blocks"], width_per_group=config["width"], norm_layer=FrozenBatchNorm2d
    )
    resnet.conv1.requires_grad_(False)
    resnet.layer1.requires_grad_(False)
    stages = {f"layer{index + 1}": str(index) for index in range(4)}
    return BackboneWithFPN(resnet, stages, [256, 512, 1024, 2048], config["channels"])


class MaskRCNN(Network):
    """The layers and the steps that inference and training share."""

    faulty_layer = "backbone.body.layer2.0.bn3"
    reads_values = True

    def __init__(self, spec: Spec) -> None:
        super().__init__()
        self._spec, self._is_rewritten = spec, False
        channels, hidden, classes = (spec.config[key] for key in ("channels", "hidden", "classes"))
        self.backbone = _backbone(spec.config)
        self.proposal_head = RPNHead(channels, len(ANCHOR_RATIOS))
        self.pooler: LevelPooler | TablePooler = LevelPooler()
        self.box_head = TwoMLPHead(channels * _BOX_SIDE**2, hidden)
        self.box_predictor = FastRCNNPredictor(hidden, classes)
        self.mask_head = MaskRCNNHeads(channels, [channels] * 4, dilation=1)
        self.mask_predictor = MaskRCNNPredictor(channels, channels, classes)
        self.register_buffer("anchors", selection.all_anchors(spec.sides), persistent=False)

    def adjust_seeded_weights(self) -> None:
        # Frozen norms cannot make up for weights that grow. Small residual branches and a small
        # pyramid keep training stable at the published rate, without a warm-up.
        for block in self.backbone.modules():
            if isinstance(block, Bottleneck):
                block.bn3.weight *= 0.3
        for lateral in self.backbone.fpn.inner_blocks:
            lateral[0].weight *= 0.1
            lateral[0].bias *= 0.1
        # Proposals stay near their anchors, so NMS finds as many overlaps as in a trained network.
        self.proposal_head.bbox_pred.weight *= 0.3

    def rewrite(self) -> None:
        rewrites.fold_norms(self.backbone.body, self._spec.training)
        self.pooler, self._is_rewritten = TablePooler(self._spec.sides), True

    def _at_all_anchors(self, maps: list[Tensor]) -> tuple[Tensor, Tensor]:
        objectness, offsets = concat_box_prediction_layers(*self.proposal_head(maps))
        batch = maps[0].shape[0]
        return objectness.view(batch, -1), offsets.view(batch, -1, 4)

    def _proposals(
        self, objectness: Tensor, offsets: Tensor, uses_given: Tensor, given: Tensor
    ) -> Tensor:
        sides, count = self._spec.sides, proposal_count(self._spec)
        own = selection.propose(objectness.detach(), offsets.detach(), self.anchors, sides, count)
        return torch.where(uses_given[:, None, None], given, own)

    def _classified(self, pyramid: Any, regions: Tensor) -> tuple[Tensor, Tensor]:
        """Each region's logits, and its offsets for every class."""
        pooled = self.pooler(pyramid, regions, _BOX_SIDE)
        logits, offsets = self.box_predictor(self.box_head(pooled))
        return logits.unflatten(0, regions.shape[:2]), offsets.unflatten(0, regions.shape[:2])

    def _masks(self, pyramid: Any, regions: Tensor, classes: Tensor) -> Tensor:
        """The logits of each region's mask, for the given class."""
        features = self.mask_head(self.pooler(pyramid, regions, _MASK_SIDE))
        if self._is_rewritten:
            logits = rewrites.masks_of_classes(self.mask_predictor, features, classes.flatten())
        else:
            logits = picked(self.mask_predictor(features), classes.reshape(-1, 1))
        return logits.reshape(*classes.shape, 2 * _MASK_SIDE, 2 * _MASK_SIDE)


class ForInference(MaskRCNN):
    inputs = (*_COMMON_INPUTS, "detections", "detected_classes")
    outputs = ("class_logits", "region_offsets", "mask_logits", "objectness", "anchor_offsets")

    def adjust_seeded_weights(self) -> None:
        super().adjust_seeded_weights()
        # Without confident scores, no box would pass the threshold, and NMS would have no work.
        self.box_predictor.cls_score.weight *= 8

    def forward(
        self,
        images: Tensor,
        uses_given: Tensor,
        given_proposals: Tensor,
        given_detections: Tensor,
        given_classes: Tensor,
    ) -> tuple[Tensor, ...]:
        maps = list(self.backbone(images).values())
        objectness, anchor_offsets = self._at_all_anchors(maps)
        proposals = self._proposals(objectness, anchor_offsets, uses_given, given_proposals)
        pyramid = self.pooler.prepared(maps)
        logits, offsets = self._classified(pyramid, proposals)
        sides, count = self._spec.sides, self._spec.config["detections"]
        boxes, classes = selection.detect(
            logits.detach(), offsets.detach(), proposals, sides, count
        )
        boxes = torch.where(uses_given[:, None, None], given_detections, boxes)
        classes = torch.where(uses_given[:, None], given_classes, classes)
        return logits, offsets, self._masks(pyramid, boxes, classes), objectness, anchor_offsets

    def counts(self, batch: Tensors) -> dict[str, float]:
        return {name: float(batch[name].shape[1]) for name in ("proposals", "detections")}


class ForTraining(MaskRCNN):
    inputs = (*_COMMON_INPUTS, "objects", "classes", "anchor_order", "region_order")

    def _sampled_anchors(self, objects: Tensor, order: Tensor) -> tuple[Tensor, Tensor]:
        """Their indices and their matches."""
        anchors = self.anchors.expand(objects.shape[0], -1, -1)
        matches = selection.match(anchors, objects, selection.ANCHOR_IOUS, keeps_best=True)
        count = self._spec.config["sampled_anchors"]
        return selection.sample(matches, order, count, selection.POSITIVE_ANCHORS)

    def _sampled_regions(
        self, proposals: Tensor, objects: Tensor, order: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Their boxes and their matches."""
        candidates = torch.cat([proposals, objects], dim=1)
        matches = selection.match(candidates, objects, selection.REGION_IOUS, keeps_best=False)
        count = self._spec.config["sampled_regions"]
        indices, matches = selection.sample(matches, order, count, selection.POSITIVE_REGIONS)
        return picked(candidates, indices), matches

    def forward(
        self,
        images: Tensor,
        uses_given: Tensor,
        given_proposals: Tensor,
        objects: Tensor,
        classes: Tensor,
        anchor_order: Tensor,
        region_order: Tensor,
    ) -> tuple[Tensor, ...]:
        sampled, anchor_matches = self._sampled_anchors(objects, anchor_order)
        maps = list(self.backbone(images).values())
        pyramid = self.pooler.prepared(maps)
        if isinstance(self.pooler, TablePooler):
            # One anchor in a thousand has a gradient. Computing those a second time, from their
            # own windows, saves the backward pass over all the others.
            with torch.no_grad():
                everywhere = self._at_all_anchors(maps)
            windows = self.pooler.windows(pyramid, sampled // len(ANCHOR_RATIOS))
            at_sampled = rewrites.at_windows(
                self.proposal_head, windows, sampled % len(ANCHOR_RATIOS)
            )
        else:
            everywhere = self._at_all_anchors(maps)
            at_sampled = picked(everywhere[0], sampled), picked(everywhere[1], sampled)
        proposals = self._proposals(*everywhere, uses_given, given_proposals)
        regions, matches = self._sampled_regions(proposals, objects, region_order)
        # The fixture's proposals have enough positives to fill all of these places.
        positives = slice(int(regions.shape[1] * selection.POSITIVE_REGIONS))
        mask_classes = losses.matched_classes(classes, matches[:, positives])
        return losses.Predictions(
            *self._classified(pyramid, regions),
            self._masks(pyramid, regions[:, positives], mask_classes),
            regions,
            matches,
            *at_sampled,
            self.anchors[sampled],
            anchor_matches,
        )

    def loss_terms(
        self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]
    ) -> dict[str, Tensor]:
        predictions = losses.Predictions(*outputs)
        return losses.terms(predictions, batch["objects"], batch["classes"], batch["owners"])

    def loss(self, outputs: Sequence[Tensor], batch: Mapping[str, Tensor]) -> Tensor:
        return torch.stack(list(self.loss_terms(outputs, batch).values())).sum()

    def counts(self, batch: Tensors) -> dict[str, float]:
        given = {name: torch.from_numpy(values) for name, values in batch.items()}
        objects = given["objects"]
        _, anchors = self._sampled_anchors(objects, given["anchor_order"])
        _, regions = self._sampled_regions(given["proposals"], objects, given["region_order"])
        counted = {
            "objects": selection.has_area(objects),
            "positive anchors": anchors >= 0,
            "positive regions": regions >= 0,
        }
        return {name: places.sum().item() / len(objects) for name, places in counted.items()}


def build(spec: Spec) -> MaskRCNN:
    return ForTraining(spec) if spec.training else ForInference(spec)
