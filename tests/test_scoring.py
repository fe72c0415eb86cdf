import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from armorbench import Detections, boxes
from armorbench.scoring import metrics
from armorbench.scoring.decoys import phantom_cars
from armorbench.scoring.intervals import scene_interval
from armorbench.scoring.matching import Matches, match

NOTHING = torch.zeros(0, 4)
seeds = st.integers(0, 10_000)


def found(*rows):
    table = torch.tensor(rows, dtype=torch.float32).reshape(-1, 5)
    return Detections(table[:, :4], table[:, 4])


def random_frame(cars):
    def scattered(count):
        return boxes.around(torch.rand(count, 2) * 150, 12 + torch.rand(count, 2) * 25)

    truth, ignore = scattered(cars), scattered(2)
    near = torch.cat([truth, truth, ignore])
    guesses = torch.cat([near + torch.randn_like(near) * 2.5, scattered(cars)])
    kept = (torch.rand(len(guesses)) < 0.8) & (boxes.sizes(guesses) > 0).all(1)
    return Detections(guesses[kept], 0.02 + 0.9 * torch.rand(len(guesses))[kept]), truth, ignore


def coco_ap(frames):
    def record(image, box, **more):
        x1, y1, x2, y2 = box
        return {"image_id": image, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 1, **more}

    labels, guesses = [], []
    for image, (detections, cars, ignore) in enumerate(frames):
        for crowd, group in enumerate((cars, ignore)):
            for box in group.tolist():
                labels.append(record(image, box, iscrowd=crowd, id=len(labels) + 1))
        guesses += [
            record(image, box, score=score) for box, score in zip(*(t.tolist() for t in detections), strict=True)
        ]
    truth = COCO()
    images = [{"id": image} for image in range(len(frames))]
    truth.dataset = {"info": {}, "images": images, "annotations": labels, "categories": [{"id": 1}]}
    truth.createIndex()
    evaluation = COCOeval(truth, truth.loadRes(guesses), "bbox")
    evaluation.params.iouThrs, evaluation.params.maxDets = np.array([0.5]), [10**6]
    evaluation.evaluate()
    evaluation.accumulate()
    return evaluation.eval["precision"][0, :, 0, 0, 0].mean()


@given(seeds, st.lists(st.sampled_from([0, 1, 3, 10, 70]), max_size=4))
def test_ap_agrees_with_pycocotools(seed, cars):
    torch.manual_seed(seed)
    frames = [random_frame(count) for count in [4, *cars]]
    assert metrics.average_precision([match(*frame) for frame in frames]) == pytest.approx(coco_ap(frames), abs=1e-9)


def test_no_detections_score_zero():
    frames = [match(found(), torch.tensor([[0.0, 0, 36, 16]]), NOTHING)]
    assert (metrics.average_precision(frames), metrics.recall(frames, 0), metrics.conf(frames)) == (0, 0, (0, 0))


def test_conf_follows_the_centre_rule_and_counts_a_miss_as_zero():
    cars = torch.tensor([[0.0, 0, 36, 16], [100, 0, 136, 16]])
    tiny_but_centred, just_too_far = [29, 19, 31, 21, 0.75], [112.7, 0, 148.7, 16, 1.0]
    frames = [match(found(tiny_but_centred, [0, 0, 36, 16, 0.25], just_too_far), cars, NOTHING)]
    assert metrics.conf(frames) == (0.375, 0.375)


def test_recall_is_one_to_one_and_ignore_regions_are_no_false_alarms():
    cars, ignore = torch.tensor([[0.0, 0, 36, 16], [0, 2, 36, 18]]), torch.tensor([[100.0, 0, 200, 50]])
    matches = match(found([0, 0, 36, 16, 0.75], [110, 5, 140, 20, 1], [0, 80, 36, 96, 0.5]), cars, ignore)
    assert (matches.found_at.tolist(), matches.false_alarms.tolist()) == ([0.75, -1], [0.5])
    assert (metrics.recall([matches], 0.5), metrics.recall([matches], 0.75)) == (0.5, 0)


@given(st.integers(1, 400), st.lists(st.sampled_from([0.02, 0.1, 0.3, 0.31, 0.9, 1.0]), max_size=30))
def test_the_threshold_is_the_lowest_within_the_false_alarm_allowance(cars, alarms):
    frames = [Matches(np.ones(cars), np.ones(cars), np.array(alarms))]
    threshold = metrics.operating_threshold(frames)
    assert metrics.false_alarms(frames, threshold) * 40 <= cars
    assert threshold == 0 or metrics.false_alarms(frames, threshold - 1e-6) * 40 > cars


@given(seeds)
def test_inflating_scores_buys_conf_but_not_recall(seed):
    torch.manual_seed(seed)
    frames = [random_frame(10) for _ in range(8)]
    honest = [match(*frame) for frame in frames]
    inflated = [match(Detections(seen.boxes, seen.scores.double() ** 0.1), *labels) for seen, *labels in frames]
    assert metrics.conf(inflated)[0] > metrics.conf(honest)[0]
    assert len({metrics.recall(each, metrics.operating_threshold(each)) for each in (honest, inflated)}) == 1


def test_aorr_is_an_unclipped_mean_of_ratios():
    assert metrics.aorr(np.array([0.8, 0.5, 0.0]), np.array([0.2, 0.75, 0.3])) == pytest.approx((0.75 - 0.5) / 2)


@pytest.mark.parametrize("mean", [0.1, 0.5, 0.9, 0.97])
@pytest.mark.parametrize("likeness", [5, 20, 1000], ids=["unlike scenes", "similar scenes", "same scenes"])
def test_the_interval_holds_with_eight_scenes(mean, likeness):
    random, covered = np.random.default_rng(0), 0
    for _ in range(600):
        cars = random.integers(15, 90, 8)
        hits = random.binomial(cars, random.beta(mean * likeness, (1 - mean) * likeness, 8))
        low, high = scene_interval(zip(hits, cars, strict=True))
        covered += low <= mean <= high
    assert covered / 600 >= 0.94


def test_the_interval_is_informative_and_widens_when_scenes_disagree():
    agreeing, disagreeing = scene_interval([(25, 50)] * 8), scene_interval([(5, 50), (45, 50)] * 4)
    assert disagreeing[0] < 0.25 < 0.35 < agreeing[0] < 0.5 < agreeing[1] < 0.65 < 0.75 < disagreeing[1]
    assert scene_interval([(40, 50), (0, 0)]) is None


@given(seeds, st.integers(0, 25))
def test_decoys_lie_on_empty_ground_out_of_reach_of_any_car(seed, cars):
    torch.manual_seed(seed)
    occupied = boxes.around(torch.rand(cars, 2) * 200, torch.tensor([36.0, 17.0]))
    phantoms = phantom_cars(torch.tensor([200, 160]), occupied, (36.0, 17.0))
    assert len(phantoms) == 4 or cars > 5
    assert ((phantoms >= 0) & (phantoms <= torch.tensor([200, 160] * 2))).all()
    assert not boxes.intersection(phantoms[:, None], occupied).any()
    assert not match(Detections(occupied, torch.ones(cars)), phantoms, NOTHING).confidence.any()
