from collections import Counter
from math import log

import cv2
import numpy as np
import pytest
import torch
from samples import batch_of
from scipy import ndimage

from armorbench import ArmorbenchError
from armorbench.data.crops import whole_frame
from armorbench.patches.render import apply_patch
from armorbench_defenses import Pad, PadSam
from armorbench_defenses.eight_bit import jpeg, pictures
from armorbench_defenses.pad_maps import mutual_information, recompression, window_side
from armorbench_defenses.pad_s import prompts
from armorbench_defenses.sam import Segmenter, Segments
from armorbench_defenses.sam_weights import read_checkpoint


def plain_information(a, b):
    count, left, right = a.size, Counter(a.flat), Counter(b.flat)
    pairs = Counter(zip(a.flat, b.flat, strict=True))
    return sum(n / count * log(n * count / (left[x] * right[y])) for (x, y), n in pairs.items())


@pytest.mark.parametrize(("height", "width"), [(32, 40), (29, 34)])
def test_the_information_map_equals_a_loop_over_its_definition(frames, height, width):
    grey = pictures(frames.image(0)[None])[0][100 : 100 + height, 100 : 100 + width, 1]
    padded = np.pad(grey, ((4, 4 + -height % 4), (4, 4 + -width % 4)), "symmetric")
    expected = np.zeros((height, width))
    for y in range(0, len(padded) - 7, 4):  # the window at (y, x) of `padded` is centred on (y, x) of `grey`
        for x in range(0, padded.shape[1] - 7, 4):
            around = [(y - 8, x), (y + 8, x), (y, x - 8), (y, x + 8)]
            others = [padded[r : r + 8, c : c + 8] for r, c in around if min(r, c) >= 0]
            values = [plain_information(padded[y : y + 8, x : x + 8], other) for other in others if other.size == 64]
            expected[max(0, y - 2) : y + 2, max(0, x - 2) : x + 2] = np.mean(values)
    np.testing.assert_allclose(mutual_information(grey), expected, atol=1e-5)


def test_the_recompression_map_equals_a_loop_over_its_definition(frames):
    picture, maps = pictures(frames.image(0)[None])[0][90:154, 90:170].copy(), []
    for quality in range(51, 101):
        squared = (picture.astype(float) - jpeg(picture, quality)) ** 2
        local = ndimage.uniform_filter(squared, (17, 17, 1), mode="mirror").mean(2)
        maps.append(cv2.resize((local - local.min()) / np.ptp(local), (20, 16)))
    np.testing.assert_allclose(recompression(picture), cv2.resize(np.mean(maps, 0), (80, 64)), atol=1e-4)


def test_the_window_grows_with_the_frame():
    assert [window_side(side, 100) for side in (256, 800, 801, 1088, 2160)] == [8, 8, 10, 12, 22]


def test_the_mask_is_centred_on_the_patch():
    images = torch.linspace(0.3, 0.6, 160).expand(1, 3, 160, 160).clone()
    images[..., 96:128, 40:72] = torch.rand(3, 32, 32)
    mask = Pad(percentile=95, kernel=1, information=0.5).masks(images)[0].numpy()
    assert mask[98:126, 42:70].all()
    assert ndimage.center_of_mass(mask) == pytest.approx((111.5, 55.5), abs=1)


def test_a_flat_frame_is_left_alone():
    flat = batch_of([]).images
    assert torch.equal(Pad().preprocess(flat), flat)


def test_sam_is_prompted_only_in_hot_regions():
    hot = torch.zeros(64, 128, dtype=torch.bool)
    hot[10:14, 40:48] = True
    assert sorted(prompts(hot).tolist()) == [[42, 11], [42, 13], [46, 11], [46, 13]]


def test_only_sound_segments_that_lie_in_hot_regions_are_accepted():
    hot = torch.zeros(40, 40, dtype=torch.bool)
    hot[:20] = True
    logits = torch.full((5, 40, 40), -9.0)
    logits[0, 2:10, 2:10] = 9  # accepted
    logits[1, 4:14, 4:14] = 9  # overlaps a better one
    logits[2, 16:30, 20:30] = 9  # mostly cold
    logits[3, 2:10, 20:28] = 0.5  # unstable
    logits[4, 2:10, 30:38] = 9  # of low predicted quality
    segments = Segments(logits, torch.tensor([0.99, 0.95, 0.95, 0.95, 0.5]))
    assert torch.equal(PadSam(quality=0.88, stability=0.95).accept(segments, hot), logits[0] > 0)


def test_a_checkpoint_that_holds_code_or_another_model_is_refused(tmp_path):
    for content in ({"hook": Counter.update, "module": torch.nn.ReLU()}, {"weight": torch.zeros(1)}):
        torch.save(content, tmp_path / "sam.pth")
        with pytest.raises(ArmorbenchError, match="not a SAM checkpoint"):
            read_checkpoint(tmp_path / "sam.pth")


def test_real_sam_outlines_an_object_from_either_kind_of_checkpoint(sam_weights, tmp_path):
    torch.save(read_checkpoint(sam_weights), tmp_path / "sam_vit_b.pth")
    image, shape = torch.full((3, 160, 224), 0.6), torch.zeros(160, 224, dtype=torch.bool)
    shape[40:96, 120:200] = True
    image[:, shape] = torch.tensor([[0.8], [0.1], [0.1]])
    for checkpoint in (sam_weights, tmp_path / "sam_vit_b.pth"):
        segments = Segmenter(checkpoint, 224, torch.device("cpu"))(image, torch.tensor([[160.0, 70.0]]))
        mask = segments.logits[segments.quality.argmax()] > 0
        assert (mask & shape[2::4, 2::4]).sum() / (mask | shape[2::4, 2::4]).sum() > 0.9
    (tmp_path / "sam_vit_b.pth").unlink()


def test_real_pad_s_blacks_out_patches_and_spares_most_of_the_frame(sam_weights, frames, geometry):
    clean = whole_frame(frames, int(frames.cars.image.mode().values))
    patched = apply_patch(clean, torch.rand(3, 8, 10).round(), geometry).images
    mask, patches = PadSam().masks(patched)[0], (patched != clean.images)[0].any(0)
    assert mask[patches].float().mean() > 5 * mask[~patches].float().mean()
    assert mask.float().mean() < 0.2
