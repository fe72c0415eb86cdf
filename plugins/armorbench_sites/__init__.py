"""The built-in sites."""

from armorbench import Register, hookimpl
from armorbench_sites.aerial_cars import AerialCars
from armorbench_sites.demo import Demo
from armorbench_sites.du import Du
from armorbench_sites.folder import Folder
from armorbench_sites.junkyard import Junkyard
from armorbench_sites.madison import Madison


@hookimpl
def register_sites(register: Register) -> None:
    register("demo", Demo)
    register("madison", Madison)
    register("junkyard", Junkyard)
    register("aerial-cars", AerialCars)
    register("du", Du)
    register("folder", Folder)
