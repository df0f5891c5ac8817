# A frozen ImageNet trunk. Each camera learns its own heads on top of it.
kind: classifier
source: timm/resnet18.a1_in1k
size: 64
