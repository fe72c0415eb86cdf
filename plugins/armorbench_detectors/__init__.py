"""The built-in detectors."""

from armorbench import Register, hookimpl
from armorbench_detectors.checkpoint import Checkpoint
from armorbench_detectors.yolo11 import Yolo11n
from armorbench_detectors.yolov3 import YoloV3
from armorbench_detectors.yolov3_r18 import YoloV3R18


@hookimpl
def register_detectors(register: Register) -> None:
    register("yolov3-r18", YoloV3R18)
    register("yolo11n", Yolo11n)
    register("yolov3", YoloV3)
    register("ultralytics", Checkpoint)
