description: People.
stages:
  detect:
    kind: detect
    model: detr-resnet-50
    objects:
      person:
        threshold: auto
