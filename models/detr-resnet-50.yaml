# DETR with a ResNet-50 backbone, trained on COCO.
kind: detector
family: transformers
source: facebook/detr-resnet-50
size: 640
