"""Labels as ZIP files, in COCO form or as class folders."""
