"""Models of torchvision and transformers that have control flow, unmodified but small."""

import pytest
import torch
import torchvision
import transformers
from torch import nn
from torchvision.models import detection

import onnxport
from support import assert_agrees, count_operators, run

IMAGE_SIZES = [(64, 64), (99, 41), (33, 120)]
TOKEN_SIZES = [(1, 1), (3, 17), (1, 40)]


def convolutions():
    """Without biases, a plain grey image gives no features, and so no detections."""
    layers = [nn.Conv2d(width, 8, 3, 2, 1, bias=False) for width in (3, 8, 8)]
    return nn.Sequential(layers[0], nn.Tanh(), layers[1], nn.Tanh(), layers[2], nn.Tanh())


def pool(size):
    return torchvision.ops.MultiScaleRoIAlign(
        ["0", "1"], size, 2, canonical_scale=32, canonical_level=3
    )


def rcnn(kind, **more):
    fpn = detection.backbone_utils.BackboneWithFPN(convolutions(), {"3": "0", "5": "1"}, [8, 8], 8)
    head, predictor = (
        detection.faster_rcnn.TwoMLPHead(72, 16),
        detection.faster_rcnn.FastRCNNPredictor(16, 3),
    )
    predictor.cls_score.weight.data *= 100
    for layer in (head.fc6, head.fc7, predictor.cls_score):
        layer.bias.data.zero_()
    anchors = detection.rpn.AnchorGenerator(((16,), (64,), (128,)), ((0.5, 1, 2),) * 3)
    return kind(
        fpn,
        min_size=64,
        max_size=96,
        image_mean=[0.0] * 3,
        box_score_thresh=0.4,
        rpn_anchor_generator=anchors,
        rpn_post_nms_top_n_test=20,
        box_roi_pool=pool(3),
        box_head=head,
        box_predictor=predictor,
        **more,
    )


def faster_rcnn():
    return rcnn(detection.FasterRCNN)


def mask_rcnn():
    head = detection.mask_rcnn.MaskRCNNHeads(8, (8,), 1)
    predictor = detection.mask_rcnn.MaskRCNNPredictor(8, 8, 3)
    return rcnn(detection.MaskRCNN, mask_roi_pool=pool(4), mask_head=head, mask_predictor=predictor)


def ssdlite():
    backbone, anchors = convolutions(), detection.anchor_utils.DefaultBoxGenerator([[2]])
    backbone.out_channels = [8]
    head = detection.ssdlite.SSDLiteHead([8], [4], 3, nn.BatchNorm2d)
    for weight in head.parameters():
        weight.data *= 30 if weight.dim() == 4 else 1
    options = {"image_mean": [0.0] * 3, "score_thresh": 0.4}
    return detection.ssd.SSD(backbone, anchors, (48, 48), 3, head=head, **options)


@pytest.mark.parametrize("example", [torch.rand, torch.zeros], ids=["detections", "none"])
@pytest.mark.parametrize("build", [faster_rcnn, mask_rcnn, ssdlite])
def test_a_detector_keeps_its_post_processing(build, example, path):
    model, sizes = build().eval(), {"H": (32, 256), "W": (32, 256)}
    onnxport.export(model, ([example(3, 50, 70)],), path, shapes={"images": "3,H,W"}, ranges=sizes)
    for size in IMAGE_SIZES:
        for image, has_boxes in ((torch.rand(3, *size), True), (torch.zeros(3, *size), False)):
            assert (len(run(path, image)[0]) > 0) == has_boxes
            assert_agrees(path, model, [image])


def export_decoder(model, path, **kwargs):
    ids, sizes = torch.randint(50, (2, 6)), {"B": (1, 4), "T": (1, 48)}
    onnxport.export(model.eval(), ids, path, kwargs, shapes={"input_ids": "B,T"}, ranges=sizes)
    for size in TOKEN_SIZES:
        assert_agrees(path, model, torch.randint(50, size), **kwargs)
    return count_operators(path)


SMALL = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.4}


@pytest.mark.parametrize(("experts", "loops"), [(None, 0), ("eager", 2)])
def test_a_mixture_of_experts_routes_each_token(experts, loops, path):
    heads = {"num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.MixtralConfig(
        **SMALL, **heads, intermediate_size=16, num_local_experts=4, experts_implementation=experts
    )
    assert export_decoder(transformers.MixtralForCausalLM(config), path)["Loop"] == loops


def mamba():
    return transformers.MambaForCausalLM(transformers.MambaConfig(**SMALL, state_size=4))


def test_mamba_scans_in_a_loop(path):
    assert export_decoder(mamba(), path, use_cache=False)["Loop"] == 2


def gpt2():
    config = transformers.GPT2Config(**SMALL, n_head=2, bos_token_id=0, eos_token_id=0)
    return transformers.GPT2LMHeadModel(config)


class Greedy(nn.Module):
    """Each token below 7 ends a text."""

    def __init__(self, decoder):
        super().__init__()
        self.decoder = decoder

    def forward(self, input_ids):
        tokens, step, cache = input_ids, input_ids, None
        for _ in range(12):
            output = self.decoder(step, cache=cache, use_cache=True)
            step, cache = output.logits[:, -1:].argmax(-1), output.cache
            tokens = torch.cat([tokens, step], 1)
            if (step < 7).all():
                break
        return tokens


@pytest.mark.parametrize(("decoder", "one_in_a_layer"), [(gpt2, "Softmax"), (mamba, "Softplus")])
def test_greedy_decoding_stops_at_the_end_token(decoder, one_in_a_layer, path):
    operators = export_decoder(Greedy(decoder()), path)
    assert operators[one_in_a_layer] == 2 * SMALL["num_hidden_layers"]  # without a cache, and with
    assert len({run(path, torch.randint(50, (1, 5)))[0].shape for _ in range(12)}) > 1


def test_the_generate_method_is_followed(path):
    class Generating(Greedy):
        def forward(self, input_ids):
            return self.decoder.generate(input_ids, max_new_tokens=12, eos_token_id=[*range(7)])

    model = Generating(gpt2()).eval()
    shapes, ranges = {"input_ids": "1,T"}, {"T": (1, 48)}
    onnxport.export(model, torch.randint(50, (1, 6)), path, shapes=shapes, ranges=ranges)
    for length in (1, 9, 30):
        assert_agrees(path, model, torch.randint(50, (1, length)))
