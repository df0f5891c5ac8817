description: People, vehicles by type, bicycles and animals.
stages:
  detect:
    kind: detect
    model: detr-resnet-50
    objects:
      person:
        threshold: 0.8
      vehicle:
        classes: [car, truck, bus, motorcycle]
        threshold: 0.75
      bicycle:
        threshold: 0.75
      # The detector knows no deer or fox, and shares such an animal's score among these.
      animal:
        classes: [bird, cat, dog, horse, sheep, cow, bear, zebra, giraffe, elephant]
        threshold: 0.75
  type:
    kind: classify
    model: resnet18
    input: detect
    select: vehicle
    classes: [car, truck, bus, motorcycle]
