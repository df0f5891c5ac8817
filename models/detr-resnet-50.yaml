# DETR with a ResNet-50 backbone, trained on COCO.
kind: detector
family: transformers
source: facebook/detr-resnet-50
size: 640
# On a fast processor it just fits a deadline, but would then fill the machine and learn nothing.
serve: student
