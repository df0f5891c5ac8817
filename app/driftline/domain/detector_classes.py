"""COCO's classes, and the other names that detectors give them."""

import re
from collections.abc import Sequence

_COCO_BY_ID = (
    "N/A,person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,"
    "N/A,stop sign,parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,"
    "N/A,backpack,umbrella,N/A,N/A,handbag,tie,suitcase,frisbee,skis,snowboard,sports ball,kite,"
    "baseball bat,baseball glove,skateboard,surfboard,tennis racket,bottle,N/A,wine glass,cup,fork,"
    "knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,hot dog,pizza,donut,cake,chair,"
    "couch,potted plant,bed,N/A,dining table,N/A,N/A,toilet,N/A,tv,laptop,mouse,remote,keyboard,"
    "cell phone,microwave,oven,toaster,sink,refrigerator,N/A,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush"
)
UNUSED = "N/A"
COCO_BY_ID = tuple(_COCO_BY_ID.split(","))
COCO = tuple(name for name in COCO_BY_ID if name != UNUSED)

# Pascal VOC's names, which Darknet's list of COCO's classes kept, and models after it.
_ALIASES = (
    ("motorbike", "motorcycle"),
    ("aeroplane", "airplane"),
    ("sofa", "couch"),
    ("tvmonitor", "tv"),
)


def find_class(name: str, classes: Sequence[str]) -> int | None:
    """Where `name` is among `classes`: as it is, or else under another spelling."""
    if name in classes:
        return classes.index(name)
    wanted = _plain(name)
    return next((index for index, each in enumerate(classes) if _plain(each) == wanted), None)


def _plain(name: str) -> str:
    letters = re.sub(r"[ _-]", "", name.casefold())
    return next((usual for alias, usual in _ALIASES if alias == letters), letters)
