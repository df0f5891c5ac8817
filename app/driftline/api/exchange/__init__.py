"""Labels as ZIP files: COCO, YOLO or class folders."""
