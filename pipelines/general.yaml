description: People, vehicles by type, bicycles and animals.
stages:
  detect:
    kind: detect
    model: detr-resnet-50
    objects:
      person:
        threshold: auto
      vehicle:
        classes: [car, truck, bus, motorcycle]
        threshold: auto
      bicycle:
        threshold: auto
      # The detector knows no deer or fox, and shares such an animal's score among these.
      animal:
        classes: [bird, cat, dog, horse, sheep, cow, bear, zebra, giraffe, elephant]
        threshold: auto
  type:
    kind: classify
    model: resnet18
    input: detect
    select: vehicle
    classes: [car, truck, bus, motorcycle]
